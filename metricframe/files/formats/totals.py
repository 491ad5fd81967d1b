"""Detection of a last row that sums the rows above it."""

import numpy as np

from metricframe.files.tables import Table
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.parsing.numbers import parse_numbers
from metricframe.preprocessing.columns.raw import MIN_SAMPLE_SIZE

MAX_COLUMNS = 8
"""Enough to rule out coincidence, and few enough to cost nothing on a wide table."""
RELATIVE_TOLERANCE = 0.005
"""A sum may differ by this fraction from that of the rounded values that a file shows."""


def drop_total_row(table: Table) -> Table:
    """Drop a last row of column sums, which would be fitted as an outlier."""
    if table.matrix is not None or len(table.rows) < MIN_SAMPLE_SIZE or not _has_total_row(table):
        return table
    table.notices.append(f"Left out row {table.rows[-1]}, which holds the sums of the others.")
    return table.filter_rows(table.rows != table.rows[-1])


def _has_total_row(table: Table) -> bool:
    last = table.data.drop(table.index, strict=False).row(-1, named=True)
    with_digits = [
        name
        for name, value in last.items()
        if not isinstance(value, list) and any(map(str.isdigit, str(value)))
    ]
    try:
        numbers = [parse_numbers(table, name).values for name in with_digits[:MAX_COLUMNS]]
    except DataError:  # It is reported later, if that column is used.
        return False
    columns = [(c.head(-1).drop_nulls().to_numpy(), c[-1]) for c in numbers if c[-1] is not None]
    are_sums = all(np.isclose(value, above.sum(), RELATIVE_TOLERANCE) for above, value in columns)
    # A sum that is no larger than its terms, such as 0, is likely to be an ordinary value.
    return are_sums and any(len(a) > 2 and abs(value) > 2 * abs(a).max() for a, value in columns)
