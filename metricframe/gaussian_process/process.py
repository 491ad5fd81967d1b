"""A fitted Gaussian process: from embedded rows to class probabilities or expected targets."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metricframe.gaussian_process.likelihoods import (
    Likelihood,
    Moments,
    SoftmaxLikelihood,
    contract_outputs,
    expand_outputs,
)
from metricframe.gaussian_process.matern import Matern
from metricframe.gaussian_process.observations import ClassTargets
from metricframe.gaussian_process.posterior import Posterior
from metricframe.gaussian_process.propagation import run_propagation
from metricframe.gaussian_process.targets import TargetTransform
from metricframe.kernel import Indices, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Prior:
    """What a fit has learned apart from the training rows themselves.

    An embedding has the Matérn kernel's coordinates, then the scores of the additive model.
    """

    kernel: Matern
    likelihood: Likelihood
    transform: TargetTransform | None
    """`None` for classes."""
    coordinate_count: int
    coordinate_scale: float
    score_map: Matrix
    """From the scores to the additive part of each latent output."""
    intercept: Vector
    weight_unit: float
    """The sample weight that counts as one observation."""
    block_scale: int = 1
    """The factor on the sizes of the posterior's blocks and inducing set."""

    @property
    def training_likelihood(self) -> Likelihood:
        """The likelihood before its calibration."""
        if isinstance(self.likelihood, SoftmaxLikelihood):
            return replace(self.likelihood, sharpness=1.0)
        return self.likelihood

    def get_coordinates(self, embedding: Matrix) -> Matrix:
        """The kernel's input, in units of its length scale."""
        coordinates = embedding[:, : self.coordinate_count].astype(np.float32, copy=False)
        return coordinates if self.coordinate_scale == 1 else coordinates * self.coordinate_scale

    def compute_offsets(self, embedding: Matrix) -> Matrix:
        """The additive part of the latent values."""
        return embedding[:, self.coordinate_count :] @ self.score_map + self.intercept

    def renumber_classes(self, new_indices: Indices, class_count: int) -> Self:
        """Move class `i` to `new_indices[i]`, or drop it at -1. New ones have no additive part."""
        assert isinstance(self.likelihood, SoftmaxLikelihood)
        kept, size = np.flatnonzero(new_indices >= 0), max(2, class_count)
        additive: Matrix = np.zeros((len(self.score_map) + 1, size))
        before = expand_outputs(np.vstack([self.score_map, self.intercept]))
        additive[:, new_indices[kept]] = before[:, kept]
        additive = contract_outputs(additive)
        offsets = np.full(size, self.likelihood.offsets.mean())
        offsets[new_indices[kept]] = self.likelihood.offsets[kept]
        likelihood = replace(self.likelihood, offsets=offsets)
        return replace(self, likelihood=likelihood, score_map=additive[:-1], intercept=additive[-1])

    def encode(self, y: NDArray[Any]) -> Matrix:
        """Class indices or regression targets, as the likelihood takes them."""
        if isinstance(self.likelihood, SoftmaxLikelihood):
            return ClassTargets.encode(y, np.ones(len(y)), len(self.likelihood.offsets)).targets
        assert self.transform is not None
        return self.transform.apply(y.reshape(len(y), -1))

    def decode(self, latent: Moments) -> Matrix:
        """The probabilities of the observed labels, or the expected targets."""
        if isinstance(self.likelihood, SoftmaxLikelihood):
            return self.likelihood.add_flips(self.likelihood.predict_clean(latent)[0])
        assert self.transform is not None
        return self.transform.compute_mean(latent.mean)


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A prior, conditioned on training rows. The caller keeps those rows' embedding."""

    prior: Prior
    posterior: Posterior
    held_out: Moments
    """The latent values of each training row, given the rows that are not its peers."""
    drift: Matrix | None = None
    """The whitened change of the inducing rows' weights that local edits have neglected."""

    @classmethod
    def condition(
        cls,
        prior: Prior,
        embedding: Matrix,
        y: NDArray[Any],
        weights: Vector,
        peers: Indices | None = None,
    ) -> Self:
        """Fit the Matérn part to these rows. The additive part and the hyperparameters stay."""
        covariance, sites, inference = run_propagation(
            prior.kernel,
            prior.training_likelihood,
            prior.get_coordinates(embedding),
            prior.encode(y),
            weights / prior.weight_unit,
            offsets=prior.compute_offsets(embedding),
            peers=peers,
            block_scale=prior.block_scale,
        )
        posterior = Posterior.from_inference(covariance, sites, inference)
        return cls(prior, posterior, inference.held_out)

    def predict_latent(
        self, reference: Matrix, queries: Matrix, with_variance: bool = True
    ) -> Moments:
        """The latent moments at embedded `queries`. `reference` is the training embedding."""
        get_coordinates = self.prior.get_coordinates
        mean, variance = self.posterior.predict(
            lambda rows: get_coordinates(reference[rows]), get_coordinates(queries), with_variance
        )
        return Moments(mean + self.prior.compute_offsets(queries), variance)

    def predict(self, reference: Matrix, queries: Matrix) -> Matrix:
        """Class probabilities or expected targets, with shape (queries, outputs)."""
        is_classifier = self.prior.transform is None
        return self.prior.decode(self.predict_latent(reference, queries, is_classifier))
