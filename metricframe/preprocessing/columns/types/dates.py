"""Dates and timestamps."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from metricframe.preprocessing.columns.parsing.missing import clean_quantities
from metricframe.preprocessing.columns.parsing.times import DATETIME, is_date, parse_dates
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.types.base import ColumnType, Inferred, Output, is_mostly
from metricframe.preprocessing.columns.types.quantities import (
    accept_invalid_values,
    reject_invalid_values,
)
from metricframe.preprocessing.serialization import State

MICROSECONDS_PER_DAY = 86_400e6
PERIOD_DAYS = {"hour": 1.0, "weekday": 7.0, "season": 365.2425}
MIN_PERIODS = 1.5
"""Over a shorter span, a cycle would only repeat the trend."""
MIN_DISTINCT_DATES = 20
"""With fewer, the trend already tells all dates apart."""
BASIC_DATE_RANGE = 19000101, 20991231
"""Integers in this range may be ISO 8601 dates in the basic format."""


@dataclass(frozen=True)
class Date(ColumnType):
    """A timestamp, encoded as days since 1970 in UTC, and as its phase in each of `cycles`."""

    kind = "date"
    cycles: tuple[str, ...] = ()
    day_first: bool | None = None
    center_year: int | None = None

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> Inferred:
        column, day_first = frame.get_column(name), None
        if column.dtype in (pl.Date, pl.Datetime):
            values = _convert_to_utc(column)
            center_year: int | None = int(values.dt.year().median())  # type: ignore[arg-type]
        else:
            is_basic = _is_basic_format(column)
            if not (is_basic or is_mostly(column, is_date)):
                return None
            strings = _get_strings(frame, name)
            values, day_first, center_year = parse_dates(frame, name, strings)
            is_invalid = values.is_null() & strings.is_not_null()
            if is_invalid.any() and strings.str.contains(r"^\d+$").all():
                return None
            if not accept_invalid_values(frame, name, values, is_invalid, "a date"):
                return None
        return cls(name, _list_cycles(values), day_first, center_year), values

    @property
    def outputs(self) -> list[Output]:
        outputs = [Output("", "date")]
        for cycle in self.cycles:
            names = [f"{cycle} sin", f"{cycle} cos"] if cycle == "season" else [cycle]
            outputs += [Output(f" ({name})") for name in names]
        return outputs

    def describe(self) -> str:
        return f"date ({', '.join(['trend', *self.cycles])})"

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        column = frame.get_column(name)
        if column.dtype in (pl.Date, pl.Datetime):
            return _convert_to_utc(column)
        strings = _get_strings(frame, name)
        values = parse_dates(frame, name, strings, self.day_first, self.center_year).values
        reject_invalid_values(frame, name, values.is_null() & strings.is_not_null(), "a date")
        return values

    def prepare(self, values: pl.Series) -> Any:
        microseconds = values.dt.epoch("us").cast(pl.Float64).to_numpy()
        days = microseconds / MICROSECONDS_PER_DAY
        angle = 2 * np.pi * days / PERIOD_DAYS["season"]
        phases = {
            "hour": [microseconds % MICROSECONDS_PER_DAY / 3600e6],
            "weekday": [(np.floor(days) + 3) % 7],  # 1970 began on a Thursday; Monday is 0.
            "season": [np.sin(angle), np.cos(angle)],
        }
        return np.column_stack([days, *(part for cycle in self.cycles for part in phases[cycle])])

    def hash_values(self, prepared: Any) -> Any:
        return super().hash_values(prepared[:, :1])

    @classmethod
    def from_dict(cls, state: State) -> Self:
        cycles = tuple(state.get("cycles", ()))
        if not set(cycles) <= set(PERIOD_DAYS):
            raise ValueError(f"column {state['name']!r} has an unknown cycle")
        return cls(**{**state, "cycles": cycles})


def _convert_to_utc(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return column.cast(DATETIME)


def _is_basic_format(column: pl.Series) -> bool:
    return column.dtype.is_integer() and column.cast(float).is_between(*BASIC_DATE_RANGE).all()


def _get_strings(frame: RawFrame, name: str) -> pl.Series:
    return clean_quantities(frame.get_strings(name)).str.replace(r"^(\d{8})\.0$", "${1}")


def _list_cycles(values: pl.Series) -> tuple[str, ...]:
    """Return the cycles that the training dates cover repeatedly, and whose phase varies."""
    values = values.drop_nulls()
    if values.n_unique() < MIN_DISTINCT_DATES:
        return ()
    span = np.ptp(values.dt.epoch("us").to_numpy()) / MICROSECONDS_PER_DAY
    # Local midnight is two different UTC hours under daylight saving time.
    # The first days of months or years fall on every weekday, which means nothing.
    varies = {
        "hour": values.dt.hour().n_unique() > 2,
        "weekday": values.dt.weekday().n_unique() > 1 and values.dt.day().n_unique() > 4,
        "season": values.dt.month().n_unique() > 1,
    }
    periods = PERIOD_DAYS.items()
    return tuple(cycle for cycle, days in periods if varies[cycle] and span >= MIN_PERIODS * days)
