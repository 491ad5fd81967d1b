"""Keeping the schema's categories equal to those of the reference set."""

import numpy as np
import polars as pl

from metricframe.neighbors.keys import KeyColumns
from metricframe.preprocessing.columns.schema import Schema

ERASED = ""
"""It holds the code of an erased category, so that the other codes do not change."""


def append_categories(schema: Schema, frame: pl.DataFrame) -> Schema:
    """Give a code to each unseen category of a parsed frame."""
    for name, kind, known in zip(schema.names, schema.kinds, schema.categories, strict=True):
        if kind == "category" and (unseen := set(frame[name].drop_nulls().unique()) - set(known)):
            schema = schema.replace_categories(name, [*known, *sorted(unseen)])
    return schema


def erase_unused_categories(schema: Schema, keys: KeyColumns) -> Schema:
    """Erase the name of each category that no sample has."""
    for column in np.flatnonzero(schema.categorical).tolist():
        source, codes = schema.sources[column], keys.get_column(column)
        categories = schema.categories[source]
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(categories))
        kept = tuple(
            name if count else ERASED for name, count in zip(categories, counts, strict=False)
        )
        if kept != categories:
            schema = schema.replace_categories(schema.names[source], kept)
    return schema
