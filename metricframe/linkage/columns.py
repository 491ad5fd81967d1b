"""The column types of a table of records. Codes, which other tasks leave out, are text here."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from metricframe.kernel import unknown
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.types.base import ColumnType
from metricframe.preprocessing.columns.types.dates import Date
from metricframe.preprocessing.columns.types.quantities import Duration, Number
from metricframe.preprocessing.columns.types.text import Text
from metricframe.preprocessing.columns.types.unused import (
    Empty,
    Identifier,
    holds_integer_codes,
    is_named_identifier,
)
from metricframe.preprocessing.columns.types.vectors import Vector

MAX_CATEGORIES = 40
"""A string column with more distinct values, or one per three rows, makes a table of records."""
MAX_NUMERIC_COLUMNS = 32
"""More are measurements or an embedding, whose correlations one metric should learn."""


def infer_record_schema(
    frame: RawFrame, categorical: Collection[str] = ()
) -> tuple[Schema, list[pl.Series]]:
    """Return the schema and the parsed columns. Those named in `categorical` are text."""
    for name in sorted(set(categorical) - set(frame.data.columns)):
        raise unknown("column", name, frame.data.columns)
    inferred = [_infer_column(frame, name, name in categorical) for name in frame.data.columns]
    return Schema(tuple(column for column, _ in inferred)), [values for _, values in inferred]


def holds_records(schema: Schema, series: list[pl.Series]) -> bool:
    """Whether some column is text or codes, which one Mahalanobis distance compares poorly."""
    return schema.kinds.count("number") <= MAX_NUMERIC_COLUMNS and any(
        values.n_unique() > min(MAX_CATEGORIES, len(values) / 3)
        for column, values in zip(schema.columns, series, strict=True)
        if isinstance(column, Text)
    )


def _infer_column(frame: RawFrame, name: str, is_text: bool) -> tuple[ColumnType, pl.Series]:
    column: ColumnType = Text(name)
    if not frame.get_column(name).count():
        column = Empty(name)
    elif not is_text and is_named_identifier(frame, name):
        column = Identifier(name)
    elif not is_text and not holds_integer_codes(frame, name):
        for column_type in Date, Duration, Number, Vector:
            if inferred := column_type.infer(frame, name):
                column, values = inferred
                return replace(column, cycles=()) if isinstance(column, Date) else column, values
    return column, column.parse(frame, name)
