"""Centering and scaling the columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from metricframe.kernel import DataError, Indices, Mask, Matrix, Vector
from metricframe.preprocessing.outliers import find_outlier_values, find_sparse_outlier_values

SCALES = ("standard", "common", "none")
"""A factor for each column, one for all columns, or none."""


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map `((X − mean) × factors)[:, columns]`, which leaves out the constant columns."""

    mean: Vector
    spread: Vector
    """Each column's standard deviation, without its outliers."""
    factors: Vector
    columns: Indices
    is_sparse: bool = False
    """Whether it was fitted to sparse rows, for which column-major weights are faster."""

    @classmethod
    def fit(
        cls, X: Matrix, scale: str, drop_outliers: bool, indicators: Mask | None = None
    ) -> Self:
        """Fit without outliers in the scale; with `drop_outliers`, without them in the mean too.

        `indicators` are binary columns. They are not scaled, so that a rare one cannot dominate.
        """
        compute_moments = _compute_sparse_moments if issparse(X) else _compute_moments
        mean, spread, divisors = compute_moments(X, drop_outliers or scale != "none")
        rounding_error = 4 * np.sqrt(X.shape[0]) * np.finfo(float).eps * np.abs(mean)
        spread[spread <= rounding_error] = 0
        columns = np.flatnonzero(spread)
        if not len(columns):
            raise DataError("Every column is constant, so there is nothing to learn.")
        factors = (spread > 0).astype(float)
        scaled = columns if indicators is None else columns[~indicators[columns]]
        if len(scaled):
            common = np.sqrt(np.square(spread[scaled]).mean())
            factors[scaled] = 1 / {"standard": divisors[scaled], "common": common, "none": 1}[scale]
        return cls(mean, spread, factors, columns, issparse(X))

    @property
    def width(self) -> int:
        return len(self.columns)

    def transform(self, X: Matrix) -> Matrix:
        if issparse(X):
            return self.scale(X).toarray() - (self.mean * self.factors)[self.columns]
        kept = self.columns if self.width < X.shape[1] else slice(None)
        rows = np.subtract(X[:, kept], self.mean[kept], order="C")
        rows *= self.factors[kept]
        return rows

    def scale(self, X: Any) -> Any:
        """Apply `transform` without centering, so that a sparse matrix stays sparse."""
        scaled = X[:, self.columns].astype(float, copy=False)
        scaled.data *= self.factors[self.columns][scaled.indices]
        return scaled

    def to_input_space(self, factor: Matrix) -> Matrix:
        """Convert a factor on the scaled columns to one on the unscaled."""
        components = np.zeros((len(factor), len(self.mean)), order="F" if self.is_sparse else "C")
        components[:, self.columns] = factor * self.factors[self.columns]
        return components


def _compute_moments(X: Matrix, without_outliers: bool) -> tuple[Vector, Vector, Vector]:
    """Return each column's mean, its standard deviation, and its divisor under "standard"."""
    counted: Mask | bool = True
    if without_outliers:
        outliers = find_outlier_values(X)
        counted = ~outliers if outliers.any() else True  # A mask slows the sums down.
    mean = X.mean(axis=0, dtype=np.float64, where=counted)
    deviations = X - mean
    spread = np.sqrt(np.square(deviations, out=deviations).mean(axis=0, where=counted))
    return mean, spread, spread


def _compute_sparse_moments(X: Any, without_outliers: bool) -> tuple[Vector, Vector, Vector]:
    """Return the same for a CSR matrix, whose divisor is the magnitude of the nonzero values.

    Under its standard deviation, the rarest column would have the most weight.
    """
    row_count, column_count = X.shape
    values, columns = X.data.astype(float), X.indices
    if without_outliers:
        counted = ~find_sparse_outlier_values(X)
        values, columns = values[counted], columns[counted]
    counts = np.bincount(columns, minlength=column_count)
    mean = np.bincount(columns, values, column_count) / row_count
    squares = np.bincount(columns, np.square(values - mean[columns]), column_count)
    spread = np.sqrt((squares + (row_count - counts) * np.square(mean)) / row_count)
    return mean, spread, spread * np.sqrt(row_count / counts.clip(1))
