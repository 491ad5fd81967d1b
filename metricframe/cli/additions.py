"""Reading the rows to add to a fitted model, and the names of the rows to remove."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metricframe._text import counted, listed
from metricframe.files import outputs, roles
from metricframe.files.atomic import PathLike
from metricframe.files.dataset import Dataset, match_dataset
from metricframe.files.formats import read_table
from metricframe.files.matching import match_labels
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError
from metricframe.model.fitted import PredictiveModel


def read_additions(
    model: PredictiveModel,
    table: Table,
    entries: Sequence[str],
    id: str | None,
    drop: tuple[str, ...],
    weights: str | None,
) -> Dataset:
    """Read new rows. By default, targets and weights are in the same columns as in training."""
    description = model.columns.table
    training_weights = description.get("weights")
    if not entries:
        default = table.match([description.get("target") or ""])[0]
        entries = description.get("targets") or [default or roles.get_default_target(table)]
    table, targets = outputs.find_target_columns(table, entries)
    if weights is None and training_weights:
        weights = table.match([training_weights])[0]
        if weights is None:
            raise DataError(
                f"The model was fitted with the weights {training_weights!r}, which {table.source} "
                "lacks. Add that column, or name another with --weights."
            )
    table, (weights,) = roles.find_role_columns(table, weights)
    table, y = _read_targets(model, table, targets)
    data = match_dataset(model, table, id, (*drop, *targets, *filter(None, [weights])))
    return replace(data, y=y, weights=roles.read_weights(table, weights))


def _read_targets(model: PredictiveModel, table: Table, targets: list[str]) -> tuple[Table, Any]:
    supervision = "amounts" if model.kind == "regressor" else "labels"
    separator = model.columns.table.get("tag_separator")
    expected_count = 1 if separator or model.outputs is None else len(model.outputs.names)
    if len(targets) != expected_count:
        raise DataError(f"The model needs {counted(expected_count, '--target column')}.")
    if model.outputs and separator:
        known = model.outputs.names.tolist()
        return table, outputs.read_tags(table, targets[0], separator, None, known)
    if model.outputs:
        table, frame = outputs.read_output_columns(table, targets, supervision)
        is_renamed = set(targets).isdisjoint(model.outputs.names.tolist())
        return table, frame.to_numpy() if is_renamed else frame
    # Spellings are joined below, to the model's own classes.
    table, y = roles.read_target(table, targets[0], supervision, "keep")
    if model.classes is not None:
        strings = pl.Series(targets[0], y.astype(str))
        y = _convert_labels(table, strings, np.array(model.classes.tolist()))
    return table, y


def name_added_rows(model: PredictiveModel, data: Dataset) -> NDArray[Any]:
    """Return the names of new rows: their ids, or the numbers that follow the model's last."""
    stored, samples = model.reference_set.row_names, model.reference_set.sample_of_row
    if data.ids is not None:
        _check_ids(data, [] if stored is None else stored[samples >= 0].astype(str).tolist())
        return data.ids
    if model.has_row_ids:
        raise DataError(f"The model's rows have ids. Give --id: their column in {data.source}.")
    # A removed row has no name, but its number is not reused.
    first = len(samples) if stored is None else stored.max() + len(stored) - stored.argmax()
    return first + np.arange(len(data.rows))


def read_names(path: PathLike, model: PredictiveModel) -> list[str]:
    """Return the first column of a table, such as `audit` writes, without spreadsheet escapes."""
    table = read_table(path, Reading(header=True))
    if table.matrix is not None:
        raise DataError(f"{path} must be a table whose first column names rows.")
    names = table.get_strings(table.data.columns[0]).drop_nulls().str.strip_chars()
    row_names = model.reference_set.row_names
    known = [] if row_names is None else row_names.astype(str).tolist()
    is_escaped = names.str.starts_with("'") & ~names.is_in(known)
    return names.str.slice(1).zip_with(is_escaped, names).to_list()


def _convert_labels(table: Table, strings: pl.Series, classes: NDArray[Any]) -> NDArray[Any]:
    """Labels in the spelling and the type of the model's."""
    numeric = classes.dtype.kind in "iuf"
    known = (classes.astype(np.int64) if numeric else classes).astype(str)
    strings = match_labels(table, strings, known.tolist())
    if classes.dtype.kind == "U":
        return np.array(strings.to_list())
    labels = strings.cast(pl.Int64, strict=False) if numeric else strings == "True"
    is_invalid = labels.is_null() if numeric else ~strings.is_in(known.tolist())
    for index in is_invalid.arg_true()[:1]:
        raise table.make_value_error(
            strings.name, index, f"is unlike the model's labels: {listed(known.tolist())}."
        )
    return labels.to_numpy()


def _check_ids(data: Dataset, stored: list[str]) -> None:
    """Where each id names one row, a repeat means that the rows are being added twice."""
    taken = set(stored)
    if len(taken) < len(stored):
        return
    for row, name in zip(data.rows, data.keys.tolist(), strict=True):
        if name in taken:
            raise DataError(
                f"{data.source}, row {row}: the id {name!r} is taken. To replace a row of the "
                "model, `metricframe remove` it first."
            )
        taken.add(name)
