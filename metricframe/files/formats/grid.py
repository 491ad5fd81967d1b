"""Conversion of a grid of strings, with one row per row of the file, to a table with a header."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from metricframe.files.tables import (
    INDEX,
    UNNAMED,
    Reading,
    Table,
    is_number,
    normalize_column_names,
)
from metricframe.kernel import DataError, Indices, Mask
from metricframe.preprocessing.columns.parsing.missing import MISSING_QUANTITY

SAMPLE_ROWS = 100
"""The rows from which the layout is inferred: far more than any title takes."""
BYTES_PER_VALUE = 40
"""Peak memory per value: 16 as a string, and 8 each as a number, in the matrix and in its frame."""
FORMATTED_NUMBER = r"^[\W\d]*\d[\W\d]*([eE][-+]?\d+)?$"
"""Digits with any punctuation and symbols, as in `$1,200.50`."""
MIN_NUMERIC_FRACTION = 0.9
"""A numeric column may have this fraction of numbers, because more header rows may follow."""


def build_table(
    path: Path,
    grid: pl.DataFrame,
    reading: Reading,
    notices: list[str],
    numbers: pl.DataFrame | None = None,
) -> Table:
    """Find the header, and drop the rows above it and all empty rows and columns."""
    is_filled = grid.select(pl.all().str.contains(r"\S").fill_null(False)).to_numpy()
    if not is_filled.any():
        raise DataError(f"{path} is empty.")
    rows, columns = np.flatnonzero(is_filled.any(axis=1)), np.flatnonzero(is_filled.any(axis=0))
    if reading.header is False:
        raw_names = {int(column): str(column + 1) for column in columns}
    else:
        # The first column is ignored: a title fills it, and row labels leave its name blank.
        counts = is_filled[rows[:SAMPLE_ROWS]][:, columns[1:]].sum(axis=1)
        title_row_count = int(np.argmax(counts > counts.max() / 2))
        header, rows = int(rows[title_row_count]), rows[title_row_count + 1 :]
        if title_row_count:
            notices.append(
                f"Took row {header + 1} of {path} as the header, and skipped those above."
            )
        if reading.header is None:
            _check_header(path, grid, header, rows)
        raw_names = _read_header(path, grid, is_filled, header, rows)
    names = dict(
        zip(raw_names, normalize_column_names(str(path), list(raw_names.values())), strict=True)
    )
    return Table(
        str(path),
        _select_region(grid, rows, names),
        rows + 1,
        numbers=None if numbers is None else _select_region(numbers, rows, names),
        index=(INDEX,) if INDEX in names.values() else (),
        reading=reading,
        notices=notices,
    )


def _check_header(path: Path, grid: pl.DataFrame, header: int, rows: Indices) -> None:
    """Raise `DataError` unless the table has exactly one header row."""
    if _is_data_row(grid, header):
        raise DataError(
            f"{path} has no header: row {header + 1} looks like the rows below it. Give "
            "--no-header to call the columns 1, 2 and so on, or --header if it is one."
        )
    if len(rows) > 1 and _has_second_header(grid.row(header), grid[rows[:SAMPLE_ROWS]]):
        raise DataError(
            f"{path} has two header rows, {header + 1} and {rows[0] + 1}: the second holds text "
            "above columns of numbers. Merge them into one row of names, or remove one."
        )


def _is_data_row(grid: pl.DataFrame, row: int) -> bool:
    """Whether each value of a row is a number, or a string that recurs in its column."""
    values = {name: value for name, value in grid.row(row, named=True).items() if value}
    if list(values.values()) == [str(number) for number in range(len(values))]:
        return False  # pandas' default column names.
    strings = {name: value for name, value in values.items() if not is_number(value)}
    if any((grid[name] == string).sum() == 1 for name, string in strings.items()):
        return False
    # Concatenated files repeat their header, but then its strings only occur together.
    is_equal = pl.all_horizontal(pl.col(name) == value for name, value in values.items())
    duplicate_count = grid.select(is_equal).to_series().sum()
    return not strings or any(
        (grid[name] == string).sum() > duplicate_count for name, string in strings.items()
    )


def _has_second_header(names: tuple[str | None, ...], sample: pl.DataFrame) -> bool:
    """Whether the first row has no number, and unique strings above several numeric columns."""
    if any(re.match(FORMATTED_NUMBER, value) for value in sample.row(0) if value):
        return False
    upper_names, has_text = [], []
    for name, column in zip(names, sample, strict=True):
        values = column.str.strip_chars()
        is_present = ~values.str.contains(MISSING_QUANTITY).fill_null(True)
        body = values[1:].filter(is_present[1:])
        if body.str.contains(FORMATTED_NUMBER).sum() > MIN_NUMERIC_FRACTION * len(body):
            if is_present[0] and values[0] not in body:
                upper_names.append(name)
        elif len(body):
            has_text.append(is_present[0])
    # Units under a complete header, with no label, are later left out as an unlabeled row.
    is_complete = all(upper_names) and len(set(upper_names)) == len(upper_names)
    is_unlabeled = bool(has_text) and not any(has_text)
    return len(upper_names) > 1 and not (is_complete and is_unlabeled)


def _read_header(
    path: Path, grid: pl.DataFrame, is_filled: Mask, header: int, rows: Indices
) -> dict[int, str]:
    """Return the name of each used column. Only the first, which labels the rows, may lack one."""
    names: dict[int, str] = {}
    for column, value in enumerate(grid.row(header)):
        name = (value or "").strip()
        if name not in UNNAMED:
            names[column] = name
        elif len(used_rows := rows[is_filled[rows, column]]):
            if names:
                raise DataError(
                    f"{path}, row {used_rows[0] + 1}: {grid[int(used_rows[0]), column]!r} is in "
                    f"column {column + 1}, which has no name in the header (row {header + 1}). "
                    "Name the column, or remove the value."
                )
            names[column] = INDEX
    return names


def _select_region(grid: pl.DataFrame, rows: Indices, names: dict[int, str]) -> pl.DataFrame:
    frame = pl.DataFrame([grid.to_series(column).alias(name) for column, name in names.items()])
    is_contiguous = len(rows) and rows[-1] - rows[0] + 1 == len(rows)  # A slice needs no copy.
    return frame.slice(int(rows[0]), len(rows)) if is_contiguous else frame[rows]
