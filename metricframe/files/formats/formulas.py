"""Detection of a workbook's uncomputed formulas, which are stored as 0."""

import polars as pl

from metricframe._text import listed
from metricframe.files.tables import Table
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.raw import MIN_SAMPLE_SIZE

MAX_PROBABILITY = 1e-6
"""An all-zero column is rejected if its probability under training is below this."""
ADVICE = "Formulas that were never computed read as 0: open the workbook and save it again."


def compute_zero_fractions(table: Table, frame: pl.DataFrame) -> dict[str, float]:
    """Return the fraction of zeros in each numeric training column, for `check_computed`."""
    fractions = {c.name: int((c == 0).sum()) / c.count() for c in frame if c.dtype == pl.Float64}
    if table.numbers is not None and (zero := [repr(n) for n in fractions if fractions[n] == 1]):
        table.notices.append(f"Every value is 0 in {listed(zero)}. {ADVICE}")
    return fractions


def check_computed(table: Table, frame: pl.DataFrame, fractions: dict[str, float]) -> None:
    """Reject a workbook in which a column that varied in training is 0 in many rows."""
    if table.numbers is None:
        return
    zero = [
        repr(name)
        for name, fraction in fractions.items()
        if (count := frame[name].count()) >= MIN_SAMPLE_SIZE
        and fraction**count < MAX_PROBABILITY
        and (frame[name] == 0).all()
    ]
    if zero:
        raise DataError(
            f"{table.source}: every value is 0 in {listed(zero, 20)}, unlike in training. "
            f"{ADVICE} If the zeros are real, save it as CSV."
        )
