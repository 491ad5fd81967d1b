"""Finding a fitted model's columns in a new table, and parsing them as in training."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from metricframe._text import listed
from metricframe.files.tables import Reading, Table, normalize_column_names
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.parsing.categories import (
    make_category_matcher,
    normalize_category,
)
from metricframe.preprocessing.columns.parsing.missing import MISSING_QUANTITY
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.schema import Schema


def match_table(
    table: Table,
    schema: Schema,
    description: Mapping[str, Any],
    names: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Return the typed frame of a model's columns, which are `names` in the table if given."""
    table = _split_vectors(table, names or schema.names)
    try:
        frame = schema.to_frame(schema.parse(table, table.match(names or schema.names)))
    except DataError as error:
        raise DataError(f"{error}{table.suggest_option()}") from None
    for name, marker in description.get("gap_words", {}).items():
        filled = frame[name].alias("value").fill_null(marker).alias(name)
        frame.replace_column(frame.get_column_index(name), filled)
    for name, categories in zip(schema.names, schema.categories, strict=True):
        if categories:
            _note_unseen(table, name, frame[name], categories)
    return frame


def match_frame(data: Any, schema: Schema, description: Mapping[str, Any]) -> pl.DataFrame:
    """Apply `match_table` to a frame, for a model that the command line fitted."""
    frame = RawFrame.from_frame(data)
    renamed = frame.data.clone()
    renamed.columns = normalize_column_names("X", renamed.columns)
    reading = Reading(
        separator=",", decimal=description.get("decimal"), day_first=description.get("day_first")
    )
    return match_table(Table("X", renamed, frame.rows, reading=reading), schema, description)


def find_null_categories(frame: pl.DataFrame, schema: Schema) -> dict[str, str]:
    """For each categorical column without nulls, return its one category such as "None", if any.

    pandas reads that category as null, so a null in a new frame must stand for it.
    """
    found = {}
    for name, categories in zip(schema.names, schema.categories, strict=True):
        markers = [category for category in categories if re.fullmatch(MISSING_QUANTITY, category)]
        if len(markers) == 1 and not frame[name].null_count():
            found[name] = markers[0]
    return found


def match_labels(table: Table, labels: pl.Series, classes: Sequence[str]) -> pl.Series:
    """Return the labels in a model's spelling. New labels are only normalized."""
    match = make_category_matcher(classes)
    mapping = {text: match(text) or normalize_category(text) for text in labels.unique()}
    matched = labels.replace_strict(mapping, return_dtype=pl.String)
    _note_unseen(table, labels.name, matched, classes)
    return matched


def _note_unseen(table: Table, name: str, values: pl.Series, known: Sequence[str]) -> None:
    if unseen := sorted(set(values.alias("value").drop_nulls().unique()) - set(known)):
        table.notices.append(
            f"New to the model in column {name!r}: {listed([*map(repr, unseen)])}."
        )


def _split_vectors(table: Table, names: Sequence[str]) -> Table:
    """Add the columns `v_0`, `v_1`, ... as which formats 1 and 2 stored a vector column `v`."""
    entries = []
    for name in set(names) - set(table.data.columns):
        vector, _, index = name.rpartition("_")
        if vector in table.data and index.isdecimal():
            column = table.get_column(vector)
            if isinstance(column.dtype, pl.List | pl.Array):
                lists = column.cast(pl.List(column.dtype.inner)).list
                entries.append(lists.get(int(index), null_on_oob=True).alias(name))
    return replace(table, data=table.data.hstack(entries)) if entries else table
