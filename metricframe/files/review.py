"""Reading the verified labels from review files, as a spreadsheet saves them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe._text import listed
from metricframe.files.atomic import PathLike
from metricframe.files.dataset import Dataset
from metricframe.files.formats import read_table
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.parsing.categories import fold_case, normalize_category

LABEL_COLUMN, VERIFIED_COLUMN = "label", "verified_label"


def read_verified_labels(paths: Sequence[PathLike], data: Dataset) -> NDArray[np.object_]:
    """Return each row's verified label, or `None`, from the files' `VERIFIED_COLUMN`."""
    assert data.y is not None
    classes, labels = np.unique(data.y, return_inverse=True)
    find_rows, find_classes = _create_lookup(data.keys.tolist()), _create_lookup(classes.tolist())
    verified = np.full(len(labels), -1)
    for path in paths:
        table = read_table(path, Reading(header=True))
        is_reserved = data.key_name in (LABEL_COLUMN, VERIFIED_COLUMN)
        key_column = table.find_column(data.key_name + "_" * is_reserved)
        column, (label_column,) = table.find_column(VERIFIED_COLUMN), table.match([LABEL_COLUMN])
        keys, entries = _read_strings(table, key_column), _read_strings(table, column)
        shown = _read_strings(table, label_column) if label_column else [""] * len(keys)
        if not any(entries):
            raise DataError(
                f"{path}: column {column!r} is empty. In each row that you checked, enter the "
                "correct label, even if it is the given one."
            )
        for index in np.flatnonzero(list(map(bool, entries))).tolist():
            if len(rows := find_rows(keys[index])) != 1:
                problem = f"matches {len(rows) or 'no'} labeled rows of {data.source}."
                raise table.make_value_error(key_column, index, problem)
            if len(found := find_classes(entries[index])) != 1:
                problem = f"is not one of the labels: {listed(list(map(repr, classes.tolist())))}."
                raise table.make_value_error(column, index, problem)
            row, label = rows[0], found[0]
            if shown[index] and labels[row] not in (label, *find_classes(shown[index])):
                problem = f"differs from this {data.key_name}'s label in {data.source}."
                advice = "If its rows were moved since the review, identify them with --id."
                raise table.make_value_error(str(label_column), index, f"{problem} {advice}")
            if verified[row] not in (-1, label):
                problem = f"contradicts an earlier entry for {data.key_name} {keys[index]}."
                raise table.make_value_error(column, index, problem)
            verified[row] = label
    return np.array([*classes.tolist(), None], dtype=object)[verified]


def _read_strings(table: Table, column: str) -> list[str]:
    return table.get_strings(column).fill_null("").str.strip_chars().to_list()


def _create_lookup(values: Iterable[Any]) -> Callable[[str], list[int]]:
    """Return a search for the indices of the values that equal a string, or else resemble it."""
    exact, similar = defaultdict(list), defaultdict(list)
    for index, value in enumerate(map(str, values)):
        exact[value].append(index)
        similar[_fold_value(value)].append(index)
    return lambda text: exact.get(text) or similar.get(_fold_value(text), [])


def _fold_value(text: str) -> str:
    """Remove what a spreadsheet may change: the text apostrophe, leading zeros and the case."""
    return fold_case(re.sub(r"^\+?0*(?=\d+$)", "", normalize_category(text.removeprefix("'"))))
