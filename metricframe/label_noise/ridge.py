"""Ridge regression of the class on the rows, with leave-group-out predictions in closed form."""

import numpy as np
from scipy.sparse import csr_array

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.preprocessing.reduction import compute_principal_axes

MAX_AXES = 256
"""The number of principal axes. The ridge penalty would suppress the others."""
MAX_TARGETS = 32
"""With more classes than this, the regression predicts their leading contrasts."""


class LeaveOneOutRidge:
    """One decomposition of the rows, reused for any weights and penalty."""

    def __init__(self, X: Matrix, y: Indices, groups: Indices) -> None:
        centered = X - X.mean(axis=0)
        self.y = y
        self.variances, axes = compute_principal_axes(centered, MAX_AXES)
        self.axes = axes / np.sqrt(self.variances * len(X))
        self.scores = centered @ self.axes
        order = np.argsort(groups, kind="stable")
        _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
        self.shared_groups = [
            order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)
        ]
        """For each size of group, the rows of each such group."""

    def fit(self, weights: Vector, ridge: float) -> tuple[Matrix, Matrix]:
        """The map from rows to predictions, and each row's prediction without its group's labels.

        `ridge` is a multiple of the mean variance, and `weights` scale each row's target.
        """
        class_sums = csr_array((weights, (self.y, np.arange(len(self.y))))) @ self.scores
        contrasts = np.linalg.svd(class_sums * np.sqrt(self.variances), full_matrices=False)[0]
        codes = contrasts[self.y, :MAX_TARGETS]
        targets = weights[:, None] * (codes - np.average(codes, axis=0, weights=weights))
        gains = self.variances / (self.variances + ridge * self.variances.mean())
        coefficients = gains[:, None] * (self.scores.T @ targets)
        predictions = self.scores @ coefficients
        leverage = np.square(self.scores) @ gains + 1 / len(targets)
        for rows in self.shared_groups:
            own, total = targets[rows], targets[rows].sum(axis=1, keepdims=True)
            predictions[rows] -= _compute_own_contribution(
                self.scores[rows], gains, own
            ) + total / len(targets)
            predictions[rows] /= 1 - leverage[rows, None]
            # The other rows' mean target varies inversely with the group's, and would leak it.
            predictions[rows] += total / (len(targets) - 1)
        return (self.axes @ coefficients).T, predictions


def _compute_own_contribution(scores: Matrix, gains: Vector, targets: Matrix) -> Matrix:
    """What each group's own targets add to its predictions. The arrays are by group and row."""
    if scores.shape[1] <= scores.shape[2]:
        return (scores * gains) @ scores.mT @ targets
    return (scores * gains) @ (scores.mT @ targets)  # Avoids a rows-by-rows product.
