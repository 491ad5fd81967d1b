"""Fitting a Gaussian process predictor in a learned metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metricframe.gaussian_process.inference import RowSource
from metricframe.gaussian_process.isotropic import fit_isotropic
from metricframe.gaussian_process.observations import ClassTargets, Observations, RegressionTargets
from metricframe.gaussian_process.posterior import Posterior
from metricframe.gaussian_process.process import GaussianProcess, Prior
from metricframe.gaussian_process.propagation import run_propagation
from metricframe.geometry import chunks, in_threads
from metricframe.kernel import Indices, Matrix, Vector

BLOCK_ROWS = 4096
"""The rows whose features are in memory at once, and that estimate the principal axes."""
DISCARDED_VARIANCE = 1e-3
"""The fraction of the coordinates' variance that truncation to the principal axes may drop."""
MAX_STORED_VALUES, MIN_WIDTH = 64_000_000, 32
"""With many rows, the coordinates are truncated further, to this many float32 values in all."""
MAX_JOINT_ROWS = 150_000
"""The additive part is fitted to a sample of this many rows, and the Matérn part to all."""
SCORE_GAIN = 1.0
"""A score's weight in the embedding, per unit of the latent function's standard deviation."""


class GaussianProcessFit(NamedTuple):
    """A fitted predictor, and the map to the embedding that it takes."""

    process: GaussianProcess
    components: Matrix
    """The embedding of a row is `features @ components.T`."""
    embedding: Matrix
    """That of the training rows, in float32."""

    @property
    def held_out(self) -> Matrix:
        """Each training row's class probabilities or expected targets, without its peers."""
        return self.process.prior.decode(self.process.held_out)


@dataclass(frozen=True, eq=False)
class _Subset:
    features: RowSource
    rows: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Any) -> Matrix:
        return self.features[self.rows[indices]]


@dataclass(frozen=True, eq=False)
class _AdditiveFeatures:
    """Scaled features and a constant, computed on demand."""

    features: RowSource
    columns: slice
    scales: Vector

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Any) -> Matrix:
        features = self.features[rows][:, self.columns]
        scaled = np.ones((len(features), len(self.scales) + 1), np.float32)
        np.multiply(features, self.scales, out=scaled[:, :-1], casting="same_kind")
        return scaled


def fit_gaussian_process(
    features: RowSource,
    factor: Matrix | None,
    y: NDArray[Any],
    state: Mapping[str, Any] | None = None,
    weights: Vector | None = None,
    peers: Indices | None = None,
    class_count: int | None = None,
    seed: int = 0,
) -> GaussianProcessFit:
    """Condition a Gaussian process in the metric `factorᵀ factor` on the rows of `features`.

    Args:
        features: Centered rows: an array, or an object that computes `features[indices]`.
        factor: The metric's factor, on those features. `None` if they are the embedding already.
        y: Regression targets of one or two dimensions, class indices, or integer tag indicators.
        state: The fitted state of a loss on the evidence. Without it, the embedding is
            `features @ factor.T`, and only a length scale, the signal and the noise are fitted.
        weights: Positive sample weights.
        peers: Rows with equal numbers do not contribute to each other's held-out predictions.
        class_count: The number of classes, or `None` for regression.
        seed: The seed of the inducing rows and the blocks.
    """
    state = state or {}
    weights = np.ones(len(y)) if weights is None else weights
    peers = None if peers is None else np.unique(peers, return_inverse=True)[1]
    max_width = max(MIN_WIDTH, MAX_STORED_VALUES // len(y))
    fit_rows = partial(
        _fit_jointly,
        factor=factor,
        state=state,
        class_count=class_count,
        max_width=max_width,
        seed=seed,
    )
    if len(y) <= MAX_JOINT_ROWS:
        return fit_rows(features, y, weights, peers)
    rows = np.sort(np.random.default_rng(seed).choice(len(y), MAX_JOINT_ROWS, replace=False))
    process, components, _ = fit_rows(_Subset(features, rows), y[rows], weights[rows], None)
    embedding = _project(features, components)
    process = GaussianProcess.condition(process.prior, embedding, y, weights, peers)
    return GaussianProcessFit(process, components, embedding)


def _fit_jointly(
    features: RowSource,
    y: NDArray[Any],
    weights: Vector,
    peers: Indices | None,
    *,
    factor: Matrix | None,
    state: Mapping[str, Any],
    class_count: int | None,
    max_width: int,
    seed: int,
) -> GaussianProcessFit:
    """Fit the additive part and the Matérn part together."""
    generator = np.random.default_rng(seed)
    unit = float(weights.mean())
    observations: Observations
    if class_count is None:
        observations = RegressionTargets.encode(y, weights / unit, features, state)
    else:
        observations = ClassTargets.encode(y, weights / unit, class_count)
    has_state = factor is not None and "additive_scales" in state
    if factor is not None and has_state:
        sample = np.sort(generator.permutation(len(y))[:BLOCK_ROWS])
        factor = _truncate(factor, features[sample], max_width)
        coordinates, scale = _project(features, factor), 1.0
        parameters = state["global_parameters"]
        additive = _AdditiveFeatures(features, slice(None), state["additive_scales"])
    else:
        coordinates = features[:] if factor is None else _project(features, factor)
        factor = np.eye(coordinates.shape[1]) if factor is None else factor
        scale, _, parameters = fit_isotropic(coordinates, observations, generator)
        additive = _AdditiveFeatures(coordinates, slice(0), np.zeros(0))
    kernel = observations.build_kernel(parameters[:-1])
    likelihood = observations.build_likelihood(parameters[-1])
    covariance, sites, inference = run_propagation(
        kernel,
        likelihood,
        coordinates if has_state else coordinates * np.float32(scale),
        observations.targets,
        observations.weights,
        additive=additive,
        peers=peers,
        seed=seed,
        block_scale=(block_scale := state.get("block_scale", 1)),
    )
    posterior = Posterior.from_inference(covariance, sites, inference)
    del covariance

    additive_weights = inference.weights[len(posterior.layout.inducing) :]
    coefficients, output_count = (
        additive_weights[:-1] * additive.scales[:, None],
        sites.values.shape[1],
    )
    components, embedding, score_map = factor, coordinates, np.zeros((0, output_count))
    if has_state:
        gain = SCORE_GAIN / observations.amplitude
        components = np.vstack([factor, gain * coefficients.T])
        embedding = np.hstack([coordinates, _project(features, gain * coefficients.T)])
        score_map = np.eye(output_count) / gain
    transform = None
    if isinstance(observations, RegressionTargets):
        inliers = observations.build_likelihood(parameters[-1]).find_inliers(
            observations.targets, inference.held_out
        )
        transform = observations.transform.calibrate_mean(
            observations.targets[inliers], inference.held_out.mean[inliers], weights[inliers]
        )
    else:
        uncalibrated = observations.build_likelihood(parameters[-1])
        likelihood = uncalibrated.calibrate(observations.targets, weights, inference.held_out)
    intercept = additive_weights[-1]
    prior = Prior(
        kernel, likelihood, transform, len(factor), scale, score_map, intercept, unit, block_scale
    )
    process = GaussianProcess(prior, posterior, inference.held_out)
    return GaussianProcessFit(process, components, embedding)


def _truncate(factor: Matrix, sample: Matrix, max_width: int) -> Matrix:
    """The factor of the embedding's leading principal axes."""
    embedded = sample.astype(np.float32) @ factor.T.astype(np.float32)
    if len(sample) <= 2 * len(factor):  # Too few rows to show the axes of new rows.
        return factor
    variances, axes = np.linalg.eigh(embedded.T @ embedded)
    width = np.count_nonzero(variances.cumsum() >= DISCARDED_VARIANCE * variances.sum())
    return axes.T[::-1][: min(width, max_width)].astype(float) @ factor


def _project(features: RowSource, components: Matrix) -> Matrix:
    projected = np.empty((len(features), len(components)), np.float32)

    def project_block(rows: slice) -> None:
        projected[rows] = features[rows] @ components.T

    in_threads(project_block, chunks(len(features), BLOCK_ROWS))
    return projected
