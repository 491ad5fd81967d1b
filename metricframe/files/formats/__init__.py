"""The formats of tables, one module each. A file's suffix selects the reader."""

from collections.abc import Callable
from pathlib import Path

from metricframe.files.atomic import PathLike
from metricframe.files.formats.arff import read_arff
from metricframe.files.formats.delimited import read_delimited
from metricframe.files.formats.matrices import read_libsvm, read_numpy
from metricframe.files.formats.parquet import read_parquet
from metricframe.files.formats.totals import drop_total_row
from metricframe.files.formats.workbook import read_workbook
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError

LIBSVM = (".libsvm", ".svm", ".svmlight")
READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".npy", ".npz"], read_numpy),
    **dict.fromkeys(LIBSVM, read_libsvm),
    ".arff": read_arff,
}


def read_table(path: PathLike, reading: Reading | None = None) -> Table:
    """Read a file in the format of its suffix, or as delimited text if the suffix is unknown."""
    read = READERS.get(Path(path).suffix.lower(), read_delimited)
    table = read(Path(path), reading or Reading())
    if not len(table.rows):
        raise DataError(f"{path} has no rows of data.")
    return drop_total_row(table)
