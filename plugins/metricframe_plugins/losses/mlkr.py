"""Metric learning for kernel regression (Weinberger & Tesauro, 2007)."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Amounts, Loss, Matrix, Term, Vector, check_choice, check_integer
from metricframe_plugins.losses._neighbors import STRENGTHS, MultiOutputAverage, SoftmaxAverage
from metricframe_plugins.losses._sampled_neighbors import SampledNeighborTerm

MIN_ERROR = 1e-4
"""Added to the mean error, in units of the target's variance, so that its logarithm is bounded."""
BULK_QUANTILES, FENCE = (0.1, 0.9), 1.5
"""A target is an outlier if it is outside these quantiles by this many times their range."""
HUBER_WIDTH = 0.5
"""The error, in standard deviations of the target, at which a robust cost turns straight."""
START_RIDGE = 30
"""The linear start's ridge, for columns of unit variance. Less would overfit wide tables."""


@dataclass
class MLKR(Loss):
    """`½ ln mean (ŷᵢ − yᵢ)²`, for leave-one-out predictions `ŷ` of a `y` with unit variance.

    With several outputs, the mean is over those too.

    Attributes:
        error: "squared", or "huber" to clip outlying targets and give large errors less weight.
        rank: The directions to learn.
        max_voters: Past this many rows, the reference set is a sample.
    """

    error: str = "squared"
    rank: int = 16
    max_voters: int = 2000

    supervision = ("amounts",)
    takes_weights = True
    takes_multiple_outputs = True
    strengths = STRENGTHS

    def validate(self) -> None:
        check_choice("error", self.error, "squared", "huber")
        check_integer("rank", self.rank)
        check_integer("max_voters", self.max_voters, 2)

    def bind(self, data: Amounts) -> Term:
        return MLKRTerm(data, self)


class MLKRTerm(SampledNeighborTerm):
    """Each reference row contributes its target."""

    least_size = 0.5  # The loss is half a logarithm, so `tol` is then a fraction of the error.

    def __init__(self, data: Amounts, settings: MLKR) -> None:
        self.robust = settings.error == "huber"
        y = _winsorize(data.y) if self.robust else data.y
        y = _standardize(y, data.weights)
        super().__init__(data, y, np.zeros(len(y), int), settings.max_voters, settings.rank)

    def get_reference_targets(self, rows: slice) -> Matrix:
        return self.y[None, : self.reference_count].astype(self.X.dtype)

    def create_average(self, logits: Matrix, rows: slice) -> SoftmaxAverage | MultiOutputAverage:
        if self.y.ndim == 1:
            return super().create_average(logits, rows)
        return MultiOutputAverage(logits, self.get_reference_targets(rows)[0])

    def compute_costs(self, means: Vector, rows: slice) -> tuple[Vector, Vector]:
        errors = (means - self.y[rows]).T
        clipped = errors.clip(-HUBER_WIDTH, HUBER_WIDTH) if self.robust else errors
        costs = np.atleast_2d(clipped * (2 * errors - clipped))
        return costs.mean(axis=0), 2 * clipped / len(costs)

    def apply_link(self, mean_cost: float) -> tuple[float, float]:
        padded = mean_cost + MIN_ERROR
        return float(np.log(padded)) / 2, 1 / (2 * padded)

    def fit_linear_model(self, X: Matrix, weights: Vector) -> Matrix:
        y, gram = self.y[: len(X)].reshape(len(X), -1), len(X) * self._covariance
        coef = np.linalg.solve(gram + START_RIDGE * np.eye(len(gram)), X.T @ (weights * y.T).T)
        # Rows whose predictions differ by less than the model's error should be neighbours.
        errors = np.average((X @ coef - y) ** 2, axis=0, weights=weights) + MIN_ERROR
        directions = (coef / np.sqrt(errors)).T
        if len(directions) <= self.rank:
            return directions
        mixtures = np.linalg.svd(X @ directions.T, full_matrices=False)[2]
        return mixtures[: self.rank] @ directions


def _winsorize(y: Matrix) -> Matrix:
    """Clip each output's outlying targets."""
    low, high = np.quantile(y.astype(float), BULK_QUANTILES, axis=0)
    margin = np.where(high > low, FENCE * (high - low), np.inf)
    return y.clip(low - margin, high + margin) if y.dtype.kind == "f" else y


def _standardize(y: Matrix, weights: Vector | None) -> Matrix:
    """Each output with mean 0 and variance 1, or all 0 if constant. Tags share one scale."""
    axis = 0 if y.dtype.kind == "f" else None
    ranges = np.ptp(y, axis=axis)
    y = (y - y[0]) / np.where(ranges > 0, ranges, 1)  # So that no square overflows.
    y = y - np.average(y, axis=0, weights=weights)
    variances = np.average(y**2, axis=0, weights=weights)
    variances = np.asarray(variances.mean() if axis is None else variances)
    return y / np.sqrt(np.where(variances > 0, variances, 1))
