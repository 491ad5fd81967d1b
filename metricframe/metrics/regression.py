"""Scores of predicted regression targets, for several decision rules and outputs at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.metrics.uncertainty import compute_standard_error


@dataclass(frozen=True, eq=False)
class RegressionOutcome:
    """Predictions of held-out rows. Each score has an entry per decision rule."""

    arguments: tuple[Matrix, Matrix, Matrix, Matrix]
    """For a user's scorer: the embedded training rows, their targets, and the held-out ones."""
    predictions: Matrix
    """By decision rule, row and output."""
    weights: Vector
    variances: Vector
    """For each output, the unit of its squared errors."""

    @property
    def y(self) -> Matrix:
        """The held-out targets, by row and output."""
        return self.arguments[-1].reshape(self.predictions.shape[1:])

    @cached_property
    def row_r2(self) -> Matrix:
        """By decision rule and row: the terms whose weighted mean is R²."""
        return 1 - (np.square(self.predictions - self.y) / self.variances).mean(axis=2)

    def average_rows(self, values: Matrix) -> Vector:
        """Return the weighted mean over the last axis, which indexes rows."""
        return np.average(values, axis=-1, weights=self.weights)

    def compute_r2(self) -> Vector:
        return self.average_rows(self.row_r2)

    def compute_negative_absolute_error(self) -> Vector:
        return -self.average_rows(np.abs(self.predictions - self.y).mean(axis=2))


def estimate_r2(
    predictions: Matrix, y: Matrix, weights: Vector, peers: Indices, is_pooled: bool = False
) -> tuple[float, float, Vector]:
    """Return the mean R² of the outputs that vary, its standard error, and each output's R².

    With `is_pooled`, the squared errors and the variances are summed over the outputs first.
    """
    squares = np.square([y - predictions, y - np.average(y, axis=0, weights=weights)])
    errors, deviations = squares.sum(axis=2, keepdims=True) if is_pooled else squares
    variances = np.average(deviations, axis=0, weights=weights)
    if not is_pooled:
        variances[np.ptp(y, axis=0) == 0] = np.nan
    ratios = np.average(errors, axis=0, weights=weights) / variances
    influences = np.nanmean((errors - ratios * deviations) / variances, axis=1)
    error = compute_standard_error(influences, weights, peers)
    return 1 - float(np.nanmean(ratios)), error, 1 - ratios
