"""Rejecting values that no model accepts."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from metricframe._memory import check_memory
from metricframe.geometry import chunks
from metricframe.kernel import DataError, Matrix
from metricframe.preprocessing.columns.schema import Schema

LARGEST_VALUE = 1e100
"""Squares of larger numbers come too close to overflow."""
MAX_DENSE_COLUMNS = 256
"""Sparse rows up to this width need no reduction, and are faster as an array."""
BLOCK_SIZE = 1 << 20
"""The values that are checked at once, so that a memory map is never copied whole."""


def check_values(X: Any, schema: Schema | None, names: Any = None) -> Matrix:
    """Return a numeric matrix as an array, or as a CSR array if it is sparse and wide.

    NaN is a missing value, except in a wide sparse matrix.
    """
    if issparse(X) and schema is None and X.shape[1] > MAX_DENSE_COLUMNS:
        return _check_sparse(X, names)
    if issparse(X):
        check_memory(8 * X.shape[0] * X.shape[1], "A dense copy of X", "Pass fewer rows at once.")
        X = X.toarray()
    return _check_dense(np.asarray(X), names)


def _check_dense(X: Matrix, names: Any) -> Matrix:
    for rows in chunks(len(X), max(1, BLOCK_SIZE // X.shape[1])):
        if max(float(X[rows].max()), -float(X[rows].min())) < LARGEST_VALUE:
            continue
        for row, column in np.argwhere(np.abs(X[rows], dtype=float) >= LARGEST_VALUE)[:1]:
            raise _make_value_error(names, X, rows.start + row, column)
    return X


def _check_sparse(X: Any, names: Any) -> Any:
    """Return a canonical copy, without duplicate entries or explicit zeros."""
    X = csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    for index in np.flatnonzero(~(np.abs(X.data, dtype=float) < LARGEST_VALUE))[:1]:
        raise _make_value_error(
            names, X, X.indptr.searchsorted(index, "right") - 1, X.indices[index]
        )
    return X


def _make_value_error(names: Any, X: Matrix, row: int, column: int) -> DataError:
    name = int(column) if names is None else names[column]
    value, location = X[row, column], f"in row {row}, column {name!r}"
    if np.isnan(value):
        return DataError(f"X holds NaN {location}. A sparse matrix cannot have missing values.")
    return DataError(f"X holds {value} {location}. Every value must be under {LARGEST_VALUE:g}.")
