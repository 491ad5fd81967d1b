"""What the order of the rows says about their dependence: time, sorting, or an unknown cause."""

from typing import NamedTuple

import numpy as np

from metricframe.kernel import Indices, Mask, Matrix, Vector

AUTOCORRELATION_DEVIATIONS = 4
"""Shuffled targets exceed this many standard deviations of agreement once in 30,000 files."""
BLOCK_COUNT = 10
"""Dependent rows are partitioned into this many blocks: two for each of five folds."""
SORTED_LAG = 1 / 4
"""In a file sorted by class, the row this fraction of a class later mostly has the same class."""
PERSISTENT_AGREEMENT = 1 / 4
"""The fraction of the agreement at lag 1 that must remain at a long lag to count as persistent."""
SHORT_LAG = 1 / 25
"""Autocorrelation that ends within this fraction of the rows is too short for a feature effect."""
SAMPLE_ROWS = 2000
"""The rows on which a column is tested for monotonicity."""
MONOTONIC_FRACTION = 0.98
"""A column is monotonic if this fraction of its steps has one sign."""
MAX_COUNTER_VARIATION = 0.5
"""The coefficient of variation of a counter's steps is below this; that of sorted draws is 1."""
MIN_UNIX_TIME = 3e8
"""Unix time passed this in 1979. A monotonic column that stays above it is taken for a time."""


class RowOrder(NamedTuple):
    """The dependence among rows that their order shows. Blocks have an entry for each row."""

    time_columns: Indices = np.empty(0, np.intp)
    periods: Indices | None = None
    """With evidence of time, the index of each row's period, earliest first."""
    suspected_blocks: Indices | None = None
    """With autocorrelated targets and no evidence of time, blocks of consecutive rows."""
    serial_columns: Indices = np.empty(0, np.intp)
    """The columns that record an order by target: see `find_serial_columns`."""

    def take(self, rows: Indices) -> RowOrder:
        periods, blocks = (
            None if each is None else each[rows] for each in (self.periods, self.suspected_blocks)
        )
        return self._replace(periods=periods, suspected_blocks=blocks)


def assign_periods(times: Vector) -> Indices:
    """Periods of about equal size. Equal times share one, and a missing time is in the first."""
    ordered = np.sort(times[~np.isnan(times)])
    ranks = np.where(np.isnan(times), 0, ordered.searchsorted(times))
    return np.unique(ranks * BLOCK_COUNT // max(1, len(ordered)), return_inverse=True)[1]


def analyze_row_order(
    X: Matrix, rows: Indices, strata: Indices, is_numeric: Mask, is_date: Mask
) -> RowOrder:
    """Classify the order of `X[rows]`, whose targets fall in these `strata`.

    Independent targets, and a file that is sorted by its target or by a feature, need no blocks.
    """
    agreement = _compute_excess_agreement(strata, 1)
    rates = np.bincount(strata) / len(strata)
    variance = rates @ rates + (rates @ rates) ** 2 - 2 * np.sum(rates**3)
    is_autocorrelated = agreement > AUTOCORRELATION_DEVIATIONS * np.sqrt(variance / len(strata))
    if not is_autocorrelated or is_sorted_by_stratum(strata):
        return RowOrder()

    def is_persistent(lags: Indices | int) -> bool:
        return abs(_compute_excess_agreement(strata, lags)) > PERSISTENT_AGREEMENT * agreement

    monotonic = _find_monotonic_columns(X, rows, is_numeric)
    is_short_lived = not is_persistent(int(np.ceil(SHORT_LAG * len(strata))))
    time_columns = [
        column
        for column in monotonic
        if is_date[column] or _is_time(X[rows[:SAMPLE_ROWS], column], is_short_lived)
    ]
    # If every column is a time, the targets are a function of it.
    if 0 < len(time_columns) < X.shape[1]:
        times = X[rows, max(time_columns, key=is_date.__getitem__)].astype(float)
        return RowOrder(np.array(time_columns), assign_periods(times))
    sizes = np.bincount(strata)
    sorted_lags = np.maximum(1, SORTED_LAG * np.minimum(sizes, len(strata) - sizes)).astype(int)
    if len(monotonic) or is_persistent(sorted_lags[strata]):
        return RowOrder()
    # A block starts where the target changes, so that no run of equal targets spans two blocks.
    starts = np.flatnonzero(np.diff(strata, prepend=-1))
    blocks = np.repeat(starts * BLOCK_COUNT // len(strata), np.diff(starts, append=len(strata)))
    return RowOrder(suspected_blocks=blocks)


def is_sorted_by_stratum(strata: Indices) -> Mask:
    """Along the last axis, whether each stratum is contiguous, as in one sorted file or in two."""
    stratum_count = np.count_nonzero(np.bincount(strata.ravel()))
    return np.count_nonzero(np.diff(strata), axis=-1) < 2 * stratum_count


def _compute_excess_agreement(strata: Indices, lags: Indices | int) -> float:
    """How much more often than by chance a row has the stratum of the row `lags` later."""
    sizes, row_count = np.bincount(strata), len(strata)
    expected = sizes @ (sizes - 1) / max(1, row_count * (row_count - 1))
    return float(np.mean(strata == strata[(np.arange(row_count) + lags) % row_count]) - expected)


def _find_monotonic_columns(X: Matrix, rows: Indices, is_numeric: Mask) -> Indices:
    if not isinstance(X, np.ndarray):  # A sparse matrix holds counts, and no times.
        return np.empty(0, np.intp)
    steps = np.diff(np.asarray(X[rows[:: 1 + len(rows) // SAMPLE_ROWS]], float), axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    is_monotonic = np.maximum(rises, falls) >= MONOTONIC_FRACTION * (rises + falls)
    return np.flatnonzero(is_numeric & is_monotonic & (rises + falls >= BLOCK_COUNT))


def _is_time(column: Vector, is_short_lived: bool) -> bool:
    """Whether a monotonic column is a time, rather than a feature that the file was sorted by."""
    values = column[~np.isnan(column)].astype(float)
    if len(values) < BLOCK_COUNT:
        return False
    steps = np.abs(np.diff(values))
    is_counter = steps.std() < MAX_COUNTER_VARIATION * steps.mean()
    # A column that mostly repeats names groups, which new rows may belong to as well.
    is_event_time = is_short_lived and np.median(steps) > 0
    return bool(is_counter or is_event_time or values.min() > MIN_UNIX_TIME)
