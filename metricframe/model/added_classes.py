"""Deciding which added classes get a region of their own."""

import warnings

import numpy as np

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.model.class_regions import ClassRegions
from metricframe.model.fitted import PredictiveModel
from metricframe.neighbors.novelty import NoveltyCalibration
from metricframe.neighbors.ranges import ColumnRanges

SUFFICIENT_RECALL = 0.9
"""An added class with this leave-one-out recall needs no region of its own."""
RECALL_SAMPLE_SIZE = 50
"""The rows per class on which the recall is measured."""
MIN_CATEGORY_NOVELTY = 0.99
"""A new category identifies a class only in a column where ordinary rows seldom have one."""
MIN_RECALL, MIN_WARNING_ROW_COUNT = 0.5, 20
"""`add` warns of a class with no region, and a lower recall on at least this many rows."""


def update_class_regions(
    model: PredictiveModel,
    novelty: NoveltyCalibration,
    category_counts: Vector,
    X: Matrix,
    labels: Indices,
    new_classes: Indices,
) -> None:
    """Account for the samples just added. `novelty` and `category_counts` are from before them."""
    assert model.classes is not None
    is_categorical = np.isfinite(category_counts)
    half_counts = (category_counts - 1) / 2
    known = ColumnRanges(
        np.where(is_categorical, half_counts, novelty.ranges.centers),
        np.where(is_categorical, half_counts, novelty.ranges.half_widths),
    )
    regions = model.class_regions or ClassRegions.from_shared_box(known, len(model.classes))
    separating = {}
    for label in np.intersect1d(new_classes, labels).tolist():
        rows = X[labels == label]
        columns = _find_separating_columns(rows, regions.boxes[0], novelty, is_categorical)
        if columns.any() or len(rows) >= MIN_WARNING_ROW_COUNT:
            separating[label] = columns
    for label, recall in _measure_recalls(model, labels, list(separating)).items():
        if separating[label].any() and recall < SUFFICIENT_RECALL:
            regions.add_region(label, X[labels == label], separating[label])
        elif recall < MIN_RECALL:
            warnings.warn(
                f"The added class {model.classes.tolist()[label]!r} has a leave-one-out recall of "
                f"{recall:.0%}: the metric was fitted without it. Fit again with its rows.",
                stacklevel=4,
            )
    if len(regions.boxes) > 1:
        regions.include_rows(X, labels)
        model.class_regions = regions


def _find_separating_columns(
    X: Matrix, shared: ColumnRanges, novelty: NoveltyCalibration, is_categorical: Mask
) -> Mask:
    """Return the columns in which most of the rows `X` lie outside the shared box."""
    # Single ordinary rows exceed the range by up to the margin; a median varies less.
    limits = np.where(is_categorical, 1, max(1, novelty.margin / np.sqrt(len(X))))
    is_outside = np.abs(X - shared.centers) > limits * shared.half_widths
    is_separating = 2 * is_outside.sum(axis=0) > len(X)
    if novelty.is_time is not None:
        is_separating &= ~novelty.is_time
    if novelty.unseen_novelty is not None:
        is_separating &= ~is_categorical | (novelty.unseen_novelty >= MIN_CATEGORY_NOVELTY)
    return is_separating


def _measure_recalls(
    model: PredictiveModel, labels: Indices, classes: list[int]
) -> dict[int, float]:
    """Return the leave-one-out recall of `classes` on the last samples, which have `labels`."""
    if not classes:
        return {}
    chosen = np.concatenate([np.flatnonzero(labels == c)[:RECALL_SAMPLE_SIZE] for c in classes])
    samples = len(model.reference_set) - len(labels) + chosen
    predicted = model.predictor.predict_leave_one_out(model.reference_set, samples).mean.argmax(1)
    return {c: float(np.mean(predicted[labels[chosen] == c] == c)) for c in classes}
