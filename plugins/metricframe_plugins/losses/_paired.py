"""Common code of the losses on pairs."""

from functools import cached_property

import numpy as np

from metricframe.geometry import PairTerm, pair_scatter, symmetrise, whitening
from metricframe.kernel import Indices, Mask, Matrix, Vector

SINGULAR = 1e-13
"""An eigenvalue or a pivot that is this small beside the others is only rounding error."""
SINGULAR_RIDGE = 1e-3
"""A direction with no variance then counts a thousand times a typical one, and not infinitely."""
START_RIDGE = 0.3
"""The start stretches no direction more than about twice as much as a typical one."""
START_DISTANCE = 2
"""Near pairs start this far apart on average: the scale of a unit margin, or of a logit."""


class NearFarTerm(PairTerm):
    """A convex function of the distances of pairs, some of which should be `near`."""

    convex = True

    def __init__(self, X: Matrix, pairs: Indices, near: Mask, weights: Vector | None) -> None:
        super().__init__(X - X.mean(axis=0), pairs)
        self.near, self.weights, self.conic_size = near, weights, len(pairs)
        self.total_weight = len(pairs) if weights is None else float(weights.sum())
        self.fractions = (1.0 if weights is None else weights) / self.total_weight
        """Each pair's normalized weight: one number, if they are all alike."""

    def mean(self, values: Vector | Mask) -> float:
        """The weighted mean of a value for each pair."""
        return float(values.mean() if self.weights is None else np.dot(self.fractions, values))

    @cached_property
    def near_scatter(self) -> Matrix:
        """The mean `v vᵀ` of the pairs that should be near."""
        return compute_mean_scatter(self.X, self.pairs, self.near, self.weights)

    def scatter(self) -> Matrix:
        return self.near_scatter

    def whitened(self) -> Matrix:
        """A factor that whitens the near pairs, and puts them `START_DISTANCE` apart."""
        factor = whitening(self.near_scatter, ridge=START_RIDGE)
        variance = np.vdot(factor @ self.near_scatter, factor)
        return factor * np.sqrt(START_DISTANCE / (variance or len(factor)))

    def scatter_difference(self) -> Matrix:
        """The mean `v vᵀ` of the near pairs, less that of the others."""
        return self.near_scatter - compute_mean_scatter(
            self.X, self.pairs, ~self.near, self.weights
        )


def compute_mean_scatter(X: Matrix, pairs: Indices, chosen: Mask, weights: Vector | None) -> Matrix:
    """The weighted mean `v vᵀ` over the chosen pairs."""
    counts = chosen * (1.0 if weights is None else weights)
    return pair_scatter(X - X.mean(axis=0), pairs, counts / (counts.sum() or 1))


def add_ridge(ridge: float, *scatters: Matrix) -> list[Matrix]:
    """Add the same multiple of the identity to each: `ridge` times the first's mean eigenvalue.

    If one is singular, the ridge is at least `SINGULAR_RIDGE`.
    """
    if ridge < SINGULAR_RIDGE:
        spectra = np.linalg.eigvalsh(np.stack(scatters))
        if (spectra[:, 0] <= SINGULAR * spectra[:, -1]).any():
            ridge = SINGULAR_RIDGE
    size = len(scatters[0])
    added = ridge * (np.trace(scatters[0]) / size or 1.0) * np.eye(size)
    return [scatter + added for scatter in scatters]


def log_det_barrier(factor: Matrix, A: Matrix) -> tuple[float, Matrix]:
    """`tr(A M) − ln det M` and its gradient; infinite where `M` is singular."""
    M = factor.T @ factor
    try:
        pivots = np.diag(np.linalg.cholesky(M)) ** 2
    except np.linalg.LinAlgError:
        return np.inf, A
    if not (pivots > SINGULAR * np.diag(M)).all():
        return np.inf, A
    return float(np.vdot(A, M) - np.log(pivots).sum()), A - symmetrise(np.linalg.inv(M))
