"""Finding columns that leak the target."""

from typing import Any

import numpy as np

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.model_selection.row_order import is_sorted_by_stratum
from metricframe.model_selection.sampling import sampling_generator, stratified_sample

SAMPLE_ROWS = 500
"""Enough rows to measure an error of 1%."""
MIN_ROWS = 30
"""With fewer rows, a column may order the targets by chance."""
MIN_REGULARITY = 10
"""The least gap between n random draws is about 1 / n of the median gap. It is this many times
that once in a thousand samples."""
MIN_ROUGHNESS = 0.3
"""The steps of sorted random targets change by about their own size; those of a formula, by
far less than this fraction of it."""
MAX_RELATIVE_ERROR = 0.01
"""A column leaks if, alone, it has under this fraction of the error of a constant prediction."""


def find_serial_columns(
    X: Matrix, rows: Indices, y: Any, strata: Indices, is_numeric: Mask, is_date: Mask
) -> Indices:
    """The columns of `X[rows]` that numbered or dated the rows after they were sorted by target.

    The rows may have been shuffled or sampled since. A table with no other column has none.
    """
    if len(rows) < MIN_ROWS or not isinstance(X, np.ndarray):
        return np.empty(0, np.intp)
    sample = np.arange(0, len(rows), 1 + len(rows) // SAMPLE_ROWS)
    sampled = np.asarray(X[rows[sample]], float)
    serial_columns = []
    is_sorted = is_sorted_by_stratum(strata[sample][sampled.argsort(axis=0).T])
    for column in np.flatnonzero(is_numeric & is_sorted):
        values = X[rows, column].astype(float)
        order = values.argsort()
        steps = np.diff(values[order])
        is_regular = len(rows) * steps.min() > MIN_REGULARITY * np.median(steps)
        if (is_regular or (is_date[column] and np.median(steps) > 0)) and not _is_smooth(y[order]):
            serial_columns.append(column)
    return np.array(serial_columns if len(serial_columns) < X.shape[1] else [], np.intp)


def _is_smooth(targets: Any) -> bool:
    """Whether these are regression targets that follow a formula of an evenly spaced feature."""
    if targets.dtype.kind != "f":
        return False
    first, second = (np.median(np.abs(np.diff(targets, order))) for order in (1, 2))
    return bool(second < MIN_ROUGHNESS * first)


def find_leaking_columns(
    X: Matrix, rows: Indices, y: Any, strata: Indices, categorical: Mask, seed: int
) -> Indices:
    """The columns of `X[rows]` that alone predict `y` almost perfectly, unless most do.

    Each row is predicted by the next in the column's order: a nearest neighbor in one dimension.
    """
    if len(rows) < MIN_ROWS or not isinstance(X, np.ndarray):
        return np.empty(0, np.intp)
    sample = sampling_generator(seed).permutation(stratified_sample(strata, SAMPLE_ROWS, seed))
    values, targets = np.asarray(X[rows[sample]], float).T, y[sample]
    order = np.argsort(values, axis=1, kind="stable")
    errors = _compute_successive_errors(targets[order])
    # Adjacent categories are unrelated, so only rows of one category predict each other.
    is_counted = ~categorical[:, None] | (np.diff(np.take_along_axis(values, order, 1)) == 0)
    totals, counts = (errors * is_counted).sum(axis=1), is_counted.sum(axis=1)
    if targets.dtype.kind != "f":  # The boundaries between classes are no errors.
        totals = totals - ~categorical * (len(np.unique(targets)) - 1)
        counts = counts - ~categorical * (len(np.unique(targets)) - 1)
    baseline = _compute_successive_errors(targets).mean()
    has_evidence = counts * (1 if targets.dtype.kind == "f" else baseline) >= MIN_ROWS / 2
    is_accurate = totals < MAX_RELATIVE_ERROR * baseline * counts
    leaking = np.flatnonzero(has_evidence & is_accurate & (2 * counts > len(sample)))
    return leaking if 2 * len(leaking) <= X.shape[1] else leaking[:0]


def _compute_successive_errors(targets: Any) -> Vector:
    steps = np.diff(targets)
    return np.square(steps) if targets.dtype.kind == "f" else (steps != 0).astype(float)
