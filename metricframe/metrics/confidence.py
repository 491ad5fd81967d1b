"""Confidence bounds on an error rate that was measured on dependent pairs."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from metricframe.kernel import Indices, Vector
from metricframe.preprocessing.duplicates import find_distinct_tuples

LEVELS = (0.1, 0.25)
"""The error rates at which dependence is measured. Lower ones have too few errors to show it."""


class RateEvidence(NamedTuple):
    """The effective sample size behind an error rate."""

    n_independent: list[float]
    """The number of independent pairs that would measure it as well, at each of `LEVELS`."""
    n_identities: int

    @classmethod
    def of(cls, margins: Vector, weights: Vector, identities: Indices, folds: Indices) -> Self:
        """From pairs that become errors in the order of their `margins`, lowest first."""
        counted = weights > 0
        margins, identities, folds = margins[counted], identities[counted], folds[counted]
        fractions = weights[counted] / weights.sum()
        count, counts = effective_count(fractions), []
        for edge in np.quantile(margins, LEVELS, weights=fractions, method="inverted_cdf"):
            is_error = margins <= edge
            rate = float(fractions @ is_error)
            residuals = fractions * (is_error - rate)
            # The final metric differs from the folds' as they do from each other, so both count.
            variance = compute_identity_variance(residuals, identities) + _compute_cluster_variance(
                residuals, folds
            )
            if variance > 0 and not is_error.all():
                count = min(count, rate * (1 - rate) / variance)
            counts.append(count)
        return cls(counts, len(np.unique(identities)))

    def upper_bound(self, rates: Vector, confidence: float) -> Vector:
        """Return Wilson's bound on each rate, with a continuity correction of half an error."""
        n = np.interp(rates, LEVELS, self.n_independent)
        t = stdtrit(max(self.n_identities - 1, 1), confidence)
        rates = np.minimum(rates + 0.5 / n, 1)
        radius = t * np.sqrt(rates * (1 - rates) / n + (t / (2 * n)) ** 2)
        return np.minimum((rates + t**2 / (2 * n) + radius) / (1 + t**2 / n), 1)


def effective_count(weights: Vector) -> float:
    """Return the number of equal weights that give a mean the same variance (Kish, 1965)."""
    fractions = weights / weights.sum()
    return 1 / float(fractions @ fractions)


def compute_identity_variance(residuals: Vector, identities: Indices) -> float:
    """Return the variance of the residuals' sum, if constraints that share an identity covary.

    `identities` has a row for each constraint, with an entry for each of its members.
    """
    ordered = np.sort(identities, axis=1).astype(np.int64)
    is_distinct = np.diff(ordered, axis=1, prepend=ordered[:, :1] - 1) > 0
    counts = is_distinct.sum(axis=1)
    by_identity = _compute_cluster_variance(residuals.repeat(counts), ordered[is_distinct])
    # Constraints that share all their identities have been counted under each.
    several = counts > 1
    sets = find_distinct_tuples(ordered[several])[1]
    excess = _compute_cluster_variance((residuals * np.sqrt(counts - 1))[several], sets)
    return max(by_identity - excess, _compute_cluster_variance(residuals[several], sets))


def _compute_cluster_variance(residuals: Vector, clusters: Indices) -> float:
    """The variance of the residuals' sum, if only the clusters are independent."""
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], residuals)
    return float(sums @ sums) * len(sums) / max(len(sums) - 1, 1)
