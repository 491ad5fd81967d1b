"""The weighted distribution of one column's values."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from metricframe.kernel import Vector

ROUNDING_BITS = 6
"""The bounds of a range are rounded to between 1/64 and 1/32 of its width."""


def round_outward(lower: Any, upper: Any) -> tuple[Any, Any]:
    """Widen ranges to a coarse binary grid, so that a model stores no row's extreme value."""
    step = np.ldexp(1.0, np.frexp(upper - lower)[1] - ROUNDING_BITS)
    is_rounded = upper > lower
    return (
        np.where(is_rounded, step * np.floor(lower / step), lower),
        np.where(is_rounded, step * np.ceil(upper / step), upper),
    )


@dataclass(frozen=True, eq=False)
class Distribution:
    """A column's sorted distinct values, and the fraction of the weight at or below each."""

    values: Vector
    cumulative: Vector

    @classmethod
    def of(cls, column: Vector, weights: Vector) -> Self:
        """Return the distribution of the values that are not missing."""
        known = ~np.isnan(column)
        values, indices = np.unique(column[known], return_inverse=True)
        totals = np.bincount(indices, weights[known]).cumsum()
        return cls(values, totals / totals[-1:])

    def quantiles(self, levels: Vector) -> Vector:
        """For each level, the least value with that fraction of the weight at or below it.

        The minimum and the maximum are rounded outward.
        """
        values = self.values.astype(float)
        values[0], values[-1] = round_outward(values[0], values[-1])
        return values[np.searchsorted(self.cumulative, levels)]

    def median(self) -> float:
        """Return the weighted median, or 0 if there is no value."""
        if not len(self.values):
            return 0.0
        return float(self.values[self.cumulative.searchsorted([0.5, np.nextafter(0.5, 1)])].mean())

    def normal_scores(self, values: Vector) -> Vector:
        """Return the standard normal quantile of each value's rank. Ties take their midrank."""
        indices = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        below = np.where(indices > 0, self.cumulative[indices - 1], 0)
        ranks = (below + self.cumulative[indices]) / 2
        rounding = np.finfo(float).eps  # A row of almost no weight could get a rank of exactly 1.
        return ndtri(ranks.clip(rounding, 1 - rounding))
