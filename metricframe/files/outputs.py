"""Reading several targets per row: numeric columns, 0/1 columns, or one column of tags."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from metricframe._text import counted
from metricframe.files import roles
from metricframe.files.arrays import read_npy
from metricframe.files.matching import match_labels
from metricframe.files.tables import Table
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.parsing.categories import parse_categories
from metricframe.tasks.row_data import check_output_size

INDICATORS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
DEFAULT_SEPARATOR = ";"
"""It joins the predicted tags of a model that was fitted on a list column."""


def find_target_columns(table: Table, entries: Sequence[str]) -> tuple[Table, list[str]]:
    """Return the target columns in order, and the table with those of a .npy file added."""
    names: list[str] = []
    for entry in entries:
        is_array = entry.lower().endswith(".npy") and entry not in table.data
        if is_array and (values := read_npy(entry)).shape[1:] > (1,):
            if values.ndim > 2 or len(values) != len(table.rows):
                rows = f"each of the {len(table.rows):,} rows of {table.source}"
                raise DataError(f"{entry} has the shape {values.shape}, not a row for {rows}.")
            added = [pl.Series(f"{Path(entry).stem}_{i}", y) for i, y in enumerate(values.T)]
            own = [column.name for column in added]
            others = [column for column in table.data if column.name not in own]
            table = replace(table, data=pl.DataFrame([*others, *added]))
            names += own
        else:
            parts = [entry] if is_array or table.match([entry])[0] else entry.split(",")
            table, found = roles.find_role_columns(table, *parts)
            names += map(str, found)
    return table, list(dict.fromkeys(names))


def get_tag_separator(table: Table, targets: Sequence[str], separator: str | None) -> str | None:
    """Return the separator if the target is a column of tags. A list column needs none."""
    if separator is not None and (len(targets) != 1 or not separator):
        raise DataError("--tag-separator needs a character, and exactly one --target column.")
    is_list = len(targets) == 1 and isinstance(table.get_column(targets[0]).dtype, pl.List)
    return separator or (DEFAULT_SEPARATOR if is_list else None)


def read_output_columns(
    table: Table, targets: Sequence[str], supervision: str
) -> tuple[Table, pl.DataFrame]:
    """Return the rows that have every target, and those as 0/1 integers or else as floats."""
    strings = [table.get_strings(name).str.strip_chars().str.to_lowercase() for name in targets]
    is_invalid = [~each.is_in([*INDICATORS, ""]).fill_null(True) for each in strings]
    if supervision == "labels":
        for name, mask in zip(targets, is_invalid, strict=True):
            for index in mask.arg_true()[:1]:
                problem = "is not 0 or 1, so it marks no tag. For numeric targets, pass --regress."
                raise table.make_value_error(name, index, problem)
    if supervision == "amounts" or any(mask.any() for mask in is_invalid):
        columns = [roles.read_numbers(table, name).cast(pl.Float64) for name in targets]
    else:
        columns = [
            s.replace_strict(INDICATORS, default=None, return_dtype=pl.Int8) for s in strings
        ]
    is_missing = np.any([column.is_null().to_numpy() for column in columns], axis=0)
    if is_missing.all():
        raise DataError(f"{table.source}: no row has a value in every target column.")
    y = pl.DataFrame(dict(zip(targets, columns, strict=True))).filter(~is_missing)
    return roles.drop_rows(table, is_missing, "a missing target"), y


def read_tags(
    table: Table,
    target: str,
    separator: str,
    spellings: str | None,
    known: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Return a 0/1 column per tag: per one of a model's `known` tags, or else per one found."""
    lists = table.get_column(target)
    if not isinstance(lists.dtype, pl.List):
        lists = table.get_strings(target).str.split(separator)
    entries = pl.DataFrame({"tag": lists.cast(pl.List(pl.String))}).with_row_index("row")
    entries = entries.filter(pl.col("tag").list.len() > 0).explode("tag")
    rows = entries["row"].to_numpy()
    stripped = entries["tag"].str.strip_chars()
    flat = replace(table, data=pl.DataFrame({target: stripped}), rows=table.rows[rows])
    tags = parse_categories(flat, target, spellings if known is None else "keep")
    rows, tags = rows[tags.is_not_null().to_numpy()], tags.drop_nulls()
    if known is not None:
        tags = match_labels(flat, tags.alias(target), known).alias("value")
    names = sorted(tags.unique()) if known is None else list(known)
    if len(names) < 2:
        raise table.make_column_error(target, f"has fewer than two tags, split at {separator!r}.")
    for tag in tags.filter(~tags.is_in(names))[:1]:
        raise table.make_column_error(target, f"has the new tag {tag!r}. Fit again to add a tag.")
    check_output_size(len(table.rows), len(names))
    indicators = np.zeros((len(names), len(table.rows)), np.int8)
    indicators[tags.cast(pl.Enum(names)).to_physical().to_numpy(), rows] = 1
    if count := int(np.sum(~indicators.any(axis=0))):
        table.notices.append(f"Kept {counted(count, 'row')} with an empty {target!r}, as untagged.")
    if known is None and indicators.sum(axis=0).max() == 1:
        table.notices.append(f"No row has two tags in {target!r}. Is {separator!r} the separator?")
    return pl.DataFrame(dict(zip(names, indicators, strict=True)))
