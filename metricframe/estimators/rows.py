"""Validating the rows that users pass: arrays, sparse matrices and frames."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from metricframe.kernel import DataError, Matrix, SettingError, Vector
from metricframe.preprocessing.columns.frames import collect_frame, is_frame
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.training import TrainingTable
from metricframe.preprocessing.sparse import to_dense
from metricframe.preprocessing.validation import check_values
from metricframe.tasks.targets import encode_groups

MAX_DENSE_SIZE = 50_000_000
"""A fit holds several copies of the rows, and each of these would be 400 MB."""
WEIGHT_RANGE, WEIGHT_RATIO = 1e30, 1e20
"""Weights that are further from 1, or from each other, overflow or vanish in float32."""
FLOAT_TYPES = (np.float64, np.float32, np.float16)


class TrainingInput(NamedTuple):
    """What reading a training frame leaves for the fit, which takes it from the estimator."""

    table: TrainingTable | None = None
    notes: Sequence[str] = ()


def check_rows(estimator: Any, X: Any, reset: bool) -> Matrix:
    """Return `X` as a float array, without copying one; or as a CSR array if sparse and wide.

    A frame is encoded by the estimator's schema. With `reset`, the estimator discards any earlier
    fit and records the columns; without it, they must match the recorded ones.
    """
    if reset:
        return _record_columns(estimator, X, None, None, None)
    schema = estimator.schema_
    if schema is None or not is_frame(X):
        return _check_array(estimator, X, reset=False)
    return encode_frame(schema, _match_columns(estimator, X))


def encode_frame(schema: Schema, frame: Any) -> Matrix:
    """Return the checked matrix of a frame that has the schema's columns."""
    _check_not_empty(frame)
    return check_values(schema.to_matrix(frame), schema, schema.matrix_names)


def parse_frame(estimator: Any, X: Any) -> pl.DataFrame:
    """Return a frame with each column parsed to the type that it had in training."""
    schema: Schema = estimator.schema_
    return schema.to_frame(schema.parse(RawFrame.from_frame(_match_columns(estimator, X))))


def _match_columns(estimator: Any, X: Any) -> Any:
    X = collect_frame(X)
    if table := getattr(estimator, "table_", None):
        # A model from the command line finds its columns by name, as the commands do.
        from metricframe.files.matching import match_frame

        X = match_frame(X, estimator.schema_, table)
    validate_data(estimator, X, reset=False, skip_check_array=True)
    return X


def discard_fit(estimator: Any) -> None:
    """Delete the attributes of an earlier fit."""
    for name in [name for name in vars(estimator) if name.endswith(("_", "_training_input"))]:
        delattr(estimator, name)


def get_categorical_names(estimator: Any) -> set[str]:
    """Return the column names in the `categorical` parameter."""
    names = estimator.categorical
    return set() if names is None else set(map(str, [names] if isinstance(names, str) else names))


def _record_columns(estimator: Any, X: Any, y: Any, groups: Any, sample_weight: Any) -> Matrix:
    discard_fit(estimator)
    estimator.schema_, categorical = None, estimator.categorical
    if not is_frame(X):
        if categorical is not None:
            raise SettingError("categorical names columns of a frame, but X is not a frame.")
        X = _check_array(estimator, X, reset=True)
        if not issparse(X) and np.isnan(X.min()):  # A schema brings imputation and indicators.
            estimator.schema_ = Schema.from_numeric_names(list(map(str, range(X.shape[1]))))
        return X
    X = collect_frame(X)
    _check_not_empty(X)
    frame = RawFrame.from_frame(X)
    schema, series = Schema.infer(frame, get_categorical_names(estimator))
    validate_data(estimator, X, reset=True, skip_check_array=True)
    if set(schema.kinds) <= {"empty", "id"}:
        raise DataError(" ".join(["X has no usable column.", *schema.notes]))
    table = None
    if schema.has_fitted_encoders:
        supervision = _encode_supervision(estimator, y, groups, sample_weight, len(frame.rows))
        table = TrainingTable(schema, series, *supervision, seed=estimator.check_settings().seed)
        schema, matrix = table.schema, table.X
    else:
        view = schema.get_view(X)
        matrix = schema.encode(schema.prepare(series)) if view is None else view
    estimator.schema_ = schema
    estimator._training_input = TrainingInput(table, [*schema.notes, *frame.notices])
    return check_values(matrix, schema, schema.matrix_names)


def _encode_supervision(
    estimator: Any, y: Any, groups: Any, sample_weight: Any, row_count: int
) -> tuple[Any, Vector | None, Any]:
    """Return the target, weights and groups as the column encoders take them."""
    if y is None:
        return None, None, None
    target: Any
    with warnings.catch_warnings(action="ignore"):  # The estimator validates `y` again.
        target = estimator.select_task_type(y).read_targets(y, row_count).values
    return target, check_weights(sample_weight, row_count), encode_groups(groups, row_count)


def _check_array(estimator: Any, X: Any, reset: bool) -> Matrix:
    schema = estimator.schema_
    if schema is not None and schema.needs_frame:
        raise DataError("The model was fitted on a frame with typed columns, so it needs a frame.")
    options = {"accept_sparse": "csr", "dtype": FLOAT_TYPES, "ensure_all_finite": False}
    if schema is None or len(schema.sources) == len(schema.names):
        if reset or not _is_validated(estimator, X):
            X = validate_data(estimator, X, reset=reset, **options)
        return check_values(X, schema, getattr(estimator, "feature_names_in_", None))
    X = check_array(X, **options)  # The entries of a vector column.
    if X.shape[1] != len(schema.sources):
        raise DataError(f"X has {X.shape[1]} columns, but the model expects {len(schema.sources)}.")
    return check_values(X, schema, schema.matrix_names)


def _is_validated(estimator: Any, X: Any) -> bool:
    """Return whether `validate_data`, which costs as much as a search, would have no effect."""
    return (
        type(X) is np.ndarray
        and X.dtype in FLOAT_TYPES
        and X.shape[1:] == (estimator.n_features_in_,)
        and len(X) > 0
        and not hasattr(estimator, "feature_names_in_")
    )


def _check_not_empty(frame: Any) -> None:
    if not min(frame.shape):
        rows, columns = frame.shape
        raise DataError(f"X has {rows} samples and {columns} features; it needs some of each.")


def check_training_rows(
    estimator: Any, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None
) -> Matrix:
    """Apply `check_rows` for a fit, and fit the column encoders to the rows' supervision.

    Sparse rows stay sparse, unless the feature map needs them dense.
    """
    X = _record_columns(estimator, X, y, groups, sample_weight)
    if not issparse(X) or estimator.check_settings().general_method.feature_map.is_linear:
        return X
    if X.shape[0] * X.shape[1] > MAX_DENSE_SIZE:
        raise DataError(
            f"The features need a dense copy of X, and its {X.shape[0]:,} × {X.shape[1]:,} values "
            f"exceed the limit of {MAX_DENSE_SIZE:,}. Use features='linear', or reduce X first "
            "with TruncatedSVD."
        )
    return to_dense(X)


def check_weights(sample_weight: Any, count: int) -> Vector:
    """Return a weight for each of `count` rows, pairs or tuples."""
    if sample_weight is None:
        return np.ones(count)
    try:
        weights = np.array(np.asarray(sample_weight), dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"sample_weight must hold numbers: {error}") from error
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,):
        raise DataError(f"sample_weight has shape {weights.shape}, but {count} weights are needed.")
    for index in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
        raise DataError(
            f"sample_weight is {weights[index]} at index {index}; it must be finite and >= 0."
        )
    if not weights.any():
        raise DataError("Every weight in sample_weight is zero, so there is nothing to learn from.")
    smallest, largest = weights[weights > 0].min(), weights.max()
    if smallest < 1 / WEIGHT_RANGE or largest > WEIGHT_RANGE or largest > WEIGHT_RATIO * smallest:
        raise DataError(
            f"sample_weight runs from {smallest:g} to {largest:g}. Keep weights within a factor of "
            f"{WEIGHT_RATIO:g} of each other and {WEIGHT_RANGE:g} of 1, or make the smallest 0."
        )
    return weights
