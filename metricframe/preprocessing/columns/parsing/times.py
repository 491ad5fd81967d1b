"""Dates and durations, as programs and people write them."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from metricframe.preprocessing.columns.raw import RawFrame

DATETIME, DURATION = pl.Datetime("us"), pl.Duration("us")

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH, YEAR = rf"(?<month>{'|'.join(MONTHS)})[a-z]*\.?", r"(?:19|20)\d\d"
DAY = r"(?<day>\d\d?)(?:st|nd|rd|th|\.)?"
DATE_FORMATS = (
    r"(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)",
    rf"(?<year>{YEAR})(?<month>[01]\d)(?<day>[0-3]\d)",
    rf"(?<year>{YEAR})[-/](?<month>[01]\d)",
    r"(?<first>\d\d?)/(?<second>\d\d?)/(?<year>\d\d|\d{4})",
    rf"(?<first>\d\d?)(?:-|(?<dot>\.))(?<second>\d\d?)[-.](?<year>{YEAR})",
    r"(?<first>\d\d)(?:-|(?<dot>\.))(?<second>\d\d)[-.](?<year>\d\d)",
    rf"{DAY}[- ]{MONTH}(?:-|,? )(?<year>\d\d|\d{{4}})",
    rf"{MONTH}[- ](?:{DAY},? )?(?<year>\d{{4}})",
)
"""`first` and `second` are the day and the month, in an order that the column must show."""
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
TIME = (
    r"(?:(?:T|,? +)(?<hour>\d\d?):?(?<minute>\d\d)(?::?(?<seconds>\d\d(?:[.,]\d+)?))?"
    r" ?(?<meridiem>[ap]m)? ?(?<zone>[a-z]{1,5})? ?"
    r"(?:(?<sign>[-+])(?<offset_hours>\d\d?):?(?<offset_minutes>\d\d)?(?: \([a-z ]+\))?)?)?"
)
DATE_PATTERNS = tuple(f"(?i)^{WEEKDAY}{date_format}{TIME}$" for date_format in DATE_FORMATS)
DURATION_PATTERN = r"^(?:(-?\d+) days?,? ?\+?)?(?:(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$"
"""Days, hours, minutes and seconds, as pandas, Python and spreadsheets write them."""
ZONE_OFFSET_HOURS = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"Z": 0, "UT": 0, "UTC": 0, "GMT": 0},
}
"""The abbreviations of RFC 5322, and the European ones."""
MAX_YEARS_AHEAD = 10
"""Two-digit years are placed so that the latest is at most this far in the future."""


class ParsedDates(NamedTuple):
    """The result of `parse_dates`, and the conventions that it applied."""

    values: pl.Series
    day_first: bool | None
    center_year: int | None


def is_date(strings: pl.Series) -> pl.Series:
    """Whether each string has the shape of a date."""
    anonymous = pl.Series(DATE_PATTERNS).str.replace_all(r"\?<\w+>", "?:")
    return strings.str.contains("|".join(anonymous))


def parse_dates(
    frame: RawFrame,
    name: str,
    strings: pl.Series,
    day_first: bool | None = None,
    center_year: int | None = None,
) -> ParsedDates:
    """Parse to UTC, with null for invalid dates.

    Args:
        frame: The frame that holds the column.
        name: The column's name.
        strings: Its cleaned values.
        day_first: The order of day and month, if neither the options nor the values show it.
        center_year: A two-digit year becomes the year nearest to this one. `None` infers it.
    """
    parts = _extract_parts(strings)
    day_first = _infer_day_first(frame, name, parts, day_first)
    day, month = ("first", "second") if day_first else ("second", "first")
    month_numbers = {text: str(number) for number, text in enumerate(MONTHS, start=1)}
    months = pl.coalesce("month", month).str.to_lowercase().replace(month_numbers)
    years = parts["year"].cast(int)
    center_year = center_year or _infer_center_year(years)
    first_year = (center_year or 0) - 50
    year = pl.when(years < 100).then(first_year + (years - first_year) % 100).otherwise(years)
    dates = pl.format("{}-{}-{}", year, months, pl.coalesce("day", day, pl.lit("1")))

    hour, minute, offset_hours, offset_minutes = (
        pl.col(part).cast(int).fill_null(0)
        for part in ("hour", "minute", "offset_hours", "offset_minutes")
    )
    is_pm = pl.col("meridiem").str.to_lowercase() == "pm"
    hour = pl.when(is_pm.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * is_pm)
    sign = pl.col("sign").replace_strict({"+": 1, "-": -1}, return_dtype=pl.Int64)
    zone_hours = pl.col("zone").str.to_uppercase().replace_strict(ZONE_OFFSET_HOURS, default=None)
    offset = pl.coalesce(sign * (60 * offset_hours + offset_minutes), 60 * zone_hours)
    unknown_zones = parts.select(pl.col("zone").is_not_null() & offset.is_null()).to_series()
    for index in unknown_zones.arg_true()[:1]:
        problem = f"has the ambiguous time zone {parts['zone'][index]}."
        raise frame.make_value_error(name, index, f"{problem} Write a UTC offset, such as +05:30.")
    seconds = pl.col("seconds").str.replace(",", ".").cast(float).fill_null(0)
    elapsed = 60e6 * (60 * hour + minute - offset.fill_null(0)) + 1e6 * seconds
    midnight = dates.str.to_date("%Y-%m-%d", strict=False).cast(DATETIME)
    moment = midnight + elapsed.round().cast(pl.Int64).cast(DURATION)
    values = parts.select(value=pl.when(hour <= 24, minute < 60, seconds < 61).then(moment))
    return ParsedDates(values.to_series(), day_first, center_year)


def parse_durations(strings: pl.Series) -> pl.Series:
    """Parse durations and times of day, with null for any other string."""
    parts = strings.str.extract_groups(DURATION_PATTERN).struct.unnest().cast(pl.Float64)
    units = zip(parts.columns, (86_400e6, 3_600e6, 60e6, 1e6), strict=True)
    total = pl.sum_horizontal(pl.col(part) * microseconds for part, microseconds in units)
    matched = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(total.round().cast(pl.Int64))
    return parts.select(value=matched.cast(DURATION)).to_series()


def _extract_parts(strings: pl.Series) -> pl.DataFrame:
    """Return a column for each named group, from the first pattern that each string matches."""
    remaining = strings.to_frame("value").with_row_index("index")
    # Only ASCII digits can be cast to integers.
    remaining = remaining.with_columns(pl.col("value").str.replace_all(r"[^\x00-\x7f]", "?"))
    matches = []
    for pattern in DATE_PATTERNS:
        parts = remaining.select("index", pl.col("value").str.extract_groups(pattern))
        is_match = parts["value"].struct.field("year").is_not_null()
        matches.append(parts.filter(is_match).unnest("value"))
        remaining = remaining.filter(~is_match)
        if not remaining["value"].count():
            break
    rare_parts = pl.DataFrame(schema=dict.fromkeys(["first", "second", "dot"], pl.String))
    return pl.concat([*matches, remaining, rare_parts], how="diagonal").sort("index")


def _infer_day_first(
    frame: RawFrame, name: str, parts: pl.DataFrame, default: bool | None
) -> bool | None:
    """A number above 12 shows which field is the day, and dots imply that it is the first."""
    if frame.reading.day_first is not None:
        return frame.reading.day_first
    first, second = parts["first"].cast(int), parts["second"].cast(int)
    is_first, is_second = (first > 12).any() or parts["dot"].count() > 0, (second > 12).any()
    if is_first != is_second:
        return is_first
    for index in (first != second).arg_true()[: int(is_first or default is None)]:
        problem = f"could start with the day or the month. {frame.get_remedy('dates', name)}"
        raise frame.make_value_error(name, index, problem)
    return default


def _infer_center_year(years: pl.Series) -> int | None:
    """Return the middle of the four-digit years, or else of the shortest span of the others."""
    distinct = years.drop_nulls().unique().sort().to_numpy()
    if not len(distinct):
        return None
    if len(full := distinct[distinct >= 100]):
        return int(np.median(full))
    gaps = np.diff(distinct, append=distinct[0] + 100)
    latest_allowed = date.today().year + MAX_YEARS_AHEAD
    last = latest_allowed - (latest_allowed - distinct[gaps.argmax()]) % 100
    return int(last - (100 - gaps.max()) // 2)
