"""Gaussian neighbour weighting at linear cost: a sampled reference set and a low-rank start."""

from abc import abstractmethod
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from metricframe.geometry import add_factors, leading_axes, precision, scan_precision
from metricframe.kernel import Amounts, Indices, Labels, Matrix, Term, Vector
from metricframe_plugins.losses._neighbors import NeighborTerm

REFERENCES_PER_CLASS = 4
"""With very many classes `max_voters` is exceeded, so that each class has several."""
ROWS_TIMES_TOL = 18
"""A working set has this many rows over `tol`, as the excess loss of a sample falls as 1 / rows."""
START_ROWS = 6000
"""The start is fitted on this many rows: those of a working set at the default `tol`."""
MIN_AXES = 10
"""The principal axes that the start has beside the linear model, however many classes there are."""
AXIS_SCALE = 0.3
"""Their typical standard deviation: small, so that the linear model dominates the distances."""
MIN_VARIANCE = 1e-4
"""Axes with a smaller fraction of the total variance are stretched no further."""
TOP_PENALTY = 1000
"""At the top of the path, the penalty on the start is about this many nats over all rows."""


class SampledNeighborTerm(NeighborTerm):
    """Its rows are ordered so that any first few are a sample with as many of each class as fit.

    Subclasses define `get_reference_targets`, `compute_costs` and `fit_linear_model`.
    """

    def __init__(
        self,
        data: Labels | Amounts,
        y: Vector | Indices,
        strata: Indices,
        references: int,
        rank: int,
    ) -> None:
        order = _order_round_robin(strata, data.seed)
        self.y, self.strata, self.rank, self.seed = y[order], strata[order], rank, data.seed
        self.weights = np.ones(len(y)) if data.weights is None else data.weights[order]
        self.rows = data.X[order]
        self.rows -= data.X[0]  # First by a row, so that a constant column is exactly 0.
        self.rows -= self.rows.mean(axis=0)
        self.reference_count = min(
            len(y), max(references, REFERENCES_PER_CLASS * len(np.unique(strata)))
        )
        self._working_sets: dict[tuple[int, type], Self] = {}
        self._restrict_rows(len(y), scan_precision(len(y)))

    @abstractmethod
    def fit_linear_model(self, X: Matrix, weights: Vector) -> Matrix:
        """The directions of a linear model of these first rows, scaled for Gaussian weights."""

    def _restrict_rows(self, count: int, dtype: type[np.floating]) -> None:
        """Become the loss on the first rows."""
        X = self.rows[:count].astype(dtype, copy=False)
        super().__init__(
            X,
            self._compute_sample_weights(count),
            self._compute_sample_weights(self.reference_count),
        )

    def _compute_sample_weights(self, count: int) -> Vector:
        """The weights of the first rows, raised so that each class keeps its total."""
        strata, weights = self.strata[:count], self.weights[:count]
        whole, sampled = np.bincount(self.strata, self.weights), np.bincount(strata, weights)
        return weights * whole[strata] / sampled[strata]

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        count = min(len(self.rows), max(self.reference_count, round(ROWS_TIMES_TOL / tol)))
        return self._get_working_set(count, precision(tol))

    def _get_working_set(self, count: int, dtype: type[np.floating]) -> Self:
        if (count, dtype) not in self._working_sets:
            sample = copy(self)
            sample._working_sets = {}
            sample._restrict_rows(count, dtype)
            self._working_sets[count, dtype] = sample
        return self._working_sets[count, dtype]

    @cached_property
    def _start_sample(self) -> Self:
        return self._get_working_set(
            min(len(self.rows), max(self.reference_count, START_ROWS)), np.float32
        )

    @cached_property
    def _covariance(self) -> Matrix:
        sample = self._start_sample
        weighted = sample.X * np.sqrt(sample.fractions).astype(sample.X.dtype)[:, None]
        return (weighted.T @ weighted).astype(float)

    @cached_property
    def _start(self) -> Matrix:
        X = self._start_sample.X
        directions = self.fit_linear_model(X, self._start_sample.fractions * len(X))
        # The axes are those of what the linear model leaves, so that none repeats it.
        along = directions @ self._covariance
        explained = along.T @ np.linalg.pinv(along @ directions.T, hermitian=True) @ along
        count = max(self.rank - len(directions), min(MIN_AXES, self.rank))
        variances, axes = leading_axes(self._covariance - explained, count, self.seed)
        # With one column, or only duplicates of one, the linear model leaves nothing.
        typical = max(variances.mean(), MIN_VARIANCE * np.trace(self._covariance)) or 1
        axes *= AXIS_SCALE / np.sqrt(typical)
        return add_factors(directions, axes)

    def start(self) -> Matrix:
        return self._start

    def scatter(self) -> Matrix:
        return 2 * self._covariance

    def floor_and_force(self) -> tuple[Matrix, Matrix]:
        # The gradient near zero is all along the strongest direction, and omits the others.
        # So `force` is isotropic, and its inner product with the start is `work`.
        gram, identity = self._start @ self._start.T, np.eye(self.rows.shape[1])
        work = TOP_PENALTY / len(self._start_sample.X)
        typical_eigenvalue = np.vdot(gram, gram) / np.trace(gram)
        return typical_eigenvalue * identity, work / np.trace(gram) * identity


def _order_round_robin(strata: Indices, seed: int) -> Indices:
    """A random row of each stratum, then a second of each that has one, and so on."""
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    indices = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    return order[np.argsort(indices, kind="stable")]
