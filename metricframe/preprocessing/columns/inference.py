"""The dispatcher: which column type each column of a training frame gets."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from metricframe.kernel import DataError, unknown
from metricframe.preprocessing.columns.parsing.missing import MISSING_QUANTITY
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.types.base import ColumnType, sample_values
from metricframe.preprocessing.columns.types.categories import Category, ManyCategories
from metricframe.preprocessing.columns.types.dates import Date
from metricframe.preprocessing.columns.types.quantities import BOOLEANS, Boolean, Duration, Number
from metricframe.preprocessing.columns.types.text import Text
from metricframe.preprocessing.columns.types.unused import (
    Empty,
    Identifier,
    Unused,
    holds_integer_codes,
    holds_unique_codes,
    is_named_identifier,
)
from metricframe.preprocessing.columns.types.vectors import Vector

MAX_ONE_HOT_CATEGORIES = 40
"""A column with more categories also gets a target encoding."""
MAX_ONE_HOT_TOTAL = 256
"""So do the largest columns, until the others have no more categories than this together."""
FEW_CATEGORIES = 10
"""A column with no more than this is always one-hot encoded alone."""
SOLE_TEXT_AXIS_COUNT = 128
PLAIN_NUMBER = re.compile(r"-?\d{1,7}(\.\d+)?([eE][-+]?\d+)?")
"""Eight digits may be a date."""
DIGIT_OR_MISSING = re.compile(rf"\d|{MISSING_QUANTITY}")


def infer_columns(
    frame: RawFrame, names: Sequence[str], categorical: Collection[str] = ()
) -> tuple[list[ColumnType], list[pl.Series]]:
    """Return the type and parsed values of these columns. One error lists every problem."""
    for name in sorted(set(categorical) - set(frame.data.columns)):
        raise unknown("column", name, frame.data.columns)
    columns, series, problems = [], [], []
    for name in names:
        try:
            column, values = _infer_column(frame, name, name in categorical)
        except DataError as error:
            problems.append(str(error))
            continue
        columns.append(column if values.count() or isinstance(column, Unused) else Empty(name))
        series.append(values)
    if problems:
        raise DataError("\n".join(problems))
    return _set_widths(columns), series


def _infer_column(frame: RawFrame, name: str, is_categorical: bool) -> tuple[ColumnType, pl.Series]:
    column = frame.get_column(name)
    if not column.count():
        return Empty(name), Empty(name).parse(frame, name)
    if is_categorical:
        return Category.infer(frame, name)
    if column.dtype.is_float() and (inferred := Number.infer(frame, name)):
        return inferred
    if not is_named_identifier(frame, name):
        for column_type in _list_candidate_types(frame, name):
            if inferred := column_type.infer(frame, name):
                return inferred
        if not holds_unique_codes(column):
            is_text = not column.dtype.is_integer() and Text.infer(frame, name)
            return is_text or Category.infer(frame, name)
    return Identifier(name), Identifier(name).parse(frame, name)


def _list_candidate_types(frame: RawFrame, name: str) -> Sequence[Any]:
    """Return the types to try before text and categories. A sample rules most out cheaply."""
    column = frame.get_column(name)
    if holds_integer_codes(frame, name):
        return ()
    if column.dtype == pl.String:
        sample = sample_values(column).to_list()
        if all(map(PLAIN_NUMBER.fullmatch, sample)):
            return (Number,)
        if not any(map(DIGIT_OR_MISSING.search, set(sample))):
            return (Boolean,) if sample[0].strip().lower() in BOOLEANS else ()
    return Date, Duration, Number, Boolean, Vector


def _set_widths(columns: list[ColumnType]) -> list[ColumnType]:
    """Apply the choices that depend on the other columns."""
    used = [column for column in columns if not isinstance(column, Unused)]
    changed: dict[str, ColumnType] = {}
    match used:
        case [Text() as text]:
            changed[text.name] = replace(text, axis_count=SOLE_TEXT_AXIS_COUNT)
        case [Vector() as vector]:  # It is then fitted exactly as an array would be.
            changed[vector.name] = replace(vector, axis_count=0)
    total = 0
    categorical = [column for column in used if isinstance(column, Category)]
    for column in sorted(categorical, key=lambda each: (len(each.categories), each.name)):
        count = len(column.categories)
        total += count
        if count > MAX_ONE_HOT_CATEGORIES or (total > MAX_ONE_HOT_TOTAL and count > FEW_CATEGORIES):
            changed[column.name] = ManyCategories.from_category(column)
    return [changed.get(column.name, column) for column in columns]
