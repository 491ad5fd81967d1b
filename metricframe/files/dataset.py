"""A file as the rows that an estimator takes, for fitting a model or for applying one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metricframe._text import counted
from metricframe.files import outputs, roles
from metricframe.files.atomic import PathLike
from metricframe.files.formats import formulas, read_table
from metricframe.files.matching import find_null_categories, match_table
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError, Indices, Matrix, Vector
from metricframe.model.fitted import FittedModel, HasFittedModel
from metricframe.model.records import RecordModel
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.types.base import ColumnType
from metricframe.preprocessing.columns.types.unused import Identifier, Unused, is_named_identifier


@dataclass(frozen=True, eq=False)
class Dataset:
    """The features of a file's rows, and the columns in other roles."""

    source: str
    features: Any
    """What an estimator takes: a typed frame, an array, or a sparse matrix from a libsvm file."""
    schema: Schema | None
    """The schema of `features`, if it is a frame."""
    rows: Indices
    """Each row's number in the file."""
    ids: NDArray[np.str_] | None
    description: dict[str, Any]
    """Serializable data with which `read_for` reads another file alike: a model's `table_`."""
    notices: list[str]
    y: Any = None
    """An array; or, for tags and several targets, a frame with a column per output."""
    groups: NDArray[Any] | None = None
    weights: Vector | None = None
    left_out: list[ColumnType] = field(default_factory=list)
    """The empty and identifier columns, which are not in `features`."""
    sides: list[Dataset] = field(default_factory=list)
    """If the rows are those of two tables: the rows and ids of each, without features."""
    encode: Callable[[Any], Matrix] | None = None
    """A model's own map from `features` to `X`, in place of the schema's."""

    @cached_property
    def X(self) -> Any:
        """`features` as the schema's matrix."""
        if self.encode is not None:
            return self.encode(self.features)
        return self.features if self.schema is None else self.schema.to_matrix(self.features)

    @property
    def names(self) -> list[str] | None:
        """The column names. NumPy and libsvm files have none."""
        return None if self.schema is None else list(self.schema.names)

    @property
    def keys(self) -> NDArray[Any]:
        """Each row's id, or else its number."""
        return self.rows if self.ids is None else self.ids

    @property
    def key_name(self) -> str:
        """The header for `keys`."""
        return "row" if self.ids is None else str(self.description["id"])


def read_dataset(
    path: PathLike,
    target: str | Sequence[str] | None = None,
    id: str | None = None,
    drop: Sequence[str] = (),
    *,
    groups: str | None = None,
    weights: str | None = None,
    categorical: Sequence[str] = (),
    spellings: str | None = None,
    reading: Reading | None = None,
    supervision: str = "labels",
    force_classes: bool = False,
    tag_separator: str | None = None,
) -> Dataset:
    """Read training rows. Every column without another role is a feature.

    `target`, `id`, `groups` and `weights` each name a column, or a .npy file with a value per row.
    `supervision` is an estimator's, or "auto" for labels or regression as the target suggests;
    `y` is then float for regression. Many distinct non-integer numbers are labels only with
    `force_classes`. Rows without a target are left out. With several targets, or one column of
    tags that are split at `tag_separator`, `y` is a frame with a column per output.
    """
    table = read_table(path, replace(reading or Reading(), spellings=spellings))
    if supervision in ("auto", "labels", "amounts"):
        target = target or roles.get_default_target(table)
    entries = [target] if isinstance(target, str) else target or ()
    table, targets = outputs.find_target_columns(table, entries)
    tag_separator = outputs.get_tag_separator(table, targets, tag_separator)
    target = targets[0] if len(targets) == 1 else None
    table, (id, groups, weights) = roles.find_role_columns(table, id, groups, weights)
    if table.matrix is not None and (drop or categorical):
        raise DataError(f"{path} has no named columns for --drop or --categorical.")
    taken = {*targets, id, groups, weights, *roles.find_listed_columns(table, drop)}
    forced = roles.find_listed_columns(table, categorical) - taken
    names = [name for name in table.data.columns if name not in taken and table.matrix is None]
    # A row counter is recognized before rows without a target are removed from it.
    identifiers = [
        name
        for name in names
        if name not in forced and (name in table.index or is_named_identifier(table, name))
    ]
    y: Any = None
    problems = []
    try:
        if len(targets) > 1:
            table, y = outputs.read_output_columns(table, targets, supervision)
        elif target is not None and tag_separator:
            y = outputs.read_tags(table, target, tag_separator, spellings)
        elif target is not None:
            supervision = (
                _infer_supervision(table, target) if supervision == "auto" else supervision
            )
            table, y = roles.read_target(table, target, supervision, spellings)
            if y.dtype.kind == "U" and not force_classes:
                _reject_regression_target(table, target)
    except DataError as error:
        problems.append(str(error))
    description: dict[str, Any] = {"target": target, "id": id, "weights": weights}
    if len(targets) > 1 or tag_separator:
        description |= {"targets": targets, "tag_separator": tag_separator}
    try:
        if table.matrix is None:
            data = _infer_dataset(table, names, identifiers, forced, description)
        else:
            data = _make_matrix_dataset(table, description)
    except DataError as error:
        problems.append(str(error))
    if problems:
        raise DataError("\n".join(problems))
    return replace(
        data,
        y=y,
        groups=roles.read_groups(table, groups),
        weights=roles.read_weights(table, weights),
    )


def read_for(
    model: FittedModel | HasFittedModel,
    path: PathLike,
    id: str | None = None,
    drop: Sequence[str] = (),
    reading: Reading | None = None,
) -> Dataset:
    """Read new rows for a fitted model, matching columns by name and parsing them as in training.

    Without `id`, the model's own id column is used if the file has it.
    """
    model = model if isinstance(model, FittedModel) else model.model_
    return match_dataset(model, read_table(path, reading), id, drop)


def match_dataset(model: FittedModel, table: Table, id: str | None, drop: Sequence[str]) -> Dataset:
    """Apply `read_for` to a table that has been read."""
    description, schema = model.columns.table, model.columns.schema
    if id is None and description.get("id"):
        id = table.match([description["id"]])[0]
    table, (id,) = roles.find_role_columns(table, id)
    description, width = description | {"id": id}, model.columns.count
    if table.matrix is not None:
        if schema is not None and schema.needs_frame:
            raise DataError(f"The model needs typed columns, and {table.source} is a matrix.")
        data = _make_matrix_dataset(table, description, model.columns.matrix_width)
        _check_width(table, data.X.shape[1], model.columns.matrix_width)
        return data
    if model.columns.names is not None:
        names = tuple(model.columns.names)
    else:  # The columns are matched by position.
        targets = table.match(description.get("targets") or [description.get("target") or ""])
        taken = {id, *targets, *table.index, *roles.find_listed_columns(table, drop)}
        names = tuple(name for name in table.data.columns if name not in taken)
        if schema is None:
            names = tuple(entry for name in names for entry in _list_entry_names(table, name))
        _check_width(table, len(names), width)
    if schema is None:
        return _make_dataset(table, _read_numeric_matrix(table, names), None, description)
    frame = match_table(table, schema, description, names)
    formulas.check_computed(table, frame, description.get("zero_shares", {}))
    data = _make_dataset(table, frame, schema, description)
    return replace(data, encode=model.embed_frame) if isinstance(model, RecordModel) else data


def _infer_supervision(table: Table, target: str) -> str:
    if count := roles.count_regression_values(table, target):
        table.notices.append(
            f"Column {target!r} has {count:,} distinct numbers, so it is a regression target. "
            "Pass --classify to treat them as classes."
        )
    return "amounts" if count else "labels"


def _reject_regression_target(table: Table, target: str) -> None:
    if count := roles.count_regression_values(table, target):
        problem = f"has {count:,} distinct numbers, so it is a measurement and not a class label."
        raise table.make_column_error(target, f"{problem} Pass --regress, or else --classify.")


def _infer_dataset(
    table: Table,
    names: Sequence[str],
    identifiers: Sequence[str],
    forced: set[str],
    description: dict[str, Any],
) -> Dataset:
    inferred, series = Schema.infer(table, forced, [n for n in names if n not in identifiers])
    unused = [column for column in inferred.columns if isinstance(column, Unused)]
    left_out = Schema((*map(Identifier, identifiers), *unused))
    table.notices.extend(left_out.notes)
    schema = Schema(tuple(column for column in inferred.columns if column not in unused))
    if not schema.columns:
        raise DataError(
            " ".join([f"{table.source} has no usable feature column.", *left_out.notes])
        )
    frame = pl.DataFrame([c for c in inferred.to_frame(series) if c.name not in left_out.names])
    description = description | {
        "categorical": sorted(forced & set(schema.names)),
        "decimal": table.reading.decimal,
        "day_first": table.reading.day_first,
        "gap_words": find_null_categories(frame, schema),
        "zero_shares": formulas.compute_zero_fractions(table, frame),
    }
    return replace(_make_dataset(table, frame, schema, description), left_out=[*left_out.columns])


def _make_dataset(
    table: Table, features: Any, schema: Schema | None, description: dict[str, Any]
) -> Dataset:
    ids = roles.read_ids(table, description["id"])
    return Dataset(table.source, features, schema, table.rows, ids, description, table.notices)


def _list_entry_names(table: Table, name: str) -> list[str]:
    """Return the column's name, or for a vector the name that `match_table` gives each entry."""
    column = table.get_column(name)
    if not isinstance(column.dtype, pl.List | pl.Array) or not column.count():
        return [name]
    return [f"{name}_{index}" for index in range(len(column.drop_nulls()[0]))]


def _read_numeric_matrix(table: Table, names: tuple[str, ...]) -> Matrix:
    """Return the matrix for a model that was fitted on one, which imputes missing values."""
    schema = Schema.from_numeric_names(names)
    X = schema.to_matrix(match_table(table, schema, {}))
    if missing_count := np.count_nonzero(np.isnan(X)):
        table.notices.append(f"Imputed {counted(int(missing_count), 'missing value')}.")
    return X


def _make_matrix_dataset(
    table: Table, description: dict[str, Any], width: int | None = None
) -> Dataset:
    X = table.matrix
    if not isinstance(X, np.ndarray):
        # A libsvm file states neither its first feature index nor its feature count.
        first = description.get("first_feature", 0 if 0 in X.indices else 1)
        X, description = X[:, first:], description | {"first_feature": first}
        X.resize(X.shape[0], width or X.shape[1])
        if unseen := table.matrix.nnz - X.nnz:
            table.notices.append(f"Ignored {counted(unseen, 'value')} of unseen features.")
    return _make_dataset(table, X, None, description)


def _check_width(table: Table, width: int, expected: int) -> None:
    if width != expected:
        can_drop = table.matrix is None and width > expected
        raise DataError(
            f"{table.source} has {counted(width, 'column')}, but the model expects {expected:,}."
            + (" Exclude the others with --drop." if can_drop else "")
        )
