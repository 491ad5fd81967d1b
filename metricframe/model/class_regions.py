"""Separating added classes along columns that the metric ignores.

The metric is fitted before such a class exists, and the model does not store the rows needed to
refit it. It does know each column's range, so a class outside that range can still be recognized.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.neighbors.ranges import ColumnRanges

SHARED_REGION = 0
"""The region of every class that has none of its own."""
OUTSIDE_FACTOR = 1e-4
"""The factor on the probability of a class whose region is not the nearest to the query."""
MIN_PROBABILITY = 1e-2
"""Added, before normalizing, to the probability of a class whose own region is the nearest."""


@dataclass(eq=False)
class ClassRegions:
    """Boxes in the input space. A class's own box differs from the shared one in some columns."""

    boxes: list[ColumnRanges]
    """The shared box is first. The others are unbounded in the columns where they follow it."""
    region_of_class: Indices

    @classmethod
    def from_shared_box(cls, box: ColumnRanges, class_count: int) -> Self:
        return cls([box], np.full(class_count, SHARED_REGION))

    def add_region(self, class_index: int, X: Matrix, is_separating: Mask) -> None:
        """Give a class, whose rows are `X`, its own box in the separating columns."""
        self.region_of_class[class_index] = len(self.boxes)
        self.boxes.append(ColumnRanges.from_rows(X, ~is_separating))

    def include_rows(self, X: Matrix, labels: Indices) -> None:
        """Widen the box of each row's class to contain the row."""
        regions = self.region_of_class[labels]
        for region in np.unique(regions).tolist():
            self.boxes[region] = self.boxes[region].include_rows(X[regions == region])

    def renumber_classes(self, new_indices: Indices, class_count: int) -> None:
        """Move class `i` to `new_indices[i]`, and drop the box of a class whose index is -1."""
        regions, is_kept = np.full(class_count, SHARED_REGION), new_indices >= 0
        regions[new_indices[is_kept]] = self.region_of_class[is_kept]
        used = np.union1d(regions, [SHARED_REGION])
        self.boxes = [self.boxes[region] for region in used.tolist()]
        self.region_of_class = used.searchsorted(regions)

    def adjust_probabilities(self, X: Matrix, probabilities: Matrix) -> Matrix:
        """Concentrate each row's probability on the classes whose box is nearest to it."""
        distances = self._measure_distances(X)
        is_nearest = distances <= distances.min(axis=1, keepdims=True)
        is_allowed = is_nearest[:, self.region_of_class]
        lower_bounds = MIN_PROBABILITY * ~is_nearest[:, [SHARED_REGION]]
        weights = np.where(is_allowed, probabilities + lower_bounds, OUTSIDE_FACTOR * probabilities)
        return weights / weights.sum(axis=1, keepdims=True)

    def validate(self) -> None:
        """Check the values that were read from a model file."""
        if not 0 <= self.region_of_class.min() <= self.region_of_class.max() < len(self.boxes):
            raise ValueError("its class regions are out of range")

    def _measure_distances(self, X: Matrix) -> Matrix:
        """Return the squared distance from each row to each box, minus that to the shared box."""
        shared, distances = self.boxes[SHARED_REGION], np.zeros((len(X), len(self.boxes)))

        def measure_excess(box: ColumnRanges, columns: Indices) -> Vector:
            excess = np.abs(X[:, columns] - box.centers[columns]) - box.half_widths[columns]
            return np.nansum(np.square(excess.clip(0) / shared.units[columns]), axis=1)

        for region, box in enumerate(self.boxes[1:], start=1):
            columns = np.flatnonzero(np.isfinite(box.half_widths))
            distances[:, region] = measure_excess(box, columns) - measure_excess(shared, columns)
        return distances
