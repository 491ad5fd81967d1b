"""Numbers as people write them: 1234.5, 1.234,5, $1,234.50, 12%, 74 bhp."""

from typing import NamedTuple

import numpy as np
import polars as pl

from metricframe.preprocessing.columns.parsing.missing import clean_quantities
from metricframe.preprocessing.columns.raw import RawFrame

SAMPLE_SIZE = 50_000
"""The number of values, over all columns, that are searched for the decimal mark."""
CURRENCY = r"(?:\b[A-Z]{1,2})?\p{Sc}|^(?:USD|EUR|GBP|CHF|JPY|INR|Rs)\b\.?"
UNIT = r"""^(.*\d) ?([\p{L}°][\p{L}°/.]{0,11}(?:\d{1,3}\p{L}{0,2}| \p{L}{1,3}\.?)?|["'])$"""
"""A number and a suffix such as "mi.", "°C", "m2", "l/100km" or "sq ft"."""
EXPONENT = r"\d[eE]\d+$"


class ParsedNumbers(NamedTuple):
    """The result of `parse_numbers`, with one entry per row."""

    values: pl.Series
    is_invalid: pl.Series
    """The values that are neither numbers nor missing."""
    units: pl.Series | None = None
    """Each number's unit or currency, normalized; `None` if all numbers are plain."""
    decimal: str | None = None


def parse_numbers(frame: RawFrame, name: str, default_decimal: str | None = None) -> ParsedNumbers:
    """Parse a column as Float64. `default_decimal` applies if the frame shows no decimal mark."""
    column = frame.get_column(name)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values = column.cast(pl.Float64).fill_nan(None)
        return ParsedNumbers(values, pl.Series(np.zeros(len(values), bool)))
    strings, stored = frame.get_strings(name), None
    if frame.numbers is not None:
        stored = frame.numbers.get_column(name).alias("value")
        strings = strings.set(stored.is_not_null(), None)
    parsed = _parse_strings(frame, name, strings, default_decimal)
    values = parsed.values if stored is None else parsed.values.fill_null(stored)
    return parsed._replace(values=values.fill_nan(None))


def is_number(strings: pl.Series) -> pl.Series:
    """Whether each of these cleaned strings is a number, under either decimal mark."""
    digits = _split_unit(strings)[0]
    return _parse_with_mark(digits, ".").is_not_null() | _parse_with_mark(digits, ",").is_not_null()


def _parse_strings(
    frame: RawFrame, name: str, strings: pl.Series, default: str | None
) -> ParsedNumbers:
    given, separator = frame.reading.decimal, frame.reading.separator
    marks = {given} if given else _find_frame_marks(frame)
    is_point_safe = marks == {"."} or not (marks or default == "," or separator == ";")
    values = strings.cast(pl.Float64, strict=False)
    if values.null_count() == strings.null_count() and is_point_safe:
        return ParsedNumbers(values, pl.Series(np.zeros(len(values), bool)))

    strings = clean_quantities(strings)
    distinct, indices = strings.drop_nulls().unique().sort(), strings.rank("dense") - 1
    digits, units = _split_unit(distinct)
    point, comma = _parse_with_mark(digits, "."), _parse_with_mark(digits, ",")
    if not given:
        marks = _find_marks(point, comma) or marks or set(default or "." * (separator == ","))
    mark = next(iter(marks)) if len(marks) == 1 else None
    plain = distinct.cast(pl.Float64, strict=False)
    is_ambiguous = (point != comma) & (plain.is_null() | (not is_point_safe))
    for row in is_ambiguous.gather(indices).arg_true()[: int(mark is None)]:
        index = indices[row]
        problem = f"could be {point[index]:g} or {comma[index]:g}."
        raise frame.make_value_error(name, row, f"{problem} {frame.get_remedy('decimal', name)}")
    numbers = (comma.fill_null(point) if mark == "," else point.fill_null(comma)).fill_null(plain)
    values, units = numbers.gather(indices), units.set(numbers.is_null(), None).gather(indices)
    is_invalid = values.is_null() & strings.is_not_null()
    return ParsedNumbers(values, is_invalid, units if units.count() else None, mark)


def _find_frame_marks(frame: RawFrame) -> set[str]:
    """Return the decimal marks that a sample of all string columns shows."""
    if "decimal" not in frame.cache:
        columns = [column for column in frame.data if column.dtype == pl.String]
        length = SAMPLE_SIZE // max(len(columns), 1) + 1
        heads = [column.head(length).alias("value") for column in columns]
        if frame.numbers is not None:
            stored = (frame.numbers[column.name].head(length).is_null() for column in columns)
            heads = list(map(pl.Series.filter, heads, stored, strict=True))
        sample = pl.concat([pl.Series("value", [], pl.String), *heads])
        sample = sample.filter(sample.str.contains(r"^.{0,24}\d[.,]\d.{0,32}$"))
        digits = _split_unit(clean_quantities(sample))[0]
        point, comma = _parse_with_mark(digits, "."), _parse_with_mark(digits, ",")
        frame.cache["decimal"] = _find_marks(point, comma)
    return set(frame.cache["decimal"])


def _find_marks(point: pl.Series, comma: pl.Series) -> set[str]:
    """Return each mark under which some value parses that does not parse under the other."""
    pairs = {".": (point, comma), ",": (comma, point)}
    return {mark for mark, (a, b) in pairs.items() if (a.is_not_null() & b.is_null()).any()}


def _split_unit(strings: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split off a currency and a unit. Units are lowercased, and lose a plural s or final dot."""
    currency = pl.first().str.extract(f"({CURRENCY})")
    rest = pl.first().str.replace(rf"\s*(?:{CURRENCY})\s*", "")
    suffix = pl.when(~rest.str.contains(EXPONENT)).then(rest.str.extract(UNIT, 2))
    digits = pl.when(suffix.is_null()).then(rest).otherwise(rest.str.extract(UNIT, 1))
    symbol = suffix.str.to_lowercase().str.strip_chars_end(".").str.replace("(..)s$", "${1}")
    unit = pl.concat_str(currency, symbol, ignore_nulls=True).replace("", None)
    parts = strings.to_frame().select(value=digits, unit=unit)
    return parts["value"], parts["unit"]


def _parse_with_mark(strings: pl.Series, mark: str) -> pl.Series:
    """Parse the strings that are well formed with this decimal mark; the others become null."""
    thousands = r"[, '’]" if mark == "." else r"[. '’]"
    # The last alternative is the Indian grouping, 1,00,000.
    integer = (
        rf"\d*|[1-9]\d{{0,2}}({thousands}\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    )
    text = pl.first().str.replace(r"\s*%$", "").str.replace_all("−", "-")
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # Negatives in accounting.
    number = text.str.replace_all(thousands, "").str.replace(",", ".").cast(float, strict=False)
    scaled = pl.when(pl.first().str.ends_with("%")).then(number / 100).otherwise(number)
    is_valid = text.str.contains(rf"^[-+]?({integer})([{mark}]\d*)?([eE][-+]?\d+)?$")
    return strings.to_frame().select(value=pl.when(is_valid).then(scaled)).to_series()
