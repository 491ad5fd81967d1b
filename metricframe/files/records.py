"""Reading one or two tables of records to fit on. Unlike `read_dataset`, it keeps code columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from metricframe._text import listed
from metricframe.files import roles
from metricframe.files.dataset import Dataset
from metricframe.files.tables import Table
from metricframe.kernel import DataError
from metricframe.linkage.columns import holds_records, infer_record_schema
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.types.text import Text
from metricframe.preprocessing.columns.types.unused import Empty, Unused


def read_records(
    tables: Sequence[Table],
    ids: Sequence[str | None],
    drop: Sequence[str],
    categorical: Sequence[str],
    groups: str | None,
) -> Dataset | None:
    """Return the rows of all `tables`, or `None` for a single table that holds no records.

    `ids` names each table's id column. Only the columns that all tables have are used.
    """
    if any(table.matrix is not None for table in tables):
        if len(tables) == 1:
            return None
        raise DataError("Two tables need named columns. Stack matrices into one file instead.")
    found = [roles.find_role_columns(t, id, groups) for t, id in zip(tables, ids, strict=True)]
    tables, role_names = [table for table, _ in found], [names for _, names in found]
    dropped, forced = (_find_in_any(tables, entries) for entries in (drop, categorical))
    excluded = dropped | {name for names in role_names for name in names if name}
    shared, notices = _select_shared_columns(tables, excluded)
    schema, frame, forced = _infer_shared_columns(shared, forced)
    if len(tables) == 1 and not holds_records(schema, frame.get_columns()):
        return None

    left_out = Schema(tuple(column for column in schema.columns if isinstance(column, Unused)))
    schema = Schema(tuple(column for column in schema.columns if column not in left_out.columns))
    if not schema.columns:
        raise DataError(" ".join([*notices, *left_out.notes, "No column is left to compare."]))
    description = {"target": None, "categorical": sorted(forced & set(schema.names))}
    sides = [
        Dataset(t.source, None, None, t.rows, roles.read_ids(t, id), {"id": id}, t.notices)
        for t, (id, _) in zip(tables, role_names, strict=True)
    ]
    group_codes = None
    if groups is not None:
        values = [
            t.get_strings(name or "") for t, (_, name) in zip(tables, role_names, strict=True)
        ]
        rows = np.concatenate([table.rows for table in tables])
        stacked = Table(tables[0].source, pl.concat(values).alias(groups).to_frame(), rows)
        group_codes = roles.read_groups(stacked, groups)
    has_ids = all(side.ids is not None for side in sides)
    return Dataset(
        " and ".join(table.source for table in tables),
        pl.DataFrame([column for column in frame if column.name in schema.names]),
        schema,
        np.concatenate([side.rows for side in sides]),
        np.concatenate([side.keys for side in sides]) if has_ids else None,
        description | {"id": role_names[0][0], "right_id": role_names[-1][0]},
        [*(notice for table in tables for notice in table.notices), *notices, *left_out.notes],
        groups=group_codes,
        left_out=list(left_out.columns),
        sides=sides if len(sides) == 2 else [],
    )


def _find_in_any(tables: Sequence[Table], entries: Sequence[str]) -> set[str]:
    """Return the listed columns, each of which at least one table must have."""
    names = dict.fromkeys(name for table in tables for name in table.data.columns)
    header = replace(tables[0], data=pl.DataFrame(schema=list(names)))
    return roles.find_listed_columns(header, entries)


def _select_shared_columns(
    tables: Sequence[Table], excluded: set[str]
) -> tuple[list[Table], list[str]]:
    """Return the tables with only their shared columns, named as in the first, and notices."""
    names = [name for name in tables[0].data.columns if name not in {*excluded, *tables[0].index}]
    names = [name for name in names if all(table.match([name])[0] for table in tables)]
    selected, notices = [], []
    for table in tables:
        own_names = [table.find_column(name) for name in names]
        known = {*own_names, *excluded, *table.index}
        if others := [repr(name) for name in table.data.columns if name not in known]:
            notices.append(f"Left out {listed(others)}, which only {table.source} has.")
        data, numbers = (
            frame if frame is None else pl.DataFrame(_rename(frame, own_names, names))
            for frame in (table.data, table.numbers)
        )
        assert data is not None
        selected.append(replace(table, data=data, numbers=numbers))
    if not names:
        raise DataError(" ".join([*notices, "The tables need columns of the same names."]))
    return selected, notices


def _rename(frame: pl.DataFrame, old: Sequence[str], new: Sequence[str]) -> list[pl.Series]:
    return [frame[a].alias(b) for a, b in zip(old, new, strict=True) if a in frame]


def _infer_shared_columns(
    tables: Sequence[Table], forced: set[str]
) -> tuple[Schema, pl.DataFrame, set[str]]:
    """Parse each table in its own formats. A column on whose type they disagree becomes text."""
    forced = forced & set(tables[0].data.columns)
    inferred = [infer_record_schema(table, forced) for table in tables]
    columns, series = [], []
    for index, name in enumerate(tables[0].data.columns):
        types = [schema.columns[index] for schema, _ in inferred]
        parts = [values[index].alias(name) for _, values in inferred]
        column = next((each for each in types if isinstance(each, Empty)), types[0])
        if isinstance(column, Unused):
            parts = [column.parse(table, name) for table in tables]
        elif len({(each.kind, part.dtype) for each, part in zip(types, parts, strict=True)}) > 1:
            column, forced = Text(name), forced | {name}
            parts = [column.parse(table, name) for table in tables]
        columns.append(column)
        series.append(pl.concat([part.alias(name) for part in parts]))
    return Schema(tuple(columns)), pl.DataFrame(series), forced
