"""Validation of the arguments of `write_report`."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from metricframe.estimators.base import MetricEstimator
from metricframe.estimators.rows import check_weights, parse_frame
from metricframe.evaluation.samples import SampleKind, Samples
from metricframe.kernel import DataError, Indices
from metricframe.model.fitted import FittedModel, PairModel, PredictiveModel
from metricframe.preprocessing.columns.frames import get_row_names, is_frame
from metricframe.tasks.catalog import read_added_targets
from metricframe.tasks.targets import encode_groups


def check_samples(
    estimator: MetricEstimator,
    X: Any,
    y: Any,
    pairs: Any,
    tuples: Any,
    groups: Any,
    sample_weight: Any,
) -> Samples:
    """Collect the training data, which must have the sizes that were given to `fit`."""
    frame = parse_frame(estimator, X) if is_frame(X) and estimator.schema_ else None
    X, model = estimator._check_rows(X), estimator.model_
    kind, count = estimator.supervision, len(model.audit.trust)
    if model.outputs is not None:
        kind = "tags" if model.has_tags else "amounts"
        y = None if y is None else read_added_targets(y, X.shape[0], None, model.outputs)
    elif y is not None:
        y = np.ravel(y)
    if isinstance(model, PairModel) and y is None and model.matches_only:
        kind = "matches"
    required = {
        "labels": {"X": X, "y": y},
        "amounts": {"X": X, "y": y},
        "tags": {"X": X, "y": y},
        "pairs": {"pairs": pairs, "y": y},
        "matches": {"pairs": pairs},
        "tuples": {"tuples": tuples},
    }
    for name, given in required[kind].items():
        if given is None or (given.shape[0] if name == "X" else len(given)) != count:
            raise DataError(f"The report needs {name} as it was given to fit: {count:,} entries.")
    constraints = {"pairs": pairs, "tuples": tuples}.get(estimator.supervision)
    if constraints is not None:
        constraints = _check_constraints(estimator.supervision, constraints, X.shape[0])
    return Samples(
        kind=cast(SampleKind, kind),
        X=X,
        y=y,
        constraints=constraints,
        groups=encode_groups(groups, X.shape[0]),
        sample_weight=None if sample_weight is None else check_weights(sample_weight, count),
        frame=frame,
        columns=estimator._get_task_columns(),
    )


def resolve_row_names(
    model: FittedModel, X: Any, given: Sequence[Any] | None, row_count: int
) -> Any:
    """Return the given names, or else a frame's index or the model's own, or else `None`."""
    if given is not None:
        if len(given) != row_count:
            raise DataError(f"row_names has {len(given):,} entries, but X has {row_count:,} rows.")
        return np.asarray(given)
    index = get_row_names(X) if is_frame(X) else None
    if index is None and isinstance(model, PredictiveModel):
        return model.reference_set.row_names
    return index


def resolve_column_names(model: FittedModel, given: Sequence[str] | None) -> list[str]:
    """Return the given names, or else those that `fit` saw, or else x0, x1 and so on."""
    width = model.columns.count
    names = model.columns.names if given is None else given
    if names is None:
        return [f"x{index}" for index in range(width)]
    if len(names) != width:
        raise DataError(f"column_names has {len(names):,} entries, but X has {width:,} columns.")
    return list(map(str, names))


def resolve_target_names(model: FittedModel, y: Any) -> list[str]:
    """Return the outputs' names, or the target's name in the training file or in the series `y`."""
    if model.outputs is not None:
        return list(map(str, model.outputs.names))
    return [str(model.columns.table.get("target") or getattr(y, "name", None) or "target")]


def _check_constraints(name: str, constraints: Any, row_count: int) -> Indices:
    constraints = np.asarray(constraints)
    if constraints.ndim != 2 or not 0 <= constraints.min() <= constraints.max() < row_count:
        raise DataError(f"The report needs {name} as row indices of X, from 0 to {row_count - 1}.")
    return constraints.astype(np.intp)
