"""The columns that are not features: targets, ids, groups and weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metricframe._text import counted, listed
from metricframe.files.arrays import read_npy
from metricframe.files.formats.matrices import as_column
from metricframe.files.tables import Table
from metricframe.kernel import DataError, Indices, Mask, Vector
from metricframe.preprocessing.columns.parsing.categories import INTEGER, parse_categories
from metricframe.preprocessing.columns.types.quantities import Number
from metricframe.tasks.targets import (
    MAX_ORDINAL_CLASS_COUNT,
    has_smooth_histogram,
    resembles_regression_target,
)


def find_role_columns(table: Table, *names: str | None) -> tuple[Table, list[str | None]]:
    """Return the column for each role, and the table with any that is in a .npy file added."""
    found: list[str | None] = []
    for name in names:
        if name is not None and name.lower().endswith(".npy") and name not in table.data:
            values = read_npy(name)
            if values.shape not in ((len(table.rows),), (len(table.rows), 1)):
                rows = f"each of the {len(table.rows):,} rows of {table.source}"
                raise DataError(f"{name} has the shape {values.shape}, not one value for {rows}.")
            name = Path(name).stem
            others = [column for column in table.data if column.name != name]
            table = replace(table, data=pl.DataFrame([*others, as_column(name, values)]))
        elif name is not None and not table.data.width:
            raise DataError(f"{table.source} has no column {name!r}. Name a .npy file of values.")
        found.append(None if name is None else table.find_column(name))
    return table, found


def find_listed_columns(table: Table, entries: Sequence[str]) -> set[str]:
    """Return the named columns. An entry may be a comma-separated list."""
    return {
        table.find_column(name)
        for entry in entries
        for name in ([entry] if table.match([entry])[0] else entry.split(","))
    }


def get_default_target(table: Table) -> str:
    """Return the `y` that a matrix file holds."""
    if table.matrix is None or "y" not in table.data:
        raise DataError(f"{table.source}: name the target column with --target.")
    return "y"


def count_regression_values(table: Table, target: str) -> int:
    """Return the number of distinct values of a regression target, or 0 for a class label."""
    strings = table.get_strings(target).drop_nulls()
    if strings.n_unique() <= MAX_ORDINAL_CLASS_COUNT or strings.str.contains(r"^0\d+$").any():
        return 0
    if (inferred := Number.infer(table, target)) is None:
        return 0
    values, sizes = np.unique(inferred[1].drop_nulls().to_numpy(), return_counts=True)
    if len(values) <= MAX_ORDINAL_CLASS_COUNT:
        return 0
    # Class indices count from 0 or 1, or leave irregular gaps; ages or round prices do neither.
    steps = np.diff(values)
    is_grid = np.mean(steps == steps.min()) > 0.9 and (steps.min() > 1 or abs(values[0]) > 1)
    is_quantity = (
        inferred[0].unit is not None
        or (values % 1).any()
        or is_grid
        or has_smooth_histogram(sizes)
        or resembles_regression_target(values, sizes)
    )
    return len(values) if is_quantity else 0


def read_target(
    table: Table, target: str, supervision: str, spellings: str | None
) -> tuple[Table, NDArray[Any]]:
    """Return the rows that have a target, and those labels or regression targets."""
    if supervision == "amounts":
        values, noun = read_numbers(table, target), "target"
    else:
        values, noun = parse_categories(table, target, spellings), "label"
    is_missing = values.is_null().to_numpy()
    if is_missing.all():
        raise DataError(f"{table.source}: column {target!r} is empty in every row.")
    table, values = drop_rows(table, is_missing, f"no {noun}"), values.drop_nulls()
    return table, values.to_numpy() if supervision == "amounts" else convert_labels(values)


def drop_rows(table: Table, is_dropped: Mask, reason: str) -> Table:
    """Return the table without these rows, and add a notice that lists them."""
    if not is_dropped.any():
        return table
    rows = [str(row) for row in table.rows[is_dropped]]
    table.notices.append(f"Left out {counted(len(rows), 'row')} with {reason}: {listed(rows)}.")
    return table.filter_rows(~is_dropped)


def convert_labels(labels: pl.Series) -> NDArray[Any]:
    """Convert non-null labels to an integer array if they all are integers, or else to strings."""
    if labels.unique().str.contains(f"^({INTEGER})$").all():
        return labels.cast(pl.Int64).to_numpy()
    return np.array(labels.to_list(), dtype=str)


def read_weights(table: Table, column: str | None) -> Vector | None:
    """Return each row's weight."""
    if column is None:
        return None
    values = read_numbers(table, column)
    _reject_missing(table, column, values, "weight")
    for index in (values < 0).arg_true()[:1]:
        raise table.make_value_error(column, index, "is negative; a weight must be at least 0.")
    return values.to_numpy()


def read_ids(table: Table, column: str | None) -> NDArray[np.str_] | None:
    """Return each row's id as it is written."""
    if column is None:
        return None
    return np.array(table.get_strings(column).fill_null("").str.strip_chars().to_list(), dtype=str)


def read_groups(table: Table, column: str | None) -> Indices | None:
    """Return an integer for each row's group."""
    if column is None:
        return None
    values = parse_categories(table, column, "keep")
    _reject_missing(table, column, values, "group")
    return values.rank("dense").to_numpy().astype(np.intp)


def read_numbers(table: Table, column: str) -> pl.Series:
    """Return a column as numbers, or raise an error that names the first other value."""
    inferred = Number.infer(table, column)
    return Number(column).parse(table, column) if inferred is None else inferred[1]


def _reject_missing(table: Table, column: str, values: pl.Series, role: str) -> None:
    for index in values.is_null().arg_true()[:1]:
        location = f"{table.source}, row {table.rows[index]}"
        raise DataError(f"{location}: column {column!r} is empty, so the row has no {role}.")
