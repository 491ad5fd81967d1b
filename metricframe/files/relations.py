"""A file of pairs, triplets or quadruplets, which refer to a table's rows by id."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metricframe._text import counted, listed
from metricframe.files import roles
from metricframe.files.atomic import PathLike
from metricframe.files.dataset import Dataset
from metricframe.files.formats import read_table
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError, Indices, Mask, Vector
from metricframe.preprocessing.columns.parsing.categories import (
    fold_case,
    normalize_category,
    parse_categories,
)

SIMILAR = ["1", "+1", "true", "yes", "y", "same", "similar", "match"]
DISSIMILAR = ["0", "-1", "false", "no", "n", "different", "dissimilar", "mismatch"]
LABEL_NAMES = ["similar", "same", "label", "match", "target"]
ID_NAMES = ["left_id", "right_id"]
"""The id columns that `match` writes. In a file that has both, no other column holds ids."""


@dataclass(frozen=True, eq=False)
class Relations:
    """Pairs or tuples, as row indices into a dataset."""

    members: Indices
    names: list[str]
    """The header of each column of `members`."""
    notices: list[str]
    similar: Mask | None = None
    coding: NDArray[Any] | None = None
    """The file's own labels for dissimilar and similar."""
    target: str | None = None
    weights: Vector | None = None


def read_pairs(
    path: PathLike,
    data: Dataset,
    target: str | None,
    weights: str | None,
    reading: Reading,
    labelled: bool = True,
) -> Relations:
    """Read two columns of ids and, if `labelled`, any column of pair labels."""
    table = _read_id_table(path, reading)
    weights = weights and table.find_column(weights)
    if target is None:
        target = next(filter(None, table.match(LABEL_NAMES)), None)
    else:
        target = table.find_column(target) if labelled else table.match([target])[0]
    names = [name for name in table.data.columns if name not in (target, weights, *table.index)]
    names = ID_NAMES if set(ID_NAMES) <= set(names) else names
    if target is None and len(names) == 3:
        target = names.pop()
    if target is None or not labelled:
        return _resolve_ids(table, names, data, (2,), weights)
    strings = parse_categories(table, target, "merge")
    if not strings.count():
        raise DataError(f"{path}: column {target!r} is empty, so no pair has a label.")
    if strings.null_count():
        table.notices.append(f"Left out {counted(strings.null_count(), 'pair')} with no label.")
        table, strings = table.filter_rows(strings.is_not_null().to_numpy()), strings.drop_nulls()
    folded = strings.replace({label: fold_case(label) for label in strings.unique()})
    for index in (~folded.is_in(SIMILAR + DISSIMILAR)).arg_true()[:1]:
        valid = "Use 1 and 0, 1 and -1, yes and no, true and false, or same and different."
        raise table.make_value_error(target, index, f"is not a pair's label. {valid}")
    if {"0", "-1"} <= set(folded.unique()):
        raise DataError(f"{path}: column {target!r} has both 0 and -1. Use one of them, beside 1.")
    similar, labels = folded.is_in(SIMILAR).to_numpy(), roles.convert_labels(strings)
    coding = labels[[similar.argmin(), similar.argmax()]]
    pairs = _resolve_ids(table, names, data, (2,), weights)
    return replace(pairs, similar=similar, coding=coding, target=target)


def concatenate_pairs(parts: list[Relations]) -> Relations:
    """Combine the pairs of several files. Beside labeled files, one without labels is matches."""
    combined = replace(
        next((part for part in parts if part.similar is not None), parts[0]),
        members=np.concatenate([part.members for part in parts]),
        notices=[notice for part in parts for notice in part.notices],
    )
    if combined.weights is not None:
        weights = [part.weights for part in parts if part.weights is not None]
        combined = replace(combined, weights=np.concatenate(weights))
    if combined.similar is None:
        return combined
    labels = [np.ones(len(p.members), bool) if p.similar is None else p.similar for p in parts]
    if len(parts) > 1 and all(map(np.all, labels)):
        return replace(combined, similar=None)
    coding = combined.coding if len(set(combined.similar)) == 2 else np.array([False, True])
    return replace(combined, similar=np.concatenate(labels), coding=coding)


def read_tuples(path: PathLike, data: Dataset, weights: str | None, reading: Reading) -> Relations:
    """Read three columns of ids (a is nearer b than c), or four (a, b are nearer than c, d)."""
    table = _read_id_table(path, reading)
    weights = weights and table.find_column(weights)
    names = [name for name in table.data.columns if name not in (weights, *table.index)]
    return _resolve_ids(table, names, data, (3, 4), weights)


def _read_id_table(path: PathLike, reading: Reading) -> Table:
    table = read_table(path, Reading(encoding=reading.encoding, header=True))
    if table.matrix is None:
        return table
    values = pl.DataFrame(np.asarray(table.matrix), orient="row")
    return Table(table.source, values.hstack(table.data), table.rows)


def _resolve_ids(
    table: Table, names: list[str], data: Dataset, widths: tuple[int, ...], weights: str | None
) -> Relations:
    sides = data.sides or [data]
    indices = list(map(_index_rows, sides))
    if all(any(normalize_category(name) in each for each in indices) for name in names):
        raise DataError(
            f"{table.source} has no header: its first row holds ids. Add a row of names."
        )
    found = {name: [_look_up(table.get_strings(name), each) for each in indices] for name in names}
    if len(names) > min(widths):  # A column without any id is a comment.
        ids = [name for name in names if any(rows.count() for rows in found[name])]
        if len(ids) in widths and (others := [repr(name) for name in names if name not in ids]):
            table.notices.append(f"Ignored {listed(others)} in {table.source}: it holds no ids.")
            names = ids
    if len(names) not in widths:
        expected, actual = " or ".join(map(str, widths)), listed([repr(name) for name in names])
        raise DataError(f"{table.source} should have {expected} columns of ids, and has: {actual}.")
    if data.sides:  # The first column is left, unless the reverse order finds more ids.
        orders = names, names[::-1]
        names = max(
            orders, key=lambda order: found[order[0]][0].count() + found[order[1]][1].count()
        )
    columns = []
    for position, name in enumerate(names):
        is_right = position == 1 and bool(data.sides)
        side, rows = sides[is_right], found[name][is_right]
        for index in rows.is_null().arg_true()[:1]:
            raise table.make_value_error(name, index, f"is no {side.key_name} of {side.source}.")
        columns.append(rows.to_numpy() + is_right * len(sides[0].rows))
    return Relations(
        np.c_[*columns], names, table.notices, weights=roles.read_weights(table, weights)
    )


def _look_up(ids: pl.Series, indices: dict[str, int]) -> pl.Series:
    known = {text: indices.get(normalize_category(text)) for text in ids.drop_nulls().unique()}
    return ids.replace_strict(known, default=None, return_dtype=pl.Int64)


def _index_rows(data: Dataset) -> dict[str, int]:
    if data.ids is None and data.rows[0]:
        raise DataError(
            f"Give --id: the column of {data.source} whose values the second file uses."
        )
    indices: dict[str, int] = {}
    for index, key in enumerate(data.keys.tolist()):
        if (
            key != ""
            and (first := indices.setdefault(normalize_category(str(key)), index)) != index
        ):
            rows = f"rows {data.rows[first]} and {data.rows[index]}"
            raise DataError(f"{data.source}: {rows} have the same {data.key_name}, {key!r}.")
    return indices
