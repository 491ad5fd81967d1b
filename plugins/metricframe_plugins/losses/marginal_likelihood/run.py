"""One stochastic solve of the marginal likelihood: its schedule, batches and gradients."""

from collections.abc import Callable

import numpy as np

from metricframe.gaussian_process import (
    BatchCovariance,
    ClassTargets,
    Moments,
    RegressionTargets,
    differentiate_batch,
)
from metricframe.kernel import Indices, Matrix, Vector
from metricframe_plugins.losses.marginal_likelihood.parameters import (
    Hyperparameters,
    ParameterSpace,
)

SCHEDULE_ROWS = (100, 1000, 8000, 20_000)
COLD_STEPS, WARM_STEPS = (24, 56, 72, 300), (10, 28, 44, 270)
"""The steps from the prior mean and from a fitted state, at each of `SCHEDULE_ROWS`."""
FINE_STEPS, FINE_BATCH_FACTOR, MIN_FINE_ROWS = 24, 1.75, 2000
"""Many rows show finer structure than a batch does, so their solve ends on larger batches."""
SNAPSHOT_INTERVAL = 10
"""The steps between updates of the metric in which local batches are found."""


class MiniBatchRun:
    """Alternates random batches, which show the trends, with one row's nearest neighbors."""

    def __init__(
        self,
        X: Matrix,
        observations: RegressionTargets | ClassTargets,
        space: ParameterSpace,
        initial: Vector,
        finish: Callable[[Vector], None],
        batch_size: int,
        is_warm: bool,
        seed: int,
    ) -> None:
        self.X, self.observations, self.space = X.astype(np.float32), observations, space
        self.initial, self.finish = initial, finish
        self.build_factor, self.pull_back = space.build_factor, space.pull_back
        self.pools = [space.slices["feature"]] + [space.slices["mixing"]] * bool(space.rank)
        steps = np.interp(
            np.log(len(X)), np.log(SCHEDULE_ROWS), WARM_STEPS if is_warm else COLD_STEPS
        )
        self.batch_sizes = [batch_size] * round(steps)
        if len(X) > MIN_FINE_ROWS:
            self.batch_sizes += [round(FINE_BATCH_FACTOR * batch_size)] * FINE_STEPS
        self.step_count = len(self.batch_sizes)

        self.generator, self.queue = np.random.default_rng(seed), np.zeros(0, np.intp)
        self.snapshot: tuple[Vector, Matrix, Vector] | None = None
        likelihood = observations.build_likelihood(initial[-1])
        self.cavity = likelihood.get_prior_cavity(observations.targets)
        sites = likelihood.compute_sites(observations.targets, observations.weights, self.cavity)
        self.precisions = 1 / sites.noise[:, 0]

    def estimate_gradient(self, parameters: Vector, step: int) -> tuple[float, Vector]:
        values, observations = self.space.unpack(parameters), self.observations
        rows = self._draw_rows(values, step)
        X, kernel = self.X[rows], observations.build_kernel(values.log_variances)
        mixed = X @ values.mixing.T.astype(X.dtype)
        coordinates = np.hstack([X * values.scales.astype(X.dtype), mixed])
        additive = X * (observations.amplitude * values.additive_scales).astype(X.dtype)
        batch, derivative = differentiate_batch(
            BatchCovariance(kernel, coordinates, additive),
            observations,
            values.likelihood[0],
            rows,
            Moments(self.cavity.mean[rows], self.cavity.variance[rows]),
        )
        self.cavity.mean[rows], self.cavity.variance[rows] = batch.cavity
        self.precisions[rows] = 1 / batch.sites.noise[:, 0]

        half_gradient, width = batch.laplacian @ coordinates, X.shape[1]
        gradient = Hyperparameters(
            2 * np.einsum("ij,ij->j", half_gradient, coordinates)[:width],
            2 * half_gradient[:, width:].T @ X,
            np.einsum("ij,ij->j", batch.additive, additive),
            batch.variances * kernel.variances,
            np.array([derivative]),
        )
        prior = self.space.precisions * parameters / len(self.X)
        return batch.value + float(prior @ parameters) / 2, self.space.pack_gradient(
            gradient
        ) + prior

    def _draw_rows(self, values: Hyperparameters, step: int) -> Indices:
        size = self.batch_sizes[min(step, self.step_count - 1)]
        if len(self.X) <= size:
            return np.arange(len(self.X))
        if step % 2 == 0:
            if len(self.queue) < size:
                self.queue = self.generator.permutation(len(self.X))
            rows, self.queue = np.split(self.queue, [size])
            return rows
        if self.snapshot is None or step % SNAPSHOT_INTERVAL == 1:
            weights = np.square(values.scales).astype(np.float32)
            mixed = values.mixing.astype(np.float32) @ self.X.T
            self.snapshot = weights, mixed, np.square(self.X) @ weights + np.square(mixed).sum(0)
        weights, mixed, norms = self.snapshot
        # Confidently classified rows have sites of low precision, and say little about the metric.
        cumulative = np.cumsum(self.precisions)
        center = cumulative.searchsorted(self.generator.random() * cumulative[-1])
        products = self.X @ (weights * self.X[center]) + mixed[:, center] @ mixed
        return np.argpartition(norms - 2 * products, size)[:size]
