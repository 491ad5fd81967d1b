"""Writing tables, without letting a spreadsheet evaluate strings as formulas."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from metricframe.files.atomic import PathLike, writing
from metricframe.kernel import DataError, unknown

FORMULA = r"^\s*[=@]|^\s*[-+].|^[\t\r]"
NUMBER = r"^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$"
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384
CELL_CHARACTERS = 32_767
"""Excel's own limits. The header takes one more row."""
MAX_EXACT_INTEGER = 10**15
"""A spreadsheet keeps 15 digits, so integers from this value up are written as strings."""


def write_table(path: PathLike | None, columns: Mapping[str, Any], as_json: bool = False) -> None:
    """Write named columns in the format of the suffix, or to standard output."""
    frame = pl.DataFrame(dict(columns), strict=False)
    if path is None:
        sys.stdout.flush()
        (_write_json if as_json else _write_delimited)(frame, sys.stdout.buffer)
        return
    write = get_writer(path)
    with writing(path) as file:
        write(frame, file)


def get_writer(path: PathLike) -> Callable[[pl.DataFrame, BinaryIO], Any]:
    """Return the function that writes a file with this suffix."""
    suffix = Path(path).suffix.lower() or ".csv"
    if suffix not in WRITERS:
        raise unknown("output format", suffix, WRITERS)
    return WRITERS[suffix]


def _write_delimited(
    frame: pl.DataFrame, file: BinaryIO, separator: str = ",", bom: bool = False
) -> None:
    """Write CSV or TSV. A leading apostrophe makes a spreadsheet read a value as a string."""
    header = pl.DataFrame([frame.columns], orient="row")
    # Excel reads a file as UTF-8 only if it has a byte-order mark.
    is_non_ascii = pl.any_horizontal(False, pl.col(pl.String).str.contains(r"[^\x00-\x7f]").any())
    if bom and any(part.select(is_non_ascii).item() for part in (header, frame)):
        file.write("\ufeff".encode())
    text = pl.col(pl.String)
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    escaped = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    # Through Python's own write, so that a full disk or a closed pipe keeps its usual error.
    for part in (header, *frame.iter_slices(max(1, 1_000_000 // frame.width))):
        lines = part.with_columns(escaped).write_csv(include_header=False, separator=separator)
        file.write(lines.encode())


def _write_workbook(frame: pl.DataFrame, file: BinaryIO) -> None:
    import xlsxwriter

    if frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
        size = f"{frame.height:,} rows by {frame.width:,} columns"
        raise DataError(f"{size} do not fit in a sheet. Write .csv or .parquet.")
    for column in frame:
        if column.dtype == pl.String and (column.str.len_chars() > CELL_CHARACTERS).any():
            raise DataError(
                f"Column {column.name!r} has text of over {CELL_CHARACTERS:,} characters, which "
                "does not fit in a cell. Write .csv or .parquet."
            )
        if column.dtype.is_integer() and (column.abs() >= MAX_EXACT_INTEGER).any():
            frame = frame.with_columns(column.cast(pl.String))
    buffer = BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for number, row in enumerate(frame.iter_rows(), start=1):
            sheet.write_row(number, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    file.write(buffer.getbuffer())


def _write_json(frame: pl.DataFrame, file: BinaryIO) -> None:
    file.write(f"{frame.write_json()}\n".encode())


def _write_parquet(frame: pl.DataFrame, file: BinaryIO) -> None:
    frame.write_parquet(buffer := BytesIO())
    file.write(buffer.getbuffer())


WRITERS: dict[str, Callable[[pl.DataFrame, BinaryIO], Any]] = {
    ".csv": partial(_write_delimited, bom=True),
    ".txt": partial(_write_delimited, bom=True),
    ".tsv": partial(_write_delimited, bom=True, separator="\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
