"""Common code of the losses on leave-one-out Gaussian neighbour weighting."""

from abc import abstractmethod

import numpy as np

from metricframe.geometry import (
    chunks,
    compiled,
    embed,
    stream,
)
from metricframe.kernel import Mask, Matrix, Vector
from metricframe_plugins.losses._softmax import MIN_LOGIT, SoftmaxTerm

STRENGTHS = (1e-1, 2e-2, 4e-3, 8e-4)
"""Stronger penalties only shrink the start. Weaker ones overfit, and are slow to solve."""
BLOCK_ENTRIES = 1 << 17
"""A float32 row block is then half a megabyte, and stays in a core's cache."""
MIN_BLOCK_ROWS = 16
"""A matrix product with fewer rows runs far below the processor's peak."""
BLOCKS_PER_JOB = 8
"""Each job accumulates a matrix of the size of the reference set, so it should cover several."""


class SoftmaxAverage:
    """The mean of `reference_targets` under the softmax of each row. It overwrites `logits`.

    `reference_targets` has the shape of `logits`, or one row that serves for all.
    """

    def __init__(self, logits: Matrix, reference_targets: Matrix | Mask) -> None:
        _subtract_maxima(logits, logits.max(axis=1))
        self.fractions, self.reference_targets = np.exp(logits, out=logits), reference_targets
        self.totals, self.means = np.empty((2, len(logits)), logits.dtype)
        _compute_means(self.fractions, reference_targets, self.totals, self.means)

    def compute_distance_derivatives(self, mean_derivatives: Vector) -> Matrix:
        """Convert derivatives in the means to those in the squared distances. Call it once."""
        scales = (mean_derivatives / self.totals).astype(self.fractions.dtype)
        _compute_derivatives(self.fractions, self.reference_targets, self.means, scales)
        return self.fractions


class MultiOutputAverage:
    """`SoftmaxAverage` for `reference_targets` with a row per reference row and several columns."""

    def __init__(self, logits: Matrix, reference_targets: Matrix) -> None:
        _subtract_maxima(logits, logits.max(axis=1))
        self.fractions, self.reference_targets = np.exp(logits, out=logits), reference_targets
        self.totals = self.fractions.sum(axis=1, keepdims=True)
        self.means = self.fractions @ reference_targets / self.totals

    def compute_distance_derivatives(self, mean_derivatives: Matrix) -> Matrix:
        """`mean_derivatives` has a row for each output."""
        scales = (mean_derivatives.T / self.totals).astype(self.fractions.dtype)
        self.fractions *= np.vecdot(scales, self.means)[:, None] - scales @ self.reference_targets.T
        return self.fractions


class NeighborTerm(SoftmaxTerm):
    """A weighted mean of the costs of each row's prediction from the other rows.

    The first rows of `X`, which is centred, are the reference rows, with `reference_weights`.
    """

    def __init__(self, X: Matrix, weights: Vector, reference_weights: Vector) -> None:
        super().__init__(X)
        self.fractions = weights / weights.sum()
        self.log_weights = np.log(reference_weights).astype(X.dtype)

    @abstractmethod
    def get_reference_targets(self, rows: slice) -> Matrix | Mask:
        """The value that each reference row contributes to the predictions for `rows`."""

    @abstractmethod
    def compute_costs(self, means: Vector, rows: slice) -> tuple[Vector, Vector]:
        """The cost of each of these rows' predictions, and its derivative."""

    def create_average(self, logits: Matrix, rows: slice) -> SoftmaxAverage | MultiOutputAverage:
        """The predictions for `rows`."""
        return SoftmaxAverage(logits, self.get_reference_targets(rows))

    def apply_link(self, mean_cost: float) -> tuple[float, float]:
        """The loss as a function of the mean cost, and its derivative."""
        return mean_cost, 1.0

    def value(self, factor: Matrix) -> float:
        if known := self._gradient.at(factor):
            return known[0]
        return self._sweep(embed(self.X, factor), self.X[:, :0])[0]

    def _sweep(self, Z: Matrix, points: Matrix) -> tuple[float, Matrix]:
        """The value, and `Σⱼ (sᵢⱼ + sⱼᵢ)(pᵢ − pⱼ)` for the derivatives `s` and any `points` `p`."""
        reference_count, ones = len(self.log_weights), np.ones((len(Z), 1), Z.dtype)
        # A row's own squared length is constant in its softmax, and is omitted.
        offsets = self.log_weights - np.einsum("ij,ij->i", Z[:reference_count], Z[:reference_count])
        queries, references = np.hstack([2 * Z, ones]), np.vstack([Z[:reference_count].T, offsets])
        extended, contributions = np.hstack([points, ones]), np.empty_like(points)

        def sweep(row_blocks: list[slice]) -> tuple[float, Matrix]:
            total, received = 0.0, np.zeros_like(extended[:reference_count])
            for rows in row_blocks:
                logits = queries[rows] @ references
                np.fill_diagonal(logits[:, rows], -np.inf)
                average = self.create_average(logits, rows)
                costs, cost_derivatives = self.compute_costs(average.means.astype(float), rows)
                total += float(self.fractions[rows] @ costs)
                if points.size:
                    derivatives = average.compute_distance_derivatives(
                        self.fractions[rows] * cost_derivatives
                    )
                    # A row's derivatives sum to zero, so its own point drops out.
                    contributions[rows] = -(derivatives @ points[:reference_count])
                    received += derivatives.T @ extended[rows]
            return total, received

        row_blocks = chunks(len(Z), max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // reference_count))
        mean_cost, received = 0.0, np.zeros_like(extended[:reference_count])
        for total, part in stream(
            sweep, [row_blocks[job] for job in chunks(len(row_blocks), BLOCKS_PER_JOB)]
        ):
            mean_cost += total
            received += part
        contributions[:reference_count] += (
            received[:, -1:] * points[:reference_count] - received[:, :-1]
        )
        value, derivative = self.apply_link(mean_cost)
        return value, derivative * contributions


@compiled
def _subtract_maxima(logits: Matrix, peaks: Vector) -> None:
    minimum = logits.dtype.type(MIN_LOGIT)
    for i in range(len(logits)):
        line, peak = logits[i], peaks[i]
        for j in range(len(line)):
            shifted = line[j] - peak
            line[j] = shifted if shifted > minimum else minimum


@compiled
def _compute_means(
    fractions: Matrix, reference_targets: Matrix, totals: Vector, means: Vector
) -> None:
    for i in range(len(fractions)):
        line, targets = fractions[i], reference_targets[i % len(reference_targets)]
        total = weighted = fractions.dtype.type(0)
        for j in range(len(line)):
            total += line[j]
            weighted += line[j] * fractions.dtype.type(targets[j])
        totals[i], means[i] = total, weighted / total


@compiled
def _compute_derivatives(
    fractions: Matrix, reference_targets: Matrix, means: Vector, scales: Vector
) -> None:
    for i in range(len(fractions)):
        line, targets, mean, scale = (
            fractions[i],
            reference_targets[i % len(reference_targets)],
            means[i],
            scales[i],
        )
        for j in range(len(line)):
            line[j] *= scale * (mean - fractions.dtype.type(targets[j]))
