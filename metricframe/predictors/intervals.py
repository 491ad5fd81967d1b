"""Prediction intervals from held-out residuals, scaled by a model of their size.

The model is a gamma regression of the absolute residual on the prediction, on the predictor's
uncertainty, and on the residuals of the nearest calibration rows.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from metricframe.geometry import nearest
from metricframe.kernel import Indices, Matrix, Vector

MAX_CALIBRATION_ROWS = 10_000
NEIGHBOR_COUNTS = (4, 16, 64)
"""The neighborhoods over which absolute residuals are averaged."""
KNOT_LEVELS = np.array([0, 0.1, 0.35, 0.65, 0.9, 1])
"""The quantiles of the prediction between which the log scale is linear."""
RIDGE = 10.0
"""The prior precision of the coefficients of the standardized covariates."""
ITERATION_COUNT = 20
MAX_RATIO = 8.0
"""A residual counts as at most this multiple of its scale, so that an outlier sets no scale."""
MIN_SCALE = 1e-2
"""The lower bound of a local scale, as a fraction of the mean absolute residual."""


class Forecast(NamedTuple):
    """Predictions of one output, on a scale where residuals add."""

    embedding: Matrix
    center: Vector
    deviation: Vector | None = None
    """The predictor's own standard deviation, if it has one."""


@dataclass(frozen=True, eq=False)
class _Covariates:
    embedding: Matrix
    sizes: Vector
    """The calibration rows' absolute residuals, with a mean of about 1."""
    knots: Vector

    def compute(self, forecast: Forecast, is_calibration: bool = False) -> Matrix:
        queries = None if is_calibration else forecast.embedding
        squared_distances, indices = nearest(self.embedding, NEIGHBOR_COUNTS[-1], queries)
        columns = [np.interp(forecast.center, self.knots, row) for row in np.eye(len(self.knots))]
        for count in NEIGHBOR_COUNTS if indices.size else ():
            columns.append(np.log(self.sizes[indices[:, :count]].mean(axis=1) + MIN_SCALE))
        if forecast.deviation is not None:
            columns.append(np.log(forecast.deviation))
        elif indices.size:
            radius = np.mean(np.square(self.embedding), dtype=float) or 1.0
            distances = squared_distances[:, : NEIGHBOR_COUNTS[0]].mean(axis=1)
            columns.append(np.log(distances / radius + MIN_SCALE) / 2)
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """The scale of a residual at any row, and the distribution of the scaled residuals."""

    covariates: _Covariates
    coefficients: Vector
    intercept: float
    scores: Vector
    """The calibration rows' residuals over their scales."""
    weights: Vector

    @classmethod
    def fit(cls, held_out: Forecast, residuals: Vector, weights: Vector) -> Self:
        """Calibrate on rows whose `held_out` predictions did not use their own targets."""
        sizes = np.abs(residuals)
        sizes = np.minimum(sizes, MAX_RATIO * np.quantile(sizes, 0.9) or np.inf)
        unit = sizes.mean() or np.finfo(float).tiny
        knots = np.unique(np.quantile(held_out.center, KNOT_LEVELS))
        covariates = _Covariates(held_out.embedding, sizes / unit, knots)
        design = covariates.compute(held_out, is_calibration=True)
        mean, scale = design.mean(axis=0), design.std(axis=0) + 0.1
        # The prior mean makes the scale proportional to the predictor's standard deviation.
        prior = np.zeros(design.shape[1])
        prior[-1] = held_out.deviation is not None
        standardized = np.c_[(design - mean) / scale, np.ones(len(design))]
        fitted, leverages = _fit_gamma(standardized, sizes / unit, (design - mean) @ prior)
        coefficients = fitted[:-1] / scale + prior
        coefficients[-1] = max(coefficients[-1], 0)  # Sparser data never narrows an interval.
        intercept = float(fitted[-1] + np.log(unit) - mean @ coefficients)
        scores = residuals / np.exp(design @ coefficients + intercept) / (1 - leverages / 2)
        return cls(covariates, coefficients, intercept, scores, weights)

    def predict(self, forecast: Forecast, coverage: float) -> Matrix:
        """The lower and upper bounds, with shape (rows, 2)."""
        scales = np.exp(self.covariates.compute(forecast) @ self.coefficients + self.intercept)
        # The finite-sample correction of conformal prediction, shared between the tails.
        tail = max(0.0, 1 - coverage * (1 + 1 / len(self.scores))) / 2
        quantiles = np.quantile(
            self.scores, [tail, 1 - tail], weights=self.weights, method="inverted_cdf"
        )
        return forecast.center[:, None] + scales[:, None] * quantiles


def select_calibration_samples(sample_count: int) -> Indices:
    """Evenly spaced samples of the reference set."""
    count = min(sample_count, MAX_CALIBRATION_ROWS)
    return np.arange(count) * sample_count // count


def _fit_gamma(design: Matrix, sizes: Vector, offsets: Vector) -> tuple[Vector, Vector]:
    """Fisher scoring for `E[size] = exp(offset + design @ w)`. Returns `w` and the leverages."""
    penalties = np.r_[np.full(design.shape[1] - 1, RIDGE), 0]
    covariance = np.linalg.inv(design.T @ design + np.diag(penalties))
    coefficients = np.zeros(design.shape[1])
    for _ in range(ITERATION_COUNT):
        ratios = np.minimum(sizes * np.exp(-offsets - design @ coefficients), MAX_RATIO)
        coefficients += covariance @ (design.T @ (ratios - 1) - penalties * coefficients)
    return coefficients, np.vecdot(design @ covariance, design)
