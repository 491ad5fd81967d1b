"""Constraints as arrays of row indices."""

from typing import NamedTuple

import numpy as np

from metricframe.geometry import pair_distances
from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.preprocessing.duplicates import find_distinct_tuples


class Constraints(NamedTuple):
    """Pairs or quadruplets, one per row of `members`. A quadruplet's label is always true."""

    members: Indices
    labels: Mask
    weights: Vector | None = None
    groups: Indices | None = None

    def take(self, chosen: Indices | Mask) -> Constraints:
        members, labels, weights, groups = self
        return Constraints(
            members[chosen],
            labels[chosen],
            None if weights is None else weights[chosen],
            None if groups is None else groups[chosen],
        )


def measure_distances(embedded: Matrix, members: Indices) -> Matrix:
    """Return the distance, not squared, within each pair of each constraint."""
    return np.sqrt(pair_distances(embedded, members.reshape(-1, 2))).reshape(len(members), -1)


def merge_constraints(constraints: Constraints) -> Constraints:
    """Merge equal constraints of the same label into the first, and sum their weights."""
    codes = find_distinct_tuples(np.c_[constraints.members, constraints.labels])[1]
    totals = np.bincount(codes, constraints.weights).astype(float)
    return constraints._replace(weights=totals[codes]).take(
        np.sort(np.unique(codes, return_index=True)[1])
    )


def assign_row_groups(members: Indices, labels: Mask, constraint_groups: Indices) -> Indices:
    """Give each row the group of one constraint: preferably a similar pair that lists it first."""
    constraint, position = np.indices(members.shape).reshape(2, -1)
    by_preference = np.lexsort((position, ~labels[constraint]))
    first_occurrence = np.unique(members.ravel()[by_preference], return_index=True)[1]
    return constraint_groups[constraint[by_preference[first_occurrence]]]
