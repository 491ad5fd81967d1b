"""Learning from comparisons of two distances."""

import numpy as np

from metricframe.kernel import DataError, Mask, Matrix, Tuples, Vector
from metricframe.metrics.scorers import ConstraintOutcome, Scorer
from metricframe.preprocessing.duplicates import find_distinct_tuples
from metricframe.tasks.constraints import ConstraintTask
from metricframe.tasks.members import Constraints


class TupleTask(ConstraintTask[Tuples]):
    """A constraint is a quadruplet, whose first pair should have the smaller distance."""

    kind = "tuples"
    scorers = (Scorer("accuracy", "accuracy", ConstraintOutcome.compute_ordered_fraction),)
    fold_count = 3  # A fifth of the rows would hold under 1% of the triplets.

    def make_data(self, X: Matrix, constraints: Constraints) -> Tuples:
        if not len(constraints.members):
            raise DataError("There are no tuples.")
        return Tuples(X, constraints.members, self.seed, constraints.weights)

    @staticmethod
    def get_constraints(data: Tuples) -> Constraints:
        return Constraints(data.tuples, np.ones(len(data.tuples), bool), data.weights)

    @staticmethod
    def find_conflicts(constraints: Constraints) -> Mask:
        tuples = constraints.members
        codes, reverses = find_distinct_tuples(np.r_[tuples, tuples[:, [2, 3, 0, 1]]])[1].reshape(
            2, -1
        )
        return np.isin(codes, reverses) | (tuples[:, 2] == tuples[:, 3])

    @staticmethod
    def compute_statistics(distances: Matrix, labels: Mask) -> tuple[Vector, Mask]:
        # Each tuple, with its pairs swapped, is also a negative example.
        near, far = distances.T
        margin = (near - far) / (near + far).clip(np.finfo(float).tiny)
        return np.r_[margin, -margin], np.r_[labels, ~labels]

    @staticmethod
    def get_scorer_arguments(distances: Matrix, labels: Mask) -> tuple[Vector, Vector]:
        return distances[:, 0], distances[:, 1]
