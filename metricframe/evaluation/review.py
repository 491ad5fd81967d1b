"""The audit as tables: the flagged rows, and the review file that a person fills in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe.evaluation.flags import find_flagged
from metricframe.files.review import LABEL_COLUMN, VERIFIED_COLUMN
from metricframe.kernel import Indices, Matrix
from metricframe.model.fitted import FittedModel
from metricframe.neighbors.averaging import Neighbors

NEIGHBOR_COUNT = 3


def count_flagged_by_class(model: FittedModel, y: NDArray[Any]) -> dict[Any, int]:
    """Return the number of flagged rows for each label that has any, the largest first."""
    labels, counts = np.unique(y[find_flagged(model, y)], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return dict(zip(labels[order].tolist(), counts[order].tolist(), strict=True))


def build_audit_table(model: FittedModel, y: NDArray[Any], indices: Indices) -> dict[str, Any]:
    """Return the columns that describe the training targets `y.ravel()[indices]`."""
    audit, given, columns = model.audit, y.ravel()[indices], {}
    if model.outputs is not None:
        columns["output"] = model.outputs.names[indices % y.shape[1]]
    if audit.suggested_labels is not None:
        columns |= {LABEL_COLUMN: given, "likelier_label": audit.suggested_labels.ravel()[indices]}
    elif audit.expected_targets is not None:
        expected, lower, upper = audit.expected_targets.reshape(-1, 3)[indices].astype(np.float32).T
        columns |= {"target": given, "expected": expected, "lower": lower, "upper": upper}
    return columns | {"trust": audit.trust.ravel()[indices].astype(float).round(4)}


def build_review_table(
    model: FittedModel,
    X: Any,
    y: NDArray[Any],
    rows: Indices,
    keys: NDArray[Any],
    key_name: str = "row",
    values: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the columns of the review file for these training rows, which `--verified` reads.

    Args:
        model: A model that was fitted on class labels.
        X: The training rows, as the schema's matrix.
        y: Their labels.
        rows: The indices of the rows to list.
        keys: The id or the number of each training row.
        key_name: The name of the column of `keys`.
        values: Further columns to show, with a value for each of `rows`.
    """
    nearest = find_nearest_rows(model, X, rows)[1]
    columns = {LABEL_COLUMN: y[rows], VERIFIED_COLUMN: [None] * len(rows)}
    columns |= build_audit_table(model, y, rows)
    for rank, neighbors in enumerate(nearest.T, start=1):
        columns |= {f"neighbor_{rank}": keys[neighbors], f"neighbor_{rank}_label": y[neighbors]}
    return join_columns(key_name, keys[rows], columns, values)


def find_nearest_rows(model: FittedModel, X: Any, rows: Indices) -> tuple[Matrix, Indices]:
    """Return the distances and indices of the nearest other rows of `X`, for each of `rows`."""
    embedding, indices = model.embedding_map.embed_float32(X), np.arange(X.shape[0])
    search = Neighbors(embedding, embedding[rows], (rows, indices))
    return search.find_nearest(min(NEIGHBOR_COUNT, len(indices) - 1))


def join_columns(
    key_name: str, keys: Any, columns: Mapping[str, Any], values: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Return the keys, `columns` and the user's `values`. Only `columns` are never renamed."""
    table = {_make_unique(key_name, columns): keys, **columns}
    for name, column in (values or {}).items():
        table[_make_unique(name, table)] = column
    return table


def _make_unique(name: str, taken: Mapping[str, Any]) -> str:
    return _make_unique(f"{name}_", taken) if name in taken else name
