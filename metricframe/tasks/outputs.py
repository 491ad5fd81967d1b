"""Reading a `y` with several outputs: columns of regression targets, or tags."""

from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from metricframe._text import listed
from metricframe.kernel import DataError
from metricframe.tasks.row_data import Outputs, Targets, check_output_size


def has_several_columns(y: Any) -> bool:
    """Return whether `y` is a matrix, a frame or a list of rows, with more than one column."""
    if isinstance(y, list | tuple):
        return bool(y) and _is_collection(y[0]) and len(y[0]) > 1
    shape = getattr(y, "shape", None) or np.shape(np.asarray(y))
    return len(shape) == 2 and shape[1] > 1


def has_tag_sets(y: Any) -> bool:
    """Return whether each entry of `y` is a collection of tag names, and not a row of numbers."""
    if not (isinstance(y, list | tuple) or len(getattr(y, "shape", ())) == 1):
        return False
    if not len(y) or not _is_collection(next(iter(y))) or not all(map(_is_collection, y)):
        return False
    is_set = any(isinstance(row, set | frozenset) for row in y)
    if is_set or any(len(row) != len(next(iter(y))) for row in y):
        return True
    return len(next(iter(y))) != 1 and all(isinstance(tag, str) for tag in next(iter(y)))


def read_columns(y: Any, row_count: int, known: Outputs | None = None) -> Targets:
    """Return `y` as a numeric matrix. A frame's columns are put in the order of `known` names."""
    columns = getattr(y, "columns", None)
    names = np.array(list(map(str, columns))) if columns is not None else None
    check_output_size(*getattr(y, "shape", (0, 0))[:2])
    try:
        values = y.toarray() if issparse(y) else np.asarray(y)
        values = values if values.dtype.kind in "biuf" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"y has several columns, which must be numeric and not missing ({error}). For several "
            "columns of classes, use sklearn.multioutput.MultiOutputClassifier."
        ) from error
    column_count = values.shape[-1] if known is None else len(known.names)
    if values.shape != (row_count, column_count):
        raise DataError(f"y has shape {values.shape}; expected {(row_count, column_count)}.")
    if names is not None and len(set(names)) < len(names):
        raise DataError(f"The columns of y must have distinct names; got {_list_names(names)}.")
    if known is not None and names is not None and known.names.dtype.kind == "U":
        values = values[:, np.argsort(_find_indices(names.tolist(), known.names))]
    outputs = known or Outputs(np.arange(column_count) if names is None else names)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise DataError(
            f"y is missing, NaN or infinite in row {row}, column "
            f"{outputs.names[column].item()!r}; leave that row out."
        )
    return Targets(values, outputs=outputs)


def read_indicators(y: Any, row_count: int, known: Outputs | None = None) -> Targets:
    """Return an int8 indicator matrix, from a matrix or from a collection of tags per row."""
    if has_tag_sets(y) or (known is not None and _has_names_of(y, known)):
        return _encode_tag_sets(y, row_count, known)
    values, _, outputs = read_columns(y, row_count, known)
    assert outputs is not None
    for row, column in np.argwhere((values != 0) & (values != 1))[:1]:
        raise DataError(
            f"y has several columns, so it must hold tag indicators, 0 or 1; row {row}, column "
            f"{outputs.names[column].item()!r} has {values[row, column]}. For regression targets, "
            "use MetricRegressor; for several columns of classes, MultiOutputClassifier."
        )
    outputs = known or Outputs(outputs.names, np.array([0, 1], values.dtype))
    return Targets(values.astype(np.int8), outputs=outputs)


def _encode_tag_sets(y: Any, row_count: int, known: Outputs | None) -> Targets:
    if len(y) != row_count:
        raise DataError(f"y has {len(y)} entries, but there are {row_count} rows.")
    tags = list(chain.from_iterable(y))
    if not (
        all(isinstance(tag, str) for tag in tags)
        or all(isinstance(tag, int | np.integer) for tag in tags)
    ):
        raise DataError("The tags in y must be all strings or all integers, with none missing.")
    outputs = known or Outputs(np.array(sorted(set(tags))), np.array([0, 1]))
    check_output_size(row_count, len(outputs.names))
    values = np.zeros((row_count, len(outputs.names)), np.int8)
    values[np.arange(row_count).repeat(list(map(len, y))), _find_indices(tags, outputs.names)] = 1
    return Targets(values, outputs=outputs)


def _has_names_of(y: Any, known: Outputs) -> bool:
    """Whether `y` is a list with exactly one of a model's string tags per row."""
    is_list = isinstance(y, list | tuple) or len(getattr(y, "shape", ())) == 1
    is_single = is_list and all(_is_collection(row) and len(row) == 1 for row in y)
    return is_single and known.names.dtype.kind == "U"


def _find_indices(names: list[Any], known_names: NDArray[Any]) -> list[int]:
    indices = {name: index for index, name in enumerate(known_names.tolist())}
    if unknown := sorted(set(names) - indices.keys()):
        raise DataError(
            f"y has {_list_names(unknown)}, but the model's outputs are "
            f"{_list_names(known_names)}. Fit again to add a tag or a target."
        )
    return [indices[name] for name in names]


def _is_collection(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Collection) and not is_scalar


def _list_names(names: Any) -> str:
    return listed(list(map(repr, np.asarray(names).tolist())))
