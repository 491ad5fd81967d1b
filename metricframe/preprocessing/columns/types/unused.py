"""Columns that are excluded from the fit: empty ones and identifiers."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from metricframe.preprocessing.columns.raw import MIN_SAMPLE_SIZE, RawFrame
from metricframe.preprocessing.columns.types.base import (
    ColumnType,
    is_mostly_distinct,
    sample_values,
)

ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z](Id|ID)$|^(?i:id[\W_])")
INDEX_NAME = re.compile(r"(?i)(^|[\W_])index$")
"""Such a column may be a measurement, as `uv_index` is, so it is an id only if it is unique."""
MIN_ROWS_PER_KEY = 10
"""A column named like an id, with this many rows per value, is a foreign key: a category."""
CODE = r"^[!-~]{1,64}$"
"""One token of printable ASCII, such as "C-1001" or a UUID."""


@dataclass(frozen=True)
class Unused(ColumnType):
    """A column that is NaN in the matrix, and that a new frame need not have."""

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        return pl.repeat(None, len(frame.rows), dtype=pl.Float64, eager=True)


@dataclass(frozen=True)
class Empty(Unused):
    """A column with no value."""

    kind = "empty"

    def describe(self) -> str:
        return "left out (empty)"


@dataclass(frozen=True)
class Identifier(Unused):
    """A column that names the rows. In a table sorted by class it would leak the label."""

    kind = "id"

    def describe(self) -> str:
        return "left out (identifier)"


def is_named_identifier(frame: RawFrame, name: str) -> bool:
    """Whether a column is a row counter, or is named like an id and has few rows per value."""
    column = frame.get_column(name)
    if column.count() < MIN_SAMPLE_SIZE or not _may_hold_ids(column):
        return False
    if ID_NAME.search(name):
        values = column.drop_nulls()
        is_fractional = values.cast(pl.String).str.contains(r"^-?\d*[.,]\d*[1-9]").any()
        distinct_count = values.n_unique()
        is_sparse = distinct_count > max(len(values) / MIN_ROWS_PER_KEY, MIN_SAMPLE_SIZE / 2)
        return is_sparse and not is_fractional
    head = column.drop_nulls().head(MIN_SAMPLE_SIZE).cast(pl.String).to_list()
    head = [text.strip().removesuffix(".0") for text in head]
    counters = (list(map(str, range(start, start + MIN_SAMPLE_SIZE))) for start in (0, 1))
    if not (head in counters or INDEX_NAME.search(name)):
        return False
    integers = _parse_integers(column).drop_nulls()
    return integers.n_unique() == column.count()


def holds_integer_codes(frame: RawFrame, name: str) -> bool:
    """Whether a column's integers have no order: they are zero-padded, or named like an id."""
    column = frame.get_column(name)
    if not _may_hold_ids(column):
        return False
    if not ID_NAME.search(name):
        is_padded = column.dtype == pl.String and column.str.contains(r"^0\d+$").any()
        if not is_padded or column.drop_nulls().str.len_bytes().n_unique() > 1:
            return False
    return _parse_integers(column).count() == column.count()


def holds_unique_codes(column: pl.Series) -> bool:
    """Whether strings are mostly distinct codes, or differ only in their digits ("wine 12")."""
    if not _may_hold_ids(column) or not is_mostly_distinct(column):
        return False
    sample = sample_values(column).cast(pl.String).str.strip_chars()
    is_code = sample.str.contains(CODE) & sample.str.contains(r"\d")
    templates = sample.filter(sample.str.contains(r"\d")).str.replace_all(r"\d+", "0")
    template_count = np.max(templates.unique_counts().to_numpy(), initial=0)
    return bool(max(is_code.sum(), template_count) >= 0.9 * len(sample))


def _may_hold_ids(column: pl.Series) -> bool:
    return column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _parse_integers(column: pl.Series) -> pl.Series:
    """Parse to Int128, since long ids would be equal as floats."""
    digits = column.cast(pl.String).str.strip_chars().str.strip_suffix(".0")
    return digits.cast(pl.Int128, strict=False)
