"""The posterior of the latent function, in the form that predicts new rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from metricframe.gaussian_process.cholesky import invert_cholesky, multiply_lower
from metricframe.gaussian_process.inference import MIN_VARIANCE, BlockCovariance, Inference, Layout
from metricframe.gaussian_process.likelihoods import Moments, Sites
from metricframe.gaussian_process.matern import Matern
from metricframe.geometry import chunks, in_threads
from metricframe.kernel import Indices, Matrix, Vector

QUERY_ROWS = 512
"""Queries per kernel evaluation."""


@dataclass(eq=False)
class Posterior:
    """The Matérn part of the posterior. The caller keeps the training rows' coordinates.

    The mean at a query is the low-rank part plus the exact kernel on the query's block. The
    variance is that of the low-rank part, or exact if there is one block, times a factor per block
    that matches it to the leave-one-out variances.
    """

    kernel: Matern
    layout: Layout
    dual: Matrix
    block_weights: Matrix
    inducing_factor: Matrix
    precision_factor: Matrix
    noise: Vector
    variance_factors: Vector

    @classmethod
    def from_inference(cls, prior: BlockCovariance, sites: Sites, inference: Inference) -> Self:
        layout, count = prior.layout, len(prior.layout.inducing)
        factor = prior.inducing_factor
        posterior = cls(
            prior.kernel,
            layout,
            inference.dual,
            factor.T @ inference.block_weights,
            factor,
            # The leading block of the factor belongs to the weights given the additive part.
            inference.precision_factor[:count, :count].copy(),
            sites.noise[:, 0],
            np.ones(len(layout.blocks)),
        )
        inducing = prior.coordinates[layout.inducing]
        for block, rows in enumerate(layout.blocks if count else ()):
            sample = rows[:: max(1, len(rows) // 32)]
            own = posterior._compute_variance(prior.kernel(inducing, prior.coordinates[sample]))
            ratios = inference.cavity.variance[sample, 0] / own
            posterior.variance_factors[block] = np.exp(np.log(ratios).mean())
        return posterior

    def predict(
        self,
        get_coordinates: Callable[[Indices], Matrix],
        queries: Matrix,
        with_variance: bool = True,
    ) -> Moments:
        """The latent moments at `queries`. `get_coordinates` looks up training rows."""
        mean = np.empty((len(queries), self.dual.shape[1]))
        variance = np.zeros(len(queries))
        inducing, layout = get_coordinates(self.layout.inducing).astype(float), self.layout
        exact_factor = None
        if with_variance and len(layout.blocks) == 1:
            exact_factor = self._get_exact_factor(get_coordinates)

        def predict_chunk(task: tuple[int, Indices]) -> None:
            block, members = task
            rows, points = layout.blocks[block], queries[members].astype(float)
            # In float64, so that a prediction does not depend on the other queries.
            cross = self.kernel(get_coordinates(rows).astype(float), points)
            mean[members] = cross.T @ self.dual[rows]
            if len(inducing):
                cross = self.kernel(inducing, points)
                mean[members] += cross.T @ self.block_weights[block]
            if exact_factor is not None:
                variance[members] = self.kernel.variance - _sum_squares(exact_factor, cross)
            elif with_variance:
                variance[members] = self._compute_variance(cross) * self.variance_factors[block]

        in_threads(predict_chunk, self.group_queries(queries))
        return Moments(mean, variance.clip(MIN_VARIANCE)[:, None])

    def group_queries(self, queries: Matrix) -> list[tuple[int, Indices]]:
        """Chunks of query indices, each with the block that contains those queries."""
        blocks = self.layout.partition.find_blocks(queries)
        order = np.argsort(blocks, kind="stable")
        used, starts = np.unique(blocks[order], return_index=True)
        return [
            (block, members[chunk])
            for block, members in zip(used.tolist(), np.split(order, starts)[1:], strict=True)
            for chunk in chunks(len(members), QUERY_ROWS)
        ]

    def _compute_variance(self, cross: Matrix) -> Vector:
        features = multiply_lower(self.inducing_factor, cross)
        unexplained = (self.kernel.variance - np.square(features).sum(axis=0)).clip(MIN_VARIANCE)
        return unexplained + _sum_squares(self.precision_factor, features)

    def _get_exact_factor(self, get_coordinates: Callable[[Indices], Matrix]) -> Matrix:
        """It is quadratic in the row count, so it is cached and not stored."""
        if "_exact_factor" not in vars(self):
            covariance = self.kernel(get_coordinates(self.layout.blocks[0]))
            self._exact_factor = invert_cholesky(covariance, self.noise).astype(float)
        return self._exact_factor


def _sum_squares(factor: Matrix, columns: Matrix) -> Vector:
    return np.square(multiply_lower(factor, columns)).sum(axis=0)
