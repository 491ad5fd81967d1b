"""Delimited text: CSV, TSV and similar formats."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metricframe._text import listed
from metricframe.files.formats.grid import BYTES_PER_VALUE, SAMPLE_ROWS, build_table
from metricframe.files.inputs import check_fits, read_text
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError, Indices

SEPARATORS = "\t;|,"
"""A tie goes to the earlier one, because commas also occur inside numbers and names."""
SAMPLE_CHARACTERS = 1 << 20
"""Enough for the header and a few rows of 20,000 columns."""


def read_delimited(path: Path, reading: Reading) -> Table:
    """Read the table in a text file."""
    text, notices = read_text(path, reading.encoding)
    sample = text[:SAMPLE_CHARACTERS]
    suffix_separator = "\t" if path.suffix.lower() in (".tsv", ".tab") else None
    separator = reading.separator or suffix_separator or _detect_separator(sample)
    check_fits(path, BYTES_PER_VALUE * text.count(separator))
    is_quoted = separator != " " and _has_regular_quoting(text, separator)
    try:
        if is_quoted or separator == "\t":
            grid, field_counts = _parse_with_polars(text, separator, is_quoted)
        else:
            grid, field_counts = _parse_with_csv(path, text, separator)
    except csv.Error as error:
        raise DataError(f'{path} has a stray or unclosed quotation mark ("): {error}.') from error
    table = build_table(path, grid, replace(reading, separator=separator), notices)
    _check_field_counts(table, grid, field_counts)
    return table


def _detect_separator(sample: str) -> str:
    """Return the delimiter that gives the most rows one field count; else a space; else a comma."""
    best = max(SEPARATORS, key=lambda separator: _count_regular_rows(sample, separator))
    return next((each for each in (best, " ") if _count_regular_rows(sample, each)), ",")


def _count_regular_rows(sample: str, separator: str) -> int:
    """Count the rows with the modal field count, or return 0 if most rows have one field."""
    field_counts = [count for count in _count_sample_fields(sample, separator) if count]
    frequencies = Counter(count for count in field_counts if count > 1)
    is_delimited = frequencies.total() >= len(field_counts) / 2
    return max(frequencies.values(), default=0) if is_delimited else 0


def _count_sample_fields(sample: str, separator: str, is_quoted: bool = True) -> list[int]:
    """Count the fields of each of the first rows."""
    quoting = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    rows = islice(_iterate_rows(sample, separator, quoting=quoting), SAMPLE_ROWS)
    return [len(row) for row in rows] or [0]


def _iterate_rows(text: str, separator: str, **dialect: Any) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    return csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True, **dialect)


def _has_regular_quoting(text: str, separator: str) -> bool:
    """Whether every quotation mark encloses a whole field, or is doubled inside such a field.

    If not, a TSV file has no quoting, as its standard says. There a quoted field may hold no tab,
    so that two stray marks never merge the rows between them.
    """
    delimiters = rf"\x{{{ord(separator):x}}}\n"
    quoted_character = r'[^"\t]' if separator == "\t" else '[^"]'
    field = f'(?:"(?:{quoted_character}|"")*"|[^"{delimiters}]*)'
    pattern = rf"\A(?:{field}[{delimiters}])*{field}\z"
    return '"' not in text or pl.Series([text]).str.contains(pattern).item()


def _parse_with_polars(text: str, separator: str, is_quoted: bool) -> tuple[pl.DataFrame, Indices]:
    """Return the grid and each row's field count. It is fast, but needs regular quoting."""
    unquoted = re.sub('"[^"]*"', "", text) if is_quoted else text
    field_counts = np.array([line.count(separator) + 1 for line in unquoted.split("\n")])
    # A first line sets the width, with spare columns so that an overlong row is detected.
    width = max(_count_sample_fields(text[:SAMPLE_CHARACTERS], separator, is_quoted))
    grid = pl.read_csv(
        f"{separator * (width + 1)}\n{text}".encode(),
        has_header=False,
        separator=separator,
        quote_char='"' if is_quoted else None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    return grid[1:], field_counts


def _parse_with_csv(path: Path, text: str, separator: str) -> tuple[pl.DataFrame, Indices]:
    """Return the grid and each row's field count."""
    rows = list(_iterate_rows(text, separator, strict=True))
    if separator == " ":
        _check_equal_lengths(path, rows)
    columns = (pl.Series(values, dtype=pl.String) for values in zip_longest(*rows))
    grid = pl.DataFrame([column.replace("", None) for column in columns])
    return grid, np.array([len(row) for row in rows])


def _check_equal_lengths(path: Path, rows: list[list[str]]) -> None:
    """Spaces cannot mark an empty field, so the values of a shorter row would shift."""
    lengths = [len(row) - (row[-1:] == [""]) for row in rows]
    expected = next(filter(None, lengths), 0)
    for number, length in enumerate(lengths, start=1):
        if length not in (0, expected):
            raise DataError(
                f"{path}, row {number}: {length} space-separated fields, and the first row has "
                f"{expected}. Give --separator, or for libsvm's format the suffix .libsvm."
            )


def _check_field_counts(table: Table, grid: pl.DataFrame, field_counts: Indices) -> None:
    """Reject rows with too few fields, in which any value may be the omitted one."""
    counts = field_counts[table.rows - 1]
    # Single fields after the last delimited row are footnotes.
    counts = counts[: np.flatnonzero(counts > 1).max(initial=-1) + 1]
    if not len(indices := np.flatnonzero(counts < table.data.width)):
        return
    newlines = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series()
    preceding_newlines = (newlines.cum_sum() - newlines).to_numpy()
    problems = [
        f"line {row + preceding_newlines[row - 1]} has {count}"
        for row, count in zip(table.rows[indices], counts[indices], strict=True)
    ]
    raise DataError(
        f"{table.source} has {table.data.width} columns, but some lines have fewer fields: "
        f"{listed(problems)}. Add a delimiter for each missing value, or remove the line."
    )
