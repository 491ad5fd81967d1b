"""Finding outlying values and rows."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from metricframe.kernel import Mask, Matrix, Vector

VALUE_THRESHOLD = 10
"""An outlying value is this many times further from its column's median than 90% of the others.

That is 16 standard deviations of a normal column, so an ordinary long tail is not affected.
"""
ROW_THRESHOLD = 3
"""An outlying row is this many times further from the center than 75% of the others."""
QUANTILE_ROWS = 1000
"""The sample size for the quantiles, which suffices for the 90th percentile."""


def find_outlier_values(X: Matrix) -> Mask:
    """Return the mask of the values that are outliers within their column."""
    low, high = compute_outlier_bounds(X)
    return (low > X) | (high < X)


def find_sparse_outlier_values(X: Any) -> Mask:
    """Return the mask of a CSR matrix's stored values that are large overall and in their column.

    Most columns have too few values for quantiles, so a column's scale is their geometric mean.
    """
    if not X.nnz:
        return np.zeros(0, bool)
    magnitudes = np.abs(X.data, dtype=float).clip(np.finfo(float).tiny)
    logarithms, counts = np.log(magnitudes), np.bincount(X.indices)[X.indices]
    of_others = (np.bincount(X.indices, logarithms)[X.indices] - logarithms) / (counts - 1).clip(1)
    typical = np.maximum(np.quantile(magnitudes, 0.9), np.exp(of_others) * (counts > 1))
    return magnitudes > VALUE_THRESHOLD**2 * typical


def compute_outlier_bounds(X: Matrix) -> tuple[Vector, Vector]:
    """Return, for each column, the bounds outside which a value is an outlier."""
    sample = X[:: max(1, len(X) // QUANTILE_ROWS)].T
    deviations = np.array(sample, np.result_type(X, np.float32), order="C")
    deviations.sort(axis=1)
    median = deviations[:, deviations.shape[1] // 2].copy()
    np.abs(np.subtract(deviations, median[:, None], out=deviations), out=deviations)
    deviations.sort(axis=1)
    # Only values other than the median count, so that a sparse column keeps its nonzeros.
    nonzero_counts = np.count_nonzero(deviations, axis=1)
    largest_tenth = (nonzero_counts + 8) // 10  # Rounded up, but a single value is its own scale.
    typical = deviations[np.arange(len(median)), -1 - largest_tenth].astype(float)
    limit = np.where(typical > 0, VALUE_THRESHOLD * typical, np.inf)
    return median - limit, median + limit


def find_outlier_rows(scaled: Matrix) -> Mask:
    """Return the mask of the centered rows that are far from the center."""
    return _compute_relative_norms(scaled) > 1


def clip_outlier_rows(scaled: Matrix) -> Matrix:
    """Return the centered rows, with each outlier scaled down to the outlier radius."""
    clipped: Any = scaled * (1 / _compute_relative_norms(scaled).clip(1))[:, None]
    return clipped.tocsr() if issparse(clipped) else clipped


def _compute_relative_norms(scaled: Matrix) -> Vector:
    if issparse(scaled):  # Such rows are nearly centered already.
        norms = np.sqrt((scaled * scaled).sum(axis=1))
    else:
        norms = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
    return norms / (ROW_THRESHOLD * np.quantile(norms, 0.75) or np.inf)
