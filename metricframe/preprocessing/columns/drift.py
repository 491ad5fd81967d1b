"""Warning when a column of new rows no longer resembles the training column.

The functions take a matrix with one column per user column: its number, category code or date,
or 0 for text and vectors; and NaN where the value is missing.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from metricframe.kernel import Matrix, Vector
from metricframe.preprocessing.columns.types.base import ColumnType
from metricframe.preprocessing.columns.types.categories import Category
from metricframe.preprocessing.distribution import round_outward

MIN_ROWS = 10
"""Fewer new rows can be atypical at random."""
MAX_PROBABILITY = 1e-3
"""An all-missing column is reported if training makes that less probable than this."""
MIN_OUTSIDE_FRACTION = 0.8
MIN_UNSEEN_FRACTION = 0.5
RANGED_KINDS = ("number", "duration")
"""Dates are not among these, since new rows are expected to be later."""
MAX_LISTED_COLUMNS = 5


class DataDriftWarning(UserWarning):
    """A column of the new rows differs wholesale from the training column."""


def summarize_columns(columns: Sequence[ColumnType], values: Matrix) -> Matrix:
    """Return, per column, the missing fraction, the range, and the expected unseen fraction."""
    is_ranged = [column.kind in RANGED_KINDS for column in columns]
    extremes = (np.where(is_ranged, each.reduce(values), 0) for each in (np.fmin, np.fmax))
    unseen = np.zeros(len(columns))
    for index, column in enumerate(columns):
        if isinstance(column, Category):  # The Good-Turing estimate.
            codes = values[~np.isnan(values[:, index]), index].astype(np.intp)
            unseen[index] = np.sum(np.bincount(codes) == 1) / len(codes)
    return np.column_stack([np.isnan(values).mean(axis=0), *round_outward(*extremes), unseen])


def warn_of_drift(columns: Sequence[ColumnType], summaries: Matrix, values: Matrix) -> None:
    """Emit one warning that lists the drifted columns."""
    if len(values) < MIN_ROWS:
        return
    findings = [
        f"column {column.name!r} {finding}"
        for column, summary, column_values in zip(columns, summaries, values.T, strict=True)
        if (finding := _describe_drift(column, summary, column_values))
    ]
    if findings:
        hidden_count = len(findings) - MAX_LISTED_COLUMNS
        more = [f"and {hidden_count:,} more columns"] if hidden_count > 0 else []
        shown = "; ".join(findings[:MAX_LISTED_COLUMNS] + more)
        warnings.warn(f"The new rows differ from training: {shown}.", DataDriftWarning, 2)


def _describe_drift(column: ColumnType, summary: Vector, values: Vector) -> str | None:
    missing_fraction, low, high, expected_unseen = summary
    present = values[~np.isnan(values)]
    if not len(present):
        return "is empty" if missing_fraction ** len(values) < MAX_PROBABILITY else None
    if len(present) < MIN_ROWS:
        return None
    if isinstance(column, Category):
        fraction = np.mean(present == len(column.categories))
        if fraction > MIN_UNSEEN_FRACTION + expected_unseen / 2:
            return f"has unseen categories in {fraction:.0%} of rows"
    elif column.kind in RANGED_KINDS:
        fraction = np.mean((present < low) | (present > high))
        if fraction > MIN_OUTSIDE_FRACTION:
            return f"is outside its training range, {low:g} to {high:g}, in {fraction:.0%} of rows"
    return None
