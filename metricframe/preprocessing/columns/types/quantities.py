"""Numbers, booleans and durations."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from metricframe._text import counted, listed
from metricframe.preprocessing.columns.parsing.missing import clean_quantities
from metricframe.preprocessing.columns.parsing.numbers import is_number, parse_numbers
from metricframe.preprocessing.columns.parsing.times import DURATION, parse_durations
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.types.base import (
    ColumnType,
    Inferred,
    is_mostly,
    sample_values,
)

BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
CURRENCY_SYMBOL = r"^\p{Sc}$"
MAX_ORDINAL_LEVELS = 20
"""A column with no more distinct values, such as 1, 2 and "3+", loses little as categories."""
MAX_TYPOS = 2
"""Invalid values in no more rows than this are typos, and not levels of their own."""
MAX_UNITS = 4
"""More distinct suffixes than this are parts of codes or addresses, and not units."""


@dataclass(frozen=True)
class Number(ColumnType):
    """A number, which strings may write with separators, a currency or a unit."""

    kind = "number"
    unit: str | None = None
    decimal: str | None = None

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> tuple[Self, pl.Series] | None:
        column = frame.get_column(name)
        if column.dtype.is_numeric():
            return cls(name), cls(name).parse(frame, name)
        is_plain = column.dtype == pl.String and not column.cast(float, strict=False).has_nulls()
        if not (is_plain or is_mostly(column, _may_be_number)):
            return None
        values, is_invalid, units, decimal = parse_numbers(frame, name)
        unit_count = 0 if units is None else units.drop_nulls().n_unique()
        if unit_count > MAX_UNITS or (unit_count > 1 and _has_levels(column)):
            return None
        if not accept_invalid_values(frame, name, values, is_invalid, "a number"):
            return None
        if units is None:
            return cls(name, None, decimal), _check_finite(frame, name, values)
        counts = units.drop_nulls().alias("unit").value_counts().sort("count", "unit").reverse()
        if unit_count > 1:
            shown = listed([f"{unit!r} ({counted(count, 'row')})" for unit, count in counts.rows()])
            remedy = f"Convert it to one unit, or {frame.get_remedy('categorical', name)}."
            raise frame.make_column_error(name, f"mixes the units {shown}. {remedy}")
        if 2 * units.count() < values.count():  # A rare suffix, as in "5k", changes the value.
            is_suffixed = ~units.str.contains(CURRENCY_SYMBOL).fill_null(True)
            if not accept_invalid_values(frame, name, values, is_suffixed, "a number"):
                return None
        return cls(name, counts["unit"][0], decimal), _check_finite(frame, name, values)

    def describe(self) -> str:
        return "number" if self.unit is None else f"number in {self.unit}"

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        column = frame.get_column(name)
        if column.dtype.is_numeric():  # Without polars expressions, which cost most on wide frames.
            numbers = column.cast(pl.Float64).to_numpy()
            return _check_finite(frame, name, pl.Series("value", numbers, nan_to_null=True))
        values, is_invalid, units, _ = parse_numbers(frame, name, self.decimal)
        if is_invalid.any() and not values.count():
            values, is_invalid = _parse_booleans(frame, name)
        reject_invalid_values(frame, name, is_invalid, "a number")
        if units is not None:
            # Without a unit in training, a currency symbol is only formatting.
            is_known = units == self.unit if self.unit else units.str.contains(CURRENCY_SYMBOL)
            expected = f"a number in {self.unit!r}, as in training" if self.unit else "a number"
            reject_invalid_values(frame, name, ~is_known, expected)
        return _check_finite(frame, name, values.cast(pl.Float64))


@dataclass(frozen=True)
class Boolean(ColumnType):
    """True or false, encoded as 1 or 0."""

    kind = "boolean"

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> Inferred:
        column = frame.get_column(name)
        if column.dtype == pl.Boolean:
            return cls(name), column
        if column.dtype != pl.String or not column.str.contains(r"(?i)^\s*(true|false)\s*$").any():
            return None
        values, is_invalid = _parse_booleans(frame, name)
        return None if is_invalid.any() else (cls(name), values)

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        column = frame.get_column(name)
        if column.dtype == pl.Boolean:
            return column
        if column.dtype.is_numeric():
            return Number(name).parse(frame, name)
        values, is_invalid = _parse_booleans(frame, name)
        reject_invalid_values(frame, name, is_invalid, "a boolean")
        return values


@dataclass(frozen=True)
class Duration(ColumnType):
    """A duration or a time of day, encoded in seconds."""

    kind = "duration"

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> Inferred:
        column = frame.get_column(name)
        if column.dtype in (pl.Time, pl.Duration):
            return cls(name), column.cast(DURATION)
        if column.dtype != pl.String or not sample_values(column).str.contains(r":| day").any():
            return None
        strings = clean_quantities(column)
        values = parse_durations(strings)
        return (cls(name), values) if values.count() == strings.count() else None

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        column = frame.get_column(name)
        if column.dtype in (pl.Time, pl.Duration):
            return column.cast(DURATION)
        strings = clean_quantities(frame.get_strings(name))
        values = parse_durations(strings)
        reject_invalid_values(frame, name, values.is_null() & strings.is_not_null(), "a duration")
        return values

    def prepare(self, values: pl.Series) -> Any:
        return super().prepare(values.dt.total_microseconds()) / 1e6


def accept_invalid_values(
    frame: RawFrame, name: str, values: pl.Series, is_invalid: pl.Series, expected: str
) -> bool:
    """Return whether a training column has the type that `values` were parsed as.

    It has if no value is invalid. It is a string column if invalid values are the majority, are
    varied, or are levels among few. Otherwise they are errors in the data, and this raises.
    """
    invalid_count = int(is_invalid.sum())
    if not invalid_count:
        return True
    column = frame.get_column(name)
    is_varied = column.filter(is_invalid).n_unique() > max(MAX_UNITS, column.n_unique() / 10)
    if invalid_count > values.count() or is_varied:
        return False
    if invalid_count > MAX_TYPOS and _has_levels(column):
        return False
    remedy = f"Correct or clear the value, or {frame.get_remedy('categorical', name)}."
    raise frame.make_value_error(name, is_invalid.arg_true()[0], f"is not {expected}. {remedy}")


def reject_invalid_values(frame: RawFrame, name: str, is_invalid: pl.Series, expected: str) -> None:
    """Raise for the first value of a new frame that does not have the training type."""
    for index in is_invalid.arg_true()[:1]:
        raise frame.make_value_error(name, index, f"is not {expected}. Correct or clear the value.")


def _may_be_number(strings: pl.Series) -> pl.Series:
    is_plain = strings.cast(pl.Float64, strict=False).is_not_null()
    return is_plain if is_plain.all() else is_plain | is_number(strings)


def _has_levels(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() <= MAX_ORDINAL_LEVELS


def _parse_booleans(frame: RawFrame, name: str) -> tuple[pl.Series, pl.Series]:
    strings = clean_quantities(frame.get_strings(name)).str.to_lowercase()
    values = strings.replace_strict(BOOLEANS, default=None, return_dtype=pl.Boolean)
    return values, values.is_null() & strings.is_not_null()


def _check_finite(frame: RawFrame, name: str, values: pl.Series) -> pl.Series:
    for index in np.flatnonzero(np.isinf(values.to_numpy()))[:1]:
        raise frame.make_value_error(name, index, "is infinite. Correct or clear the value.")
    return values
