"""Linear discriminant analysis with a ridge, as a metric of full rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from metricframe.geometry import chunks, class_means, within_scatter
from metricframe.kernel import Labels, Loss, Matrix, Term, Vector, check_number
from metricframe.optimize import ClosedFormTerm

HALF_WEIGHT = 1.0
"""A discriminant counts half if its Fisher ratio is this. From 0.1 to 2 it matters little."""
DISTANCE_POWER = 3
"""A class twice as far, squared, counts an eighth. That gained half a point on few rows."""
BLOCK_ENTRIES = 1 << 18
"""Pairs of classes are weighed this many at a time, since classes may be as many as rows."""
NEGLIGIBLE_VARIANCE = 1e-10
"""A variance under this fraction of the largest is only rounding error."""
_MOMENTS = WeakKeyDictionary[Labels, tuple[Matrix, Matrix, Vector]]()
"""A search binds the same rows once for each value of an option."""


@dataclass
class LDA(Loss):
    """`‖M − K‖²`, where `K` whitens the classes and stresses the directions between their means.

    Attributes:
        ridge: Added to the eigenvalues of the within-class scatter, as a multiple of their mean.
        rest: What the whitened columns as a whole add to a squared distance within a class,
            as a multiple of what the discriminants add between any two rows.
    """

    ridge: float = 1.0
    rest: float = 0.1

    takes_weights = True
    accepts_wide_rows = True

    def validate(self) -> None:
        check_number("ridge", self.ridge, ends="()")
        check_number("rest", self.rest)

    def bind(self, data: Labels) -> Term:
        return LDATerm(data, self)


def compute_class_moments(data: Labels) -> tuple[Matrix, Matrix, Vector]:
    """The within-class scatter, the centred class means, and the weighted class frequencies."""
    if data not in _MOMENTS:
        _MOMENTS[data] = _compute_class_moments(data)
    return _MOMENTS[data]


def _compute_class_moments(data: Labels) -> tuple[Matrix, Matrix, Vector]:
    X, y = data.X, np.unique(data.y, return_inverse=True)[1]
    weights = np.ones(len(y)) if data.weights is None else data.weights
    means, fractions = class_means(X, y, weights), np.bincount(y, weights) / weights.sum()
    return within_scatter(X, y, weights, means), means - fractions @ means, fractions


def compute_between_scatter(means: Matrix, fractions: Vector) -> Matrix:
    """`½ Σ p_c a_ce v vᵀ` over the differences `v` of whitened means. Near ones count the most."""
    lengths = np.einsum("ij,ij->i", means, means)
    totals, crossed = fractions.copy(), np.zeros((means.shape[1],) * 2)
    for row_block in chunks(len(means), 1 + BLOCK_ENTRIES // len(means)):
        squared = (lengths[row_block, None] + lengths - 2 * means[row_block] @ means.T).clip(0)
        contributions = fractions / (1 + squared) ** DISTANCE_POWER
        np.fill_diagonal(contributions[:, row_block], 0)
        contributions *= (fractions[row_block] / contributions.sum(axis=1))[:, None]
        totals += contributions.sum(axis=0)
        crossed += means[row_block].T @ (contributions @ means)
    return ((means.T * totals) @ means - crossed - crossed.T) / 2


class LDATerm(ClosedFormTerm):
    """The squared distance from `M` to `K`, whose factor needs no large eigendecomposition."""

    def __init__(self, data: Labels, settings: LDA) -> None:
        self.data, self.settings = data, settings

    @cached_property
    def factor(self) -> Matrix:
        """A square factor of `K`."""
        within, means, fractions = compute_class_moments(self.data)
        width = len(within)
        min_ridge = (
            NEGLIGIBLE_VARIANCE * np.square(means).sum()
        )  # For classes that are single points.
        ridge = max(self.settings.ridge * np.trace(within), min_ridge) / width or 1.0
        ridged = within.copy()
        ridged[np.diag_indices(width)] += ridge
        lower = cholesky(ridged.T, lower=True, overwrite_a=True, check_finite=False)
        whitener = dtrtri(lower, lower=True, overwrite_c=True)[0]
        means = means @ whitener.T
        span = _orthonormalize_rows(means)
        if not len(span):
            return np.asarray(whitener)
        ratios, rotation = np.linalg.eigh(compute_between_scatter(means @ span.T, fractions))
        ratios, directions = ratios.clip(0), rotation.T @ span
        discriminants, weights = directions @ whitener, ratios / (ratios + HALF_WEIGHT)

        # Whitened, the scatter is I − ridge × white whiteᵀ, which gives these with no product.
        variances = 1 - ridge * np.square(discriminants).sum(axis=1)
        total_spread = max(width - ridge * np.linalg.norm(whitener) ** 2, 1)
        base_weight = self.settings.rest * (weights @ (ratios + variances)) / total_spread
        stretches = np.sqrt(weights + base_weight) - np.sqrt(base_weight)
        return (directions.T * stretches) @ discriminants + np.sqrt(base_weight) * whitener

    def formula(self) -> Matrix:
        return self.factor.T @ self.factor

    def value(self, factor: Matrix) -> float:
        # At its own factor, the two products that would show this cost half as much as the solve.
        return 0.0 if factor is self.factor else super().value(factor)

    def start(self) -> Matrix:
        return self.factor

    def scatter(self) -> Matrix:
        return np.eye(self.data.X.shape[1])

    def minimiser(self, penalties: Sequence[tuple[float, Term]], max_rank: int | None) -> Matrix:
        if max_rank is None and not penalties:
            return self.factor
        factor = super().minimiser(penalties, None)
        if max_rank is None:
            return factor
        # The longest directions are those of least variance. Keep those that separate best.
        means = compute_class_moments(self.data)[1] @ factor.T
        return np.linalg.svd(means)[2][:max_rank] @ factor


def _orthonormalize_rows(rows: Matrix) -> Matrix:
    """A basis for the span of these rows."""
    if len(rows) > rows.shape[1]:
        rows = np.asarray(np.linalg.qr(rows, mode="r"))
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > NEGLIGIBLE_VARIANCE * max(values[-1], NEGLIGIBLE_VARIANCE)
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ rows
