"""Prediction by a Gaussian process in the learned metric."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from metricframe.gaussian_process.editing import Edit, update_process
from metricframe.gaussian_process.likelihoods import GaussianLikelihood, Moments
from metricframe.gaussian_process.process import GaussianProcess, Prior
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.neighbors.reference_set import ReferenceSet, SampleRemoval
from metricframe.predictors.base import Prediction, Predictor, Query
from metricframe.predictors.intervals import Forecast, IntervalModel, select_calibration_samples

NEIGHBOR_COUNT = 10
"""What `kneighbors` returns by default. Every row of a block contributes to a prediction."""


@dataclass(eq=False)
class GaussianProcessPredictor(Predictor):
    """A small edit updates the posterior locally. After a large one, its next use refits it."""

    name: ClassVar[str] = "gaussian_process"

    prior: Prior
    process: GaussianProcess | None
    optimism: float = 1.0
    _intervals: list[IntervalModel] | None = field(default=None, init=False, repr=False)

    def predict(self, reference_set: ReferenceSet, query: Query) -> Matrix:
        predicted = self._get_process(reference_set).predict(
            reference_set.index.vectors, query.embedding
        )
        return _drop_padding(predicted, reference_set)

    def predict_interval(
        self, reference_set: ReferenceSet, query: Query, coverage: float
    ) -> Matrix:
        process, transform = self._get_process(reference_set), self.prior.transform
        assert transform is not None
        if self._intervals is None:
            samples = select_calibration_samples(len(reference_set))
            held_out = Moments(*(each[samples] for each in process.held_out))
            residuals = self.prior.encode(reference_set.targets[samples]) - held_out.mean
            forecasts = self._list_forecasts(reference_set.index.get_vectors(samples), held_out)
            self._intervals = [
                IntervalModel.fit(forecast, self.optimism * each, reference_set.counts[samples])
                for forecast, each in zip(forecasts, residuals.T, strict=True)
            ]
        latent = process.predict_latent(reference_set.index.vectors, query.embedding)
        pairs = zip(self._intervals, self._list_forecasts(query.embedding, latent), strict=True)
        bounds = np.stack([model.predict(forecast, coverage) for model, forecast in pairs], axis=2)
        return transform.invert(bounds).mT

    def predict_leave_one_out(
        self, reference_set: ReferenceSet, samples: Indices, groups: Indices | None = None
    ) -> Prediction:
        if groups is None:
            process = self._get_process(reference_set)
        else:
            process = self._condition(reference_set, np.unique(groups, return_inverse=True)[1])
        latent = Moments(*(each[samples] for each in process.held_out))
        mean = _drop_padding(self.prior.decode(latent), reference_set)
        if self.prior.transform is None:
            return Prediction(mean)
        # Half the distance between the points one standard deviation to each side.
        deviation, invert = self._compute_deviation(latent), self.prior.transform.invert
        spread = invert(latent.mean + deviation) - invert(latent.mean - deviation)
        return Prediction(mean, np.square(spread / 2))

    def add(self, reference_set: ReferenceSet, added: Query) -> None:
        process, self.process, self._intervals = self.process, None, None
        if process:
            rows, new = np.arange(len(reference_set)), slice(-len(added.embedding), None)
            targets, weights = reference_set.targets[new], get_weights(reference_set)[new]
            edit = Edit(reference_set.index.vectors, rows, self.prior.encode(targets), weights)
            self.process = update_process(process, edit)

    def remove(self, reference_set: ReferenceSet, removal: SampleRemoval) -> None:
        process, self.process, self._intervals = self.process, None, None
        if process and not removal.changes_weights:
            moves, kept = removal.moves, np.arange(len(reference_set))
            kept[moves.destinations] = moves.sources
            vectors = reference_set.index.vectors
            embedding = np.empty((len(kept) + len(moves.removed), vectors.shape[1]), vectors.dtype)
            embedding[kept], embedding[moves.removed] = vectors, removal.vectors
            self.process = update_process(process, Edit(embedding, kept, np.empty(0), np.empty(0)))

    def prepare(self, reference_set: ReferenceSet) -> None:
        self._get_process(reference_set)

    def renumber_classes(self, new_indices: Indices, class_count: int) -> None:
        self.prior, self.process = self.prior.renumber_classes(new_indices, class_count), None

    def get_neighbor_count(self) -> int:
        return NEIGHBOR_COUNT

    def _get_process(self, reference_set: ReferenceSet) -> GaussianProcess:
        if self.process is None:
            self.process = self._condition(reference_set)
        return self.process

    def _condition(
        self, reference_set: ReferenceSet, peers: Indices | None = None
    ) -> GaussianProcess:
        embedding, weights = reference_set.index.get_vectors(), get_weights(reference_set)
        return GaussianProcess.condition(
            self.prior, embedding, reference_set.targets, weights, peers
        )

    def _compute_deviation(self, latent: Moments) -> Matrix:
        assert isinstance(self.prior.likelihood, GaussianLikelihood)
        return np.sqrt(latent.variance + self.prior.likelihood.noise)

    def _list_forecasts(self, embedding: Matrix, latent: Moments) -> list[Forecast]:
        deviation = self._compute_deviation(latent)[:, 0]
        return [Forecast(embedding, center, deviation) for center in latent.mean.T]


def get_weights(reference_set: ReferenceSet) -> Vector:
    """The samples' weights without their trust: the likelihood accounts for label errors."""
    if reference_set.class_weights is None:
        return reference_set.counts
    return reference_set.counts * reference_set.class_weights[reference_set.targets.astype(np.intp)]


def _drop_padding(predicted: Matrix, reference_set: ReferenceSet) -> Matrix:
    """The likelihood has two classes even if the reference set has one."""
    class_counts = reference_set.class_counts
    if class_counts is None or len(class_counts) > 1:
        return predicted
    return np.ones((len(predicted), 1))
