"""Adding rows to a fitted model and removing them, without a refit."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from metricframe.kernel import Indices, Vector
from metricframe.model.added_classes import update_class_regions
from metricframe.model.categories import erase_unused_categories
from metricframe.model.class_weights import ClassWeight, compute_class_weights
from metricframe.model.fitted import PredictiveModel
from metricframe.neighbors.arrays import append_rows, ensure_writable
from metricframe.neighbors.reference_set import REMOVED, sum_by_class
from metricframe.predictors import Query
from metricframe.preprocessing.columns.schema import Schema


def add_rows(
    model: PredictiveModel,
    X: Any,
    y: NDArray[Any],
    sample_weight: Vector,
    names: NDArray[Any] | None = None,
    class_weight: ClassWeight = None,
    schema: Schema | None = None,
) -> None:
    """Append the checked rows `X`, whose labels or regression targets `y` are trusted.

    `schema` is the one that encoded `X`: the model's, with any new categories.
    """
    known_classes, known_category_counts = model.classes, model.columns.category_counts
    novelty, reference_set = model.get_novelty_calibration("add"), model.reference_set
    embedding, targets = model.embedding_map.embed_float32(X), y
    model.columns.schema, model.small_class_rule = schema, None
    if model.classes is not None and reference_set.class_counts is not None:
        if not np.isin(y, model.classes).all():
            _set_classes(model, np.union1d(model.classes, y))
        targets = model.classes.searchsorted(y)
        added_counts = sum_by_class(targets, sample_weight, len(model.classes))
        reference_set.class_counts = reference_set.class_counts + added_counts
        _update_class_weights(model, class_weight)
    kept = reference_set.add_rows(X, embedding, targets, sample_weight, names)
    compute_features = partial(model.embedding_map.compute_features, X[kept])
    if len(kept):
        model.predictor.add(reference_set, Query(embedding[kept], compute_features))
    if len(kept) and known_classes is not None and model.classes is not None and not issparse(X):
        new_classes = np.flatnonzero(~np.isin(model.classes, known_classes))
        update_class_regions(
            model, novelty, known_category_counts, X[kept], targets[kept], new_classes
        )
    model.novelty = novelty.include_rows(X)
    audit = model.audit
    audit.trust = append_rows(audit.trust, np.ones(y.shape))
    if audit.suggested_labels is not None:
        labels = y if model.classes is None else model.classes[targets]
        audit.suggested_labels = append_rows(audit.suggested_labels, labels)


def remove_rows(model: PredictiveModel, rows: Indices, class_weight: ClassWeight = None) -> None:
    """Erase these checked row numbers. A class is dropped with its last row."""
    model.get_novelty_calibration("remove")
    reference_set, audit = model.reference_set, model.audit
    counts_before, model.small_class_rule = reference_set.class_counts, None
    model.predictor.remove(reference_set, reference_set.remove_rows(rows))
    if model.columns.schema is not None and reference_set.keys is not None:
        model.columns.schema = erase_unused_categories(model.columns.schema, reference_set.keys)
    audit.trust = ensure_writable(audit.trust)
    audit.trust[rows] = np.nan
    if audit.expected_targets is not None:
        audit.expected_targets = ensure_writable(audit.expected_targets)
        audit.expected_targets[rows[rows < len(audit.expected_targets)]] = np.nan
    if audit.suggested_labels is not None:
        audit.suggested_labels = ensure_writable(audit.suggested_labels)
        audit.suggested_labels[rows] = "" if audit.suggested_labels.dtype.kind in "OSU" else 0
    if model.classes is None or counts_before is None:
        return
    is_dropped = (reference_set.class_counts == 0) & (counts_before > 0)
    if is_dropped.any():
        _replace_suggestions(model, model.classes, is_dropped)
        _set_classes(model, model.classes[~is_dropped])
    _update_class_weights(model, class_weight)


def _set_classes(model: PredictiveModel, classes: NDArray[Any]) -> None:
    assert model.classes is not None
    new_indices = np.where(np.isin(model.classes, classes), classes.searchsorted(model.classes), -1)
    model.reference_set.renumber_classes(new_indices, len(classes))
    model.predictor.renumber_classes(new_indices, len(classes))
    if model.class_regions is not None:
        model.class_regions.renumber_classes(new_indices, len(classes))
    if (fitted := model.fitted_class_indices) is not None:
        model.fitted_class_indices = np.where(fitted >= 0, new_indices[fitted], -1)
    model.classes = classes


def _update_class_weights(model: PredictiveModel, class_weight: ClassWeight) -> None:
    classes, class_counts = model.classes, model.reference_set.class_counts
    assert classes is not None
    assert class_counts is not None
    model.reference_set.set_class_weights(
        compute_class_weights(class_weight, classes, class_counts)
    )


def _replace_suggestions(
    model: PredictiveModel, classes: NDArray[Any], is_dropped: NDArray[np.bool_]
) -> None:
    """Where the suggested label is a dropped class, suggest the row's own label."""
    suggested, reference_set = model.audit.suggested_labels, model.reference_set
    if suggested is not None:
        samples = reference_set.sample_of_row
        rows = np.flatnonzero(np.isin(suggested, classes[is_dropped]) & (samples != REMOVED))
        # The label of a row of weight zero is not stored, so it takes that of sample 0.
        suggested[rows] = classes[reference_set.targets[samples[rows].clip(0)].astype(np.intp)]
