"""Conformal novelty: how far a row is from the reference set, relative to held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from metricframe.geometry.nearest_neighbors import exact_distances
from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.neighbors.ranges import ColumnRanges
from metricframe.neighbors.reference_set import ReferenceSet

EQUALITY_TOLERANCE = 1e-6
"""Two float32 embeddings are equal if their distance is under this fraction of their length."""
MAX_DUPLICATE_COUNT = 8
"""A row that equals this many training rows has the lowest nonconformity score."""
RECENT_TIME = 0.8
"""Stands in for a later time, in a range from -1 to 1. At the very end, neighbors are sparser."""


class ClassSummary(NamedTuple):
    """The class index of each sample, and the mean embedding of each class."""

    labels: Indices
    means: Matrix


def score_nonconformity(
    queries: Matrix,
    distances: Matrix,
    samples: Indices,
    counts: Vector,
    classes: ClassSummary | None,
    own_samples: Indices | None = None,
) -> Vector:
    """Return each query's distance to its nearest sample, or minus the count of its duplicates.

    With classes, the distance is the geometric mean of that and the one to the sample's class mean.

    Args:
        queries: The embedded rows.
        distances: The precise distances to each query's nearest `samples`.
        samples: `MAX_DUPLICATE_COUNT` indices per query.
        counts: The number of rows that each sample represents. They rank the queries of discrete
            data, whose distances are nearly all zero.
        classes: Those of the samples, if they have any.
        own_samples: If the queries are samples, their indices, to leave out of the class means.
    """
    is_equal = distances <= EQUALITY_TOLERANCE * np.linalg.norm(queries, axis=1, keepdims=True)
    duplicate_counts = (is_equal * counts[samples]).sum(axis=1).clip(max=MAX_DUPLICATE_COUNT)
    scores = distances.min(axis=1)
    if classes is not None:
        nearest_classes = classes.labels[samples[range(len(samples)), distances.argmin(axis=1)]]
        to_mean = exact_distances(classes.means, queries, nearest_classes[:, None])[:, 0]
        if own_samples is not None:
            own_counts = (classes.labels[own_samples] == nearest_classes) * counts[own_samples]
            remainder = 1 - own_counts / np.bincount(classes.labels, counts)[nearest_classes]
            to_mean /= np.where(remainder > 0, remainder, 1)
        scores = np.sqrt(np.multiply(scores, to_mean, out=scores, where=np.isfinite(scores)))
    return np.where(duplicate_counts > 0, -duplicate_counts, scores)


@dataclass(frozen=True, eq=False)
class NoveltyCalibration:
    """The distribution of held-out training rows."""

    quantiles: Vector
    """Of their nonconformity scores, at evenly spaced levels."""
    ranges: ColumnRanges
    margin: float
    """The extent beyond which a row has novelty 1, whatever its distance in the metric."""
    is_time: Mask | None = None
    """The columns that hold dates or a time axis, in which every new row may be later."""
    unseen_novelty: Vector | None = None
    """Per column: the least novelty of a row that has an unseen category in it."""

    def replace_later_times(self, X: Any) -> Any:
        """Return `X` with each time after the training period replaced by one near its end."""
        if self.is_time is None or not self.is_time.any() or issparse(X):
            return X
        is_later = self.is_time & (self.ranges.standardize(X) > 1)
        return np.where(is_later, self.ranges.centers + RECENT_TIME * self.ranges.half_widths, X)

    def score_unseen_categories(self, is_unseen: Mask) -> Vector | float:
        """Return each row's novelty on account of its unseen categories alone."""
        return 0.0 if self.unseen_novelty is None else (is_unseen * self.unseen_novelty).max(axis=1)

    def compute_novelty(self, X: Any, embedding: Matrix, reference_set: ReferenceSet) -> Vector:
        """Return, for each row of `X`, the fraction of held-out rows with a lower score."""
        index = reference_set.prepare_index()
        distances, samples = index.search_precisely(embedding, MAX_DUPLICATE_COUNT)
        classes = None
        if reference_set.class_counts is not None:
            labels = reference_set.targets.astype(np.intp, copy=False)
            classes = ClassSummary(labels, reference_set.class_means)
        scores = score_nonconformity(embedding, distances, samples, reference_set.counts, classes)
        fractions = self.quantiles.searchsorted(scores) / len(self.quantiles)
        return np.where(self.ranges.compute_extents(X) > self.margin, 1.0, fractions)

    def include_rows(self, X: Any) -> Self:
        """Return the calibration for a reference set to which `X` was added."""
        return replace(self, ranges=self.ranges.include_rows(X))

    def validate(self) -> None:
        """Check the values that were read from a model file."""
        quantiles, ranges = self.quantiles, self.ranges
        is_sorted = quantiles.ndim == 1 and len(quantiles) and all(quantiles[:-1] <= quantiles[1:])
        if not is_sorted or ranges.centers.shape != ranges.half_widths.shape:
            raise ValueError("its novelty calibration is unsorted, or has the wrong shape")
