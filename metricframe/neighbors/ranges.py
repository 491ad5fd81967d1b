"""The range of each column over the training rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from metricframe.geometry import chunks
from metricframe.kernel import Mask, Matrix, Vector
from metricframe.preprocessing.distribution import round_outward

BLOCK_SIZE = 1 << 20
"""The number of values that are compared with their ranges at once."""


@dataclass(frozen=True, eq=False)
class ColumnRanges:
    """An interval per column, rounded outward. An infinite or NaN one contains every value."""

    centers: Vector
    half_widths: Vector

    @classmethod
    def from_rows(cls, X: Any, is_unbounded: Mask) -> Self:
        """Measure dense or sparse rows, ignoring missing values."""
        if issparse(X):
            lower, upper = (each.toarray().ravel() for each in (X.min(axis=0), X.max(axis=0)))
        else:
            lower, upper = np.fmin.reduce(X), np.fmax.reduce(X)
        return cls._from_bounds(lower.astype(float), upper.astype(float), is_unbounded)

    @classmethod
    def _from_bounds(cls, lower: Vector, upper: Vector, is_unbounded: Mask) -> Self:
        lower, upper = round_outward(lower, upper)
        return cls((lower + upper) / 2, np.where(is_unbounded, np.inf, (upper - lower) / 2))

    def include_rows(self, X: Any) -> Self:
        """Return the ranges, widened to contain `X`."""
        is_unbounded = np.isinf(self.half_widths)
        other = self.from_rows(X, np.zeros_like(is_unbounded))
        half_widths = np.where(is_unbounded, 0, self.half_widths)
        return self._from_bounds(
            np.fmin(self.centers - half_widths, other.centers - other.half_widths),
            np.fmax(self.centers + half_widths, other.centers + other.half_widths),
            is_unbounded,
        )

    @property
    def units(self) -> Vector:
        """The half-widths. A constant column has none, so it is measured by its own magnitude."""
        return np.where(self.half_widths > 0, self.half_widths, np.abs(self.centers).clip(1))

    def standardize(self, X: Matrix) -> Matrix:
        """Map each column's range to the interval from -1 to 1."""
        return (X - self.centers) / self.units

    def compute_extents(self, X: Any) -> Vector:
        """Return each row's largest absolute standardized value."""
        extents = np.zeros(X.shape[0])
        if issparse(X):  # An implicit zero is within range.
            entries = X.tocoo()
            offsets = np.abs(entries.data - self.centers[entries.col]) / self.units[entries.col]
            np.fmax.at(extents, entries.row, offsets)
            return extents
        for rows in chunks(len(X), max(1, BLOCK_SIZE // X.shape[1])):
            extents[rows] = np.fmax.reduce(np.abs(self.standardize(X[rows])), axis=1, initial=0)
        return extents
