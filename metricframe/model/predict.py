"""Queries against the reference set. `X` is always the schema's matrix."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe.geometry import chunks
from metricframe.kernel import Indices, Matrix, SettingError, Vector, check_number
from metricframe.model.fitted import PredictiveModel
from metricframe.neighbors.small_classes import SmallClassRule
from metricframe.predictors import Query
from metricframe.preprocessing.sparse import to_dense

BLOCK_SIZE = 1 << 23
"""The number of values in the features or the outputs of one block of rows."""
TAG_SMOOTHING = 2e-5
"""It keeps a probability off 0 and 1, where all neighbors agree."""
MIN_ROW_SIZE = 256
"""An allowance for each row's list of neighbors."""


def make_query(model: PredictiveModel, X: Any) -> Query:
    """Embed `X`, and defer its features until a predictor reads them."""
    embedding_map = model.embedding_map
    return Query(embedding_map.embed_float32(X), partial(embedding_map.compute_features, X))


def iterate_queries(model: PredictiveModel, X: Any) -> Iterator[tuple[slice, Query]]:
    """Split `X` into blocks of rows that bound the memory of a prediction."""
    names = model.outputs.names if model.outputs else model.classes
    row_size = max(MIN_ROW_SIZE, 0 if names is None else len(names), model.embedding_map.width)
    for rows in chunks(X.shape[0], max(1, BLOCK_SIZE // row_size)):
        yield rows, make_query(model, X[rows])


def predict_outputs(model: PredictiveModel, X: Any) -> Matrix:
    """Return class probabilities or expected targets, with shape `(rows, outputs)`."""
    return np.concatenate(list(_predict_blocks(model, X)))


def predict_intervals(model: PredictiveModel, X: Any, coverage: float) -> Matrix:
    """Return bounds on the regression targets, with shape `(rows, outputs, 2)`."""
    check_number("coverage", coverage, 0, 1, "()")
    predict = partial(model.predictor.predict_interval, model.reference_set, coverage=coverage)
    return np.concatenate([predict(query) for _, query in iterate_queries(model, X)])


def predict_classes(model: PredictiveModel, X: Any) -> NDArray[Any]:
    """Return each row's most probable class, without holding every probability at once.

    With tags, return the indicator matrix of those that are more probable than not.
    """
    if model.outputs and (values := model.outputs.indicator_values) is not None:
        is_predicted = np.concatenate([each > 0.5 for each in _predict_blocks(model, X)])
        return is_predicted.astype(values.dtype)
    assert model.classes is not None
    return model.classes[
        np.concatenate([each.argmax(axis=1) for each in _predict_blocks(model, X)])
    ]


def compute_novelty(model: PredictiveModel, X: Any) -> Vector:
    """Return, for each row, the fraction of held-out training rows that conformed better."""
    calibration = model.get_novelty_calibration("novelty")
    X, category_counts = calibration.replace_later_times(X), model.columns.category_counts
    novelty = np.empty(X.shape[0])
    for rows, query in iterate_queries(model, X):
        novelty[rows] = calibration.compute_novelty(X[rows], query.embedding, model.reference_set)
        if model.columns.categorical.any():
            by_category = calibration.score_unseen_categories(X[rows] >= category_counts)
            novelty[rows] = np.maximum(novelty[rows], by_category)
    return novelty


def find_neighbors(
    model: PredictiveModel, X: Any, count: int, within: Sequence[str] = ()
) -> tuple[Matrix, Indices]:
    """Return the distances to the nearest samples that equal each row in the columns `within`.

    Where too few do, the distance is infinite and the sample is `NOT_FOUND`.
    """
    reference_set, columns = model.reference_set, [_find_key_column(model, each) for each in within]
    queries = model.embedding_map.embed_float32(X)
    if not columns or reference_set.keys is None:
        return reference_set.prepare_index().search_precisely(queries, count)
    return reference_set.keys.search_within(
        reference_set.index, reference_set.index_kind, X, queries, np.unique(columns), count
    )


def _find_key_column(model: PredictiveModel, name: str) -> int:
    """Return the matrix column that holds the code or the value of the input column `name`."""
    keys = model.reference_set.keys
    if keys is None:
        raise SettingError("within requires a model fitted on a frame, in model format 3.")
    column = model.columns.find_matrix_column(name)
    if column not in keys.columns:
        raise SettingError(
            f"within cannot use column {name!r}: the model stores only the columns of categories, "
            "integers and other repeated values."
        )
    return column


def _predict_blocks(model: PredictiveModel, X: Any) -> Iterator[Matrix]:
    for rows, query in iterate_queries(model, X):
        outputs = model.predictor.predict(model.reference_set, query)
        if model.uses_small_class_rule:
            if model.small_class_rule is None:
                neighbor_count = model.predictor.get_neighbor_count()
                model.small_class_rule = SmallClassRule.fit(model.reference_set, neighbor_count)
            rule = model.small_class_rule
            outputs = rule.adjust_probabilities(model.reference_set, query.embedding, outputs)
        if model.has_tags:
            outputs = TAG_SMOOTHING / 2 + (1 - TAG_SMOOTHING) * outputs.clip(0, 1)
        if model.class_regions is not None:
            values = to_dense(X[rows])
            values = np.where(values >= model.columns.category_counts, np.nan, values)
            outputs = model.class_regions.adjust_probabilities(values, outputs)
        yield outputs
