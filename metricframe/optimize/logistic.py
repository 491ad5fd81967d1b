"""Multinomial logistic regression with a ridge for each column, fast enough to start from."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize

from metricframe.kernel import Indices, Matrix, Vector

MIN_PROBABILITY = 1e-9
"""Replaces a probability or a variance of zero, so that logarithms stay finite."""


@dataclass(frozen=True, eq=False)
class LinearScores:
    """The scores `X @ coef.T + intercept`, one for each class."""

    coef: Matrix
    intercept: Vector

    def scores(self, X: Matrix) -> Matrix:
        """A row of scores for each row of `X`. The product has the precision of `X`."""
        return (self.coef.astype(X.dtype) @ X.T + self.intercept[:, None]).T


@dataclass(frozen=True, eq=False)
class Curvature:
    """The Hessian of a weighted ridge regression with an intercept, in factors.

    Attributes:
        total: The rows' total weight, which is the curvature in the intercept.
        mean: The rows' weighted mean.
        whitener: `R` such that `R.T @ R` is the inverse of their scatter plus the ridge.
    """

    total: float
    mean: Vector
    whitener: Matrix

    @classmethod
    def of(cls, X: Matrix, weights: Vector, ridge: float | Vector) -> Curvature:
        """The curvature for these rows and weights."""
        total = float(weights.sum())
        mean = (weights / total).astype(X.dtype) @ X
        centred = X - mean
        centred *= np.sqrt(weights).astype(X.dtype)[:, None]
        hessian = (centred.T @ centred).astype(float)
        # Rounding must not make the scatter of collinear columns indefinite.
        rounding = X.shape[1] * np.finfo(X.dtype).eps
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + rounding) + ridge)
        factor = cholesky(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        return cls(total, mean.astype(float), dtrtri(factor, lower=True, overwrite_c=True)[0])


def logistic_curvature(
    X: Matrix, model: LinearScores, ridge: float | Vector, weights: Vector
) -> Curvature:
    """The logistic loss's curvature at `model`, averaged over the contrasts between classes."""
    probabilities = np.exp(_compute_log_softmax(model.scores(X).T))
    variance = (probabilities * (1 - probabilities)).sum(axis=0) / max(len(probabilities) - 1, 1)
    return Curvature.of(X, weights * (variance + MIN_PROBABILITY), ridge)


def base_rate_scores(labels: Indices, weights: Vector, n_columns: int) -> LinearScores:
    """The model that ignores the columns, and predicts the weighted class frequencies."""
    fractions = np.bincount(labels, weights) / weights.sum()
    return LinearScores(np.zeros((len(fractions), n_columns)), np.log(fractions + MIN_PROBABILITY))


def fit_logistic(
    X: Matrix,
    labels: Indices,
    ridge: float | Vector = 1.0,
    weights: Vector | None = None,
    *,
    start: LinearScores | None = None,
    curvature: Curvature | None = None,
    max_iter: int = 50,
    tol: float = 1e-6,
) -> LinearScores:
    """Minimise `-Σᵢ weightsᵢ log softmax(scoresᵢ)[labelsᵢ] + ½ Σⱼ ridgeⱼ ‖coef[:, j]‖²`.

    L-BFGS runs in coordinates whitened by the curvature, so that a few steps suffice however the
    columns are scaled or correlated. Each column of `coef` sums to zero over the classes.

    Args:
        X: The rows, in float32 or float64. Products keep that precision.
        labels: Class numbers from 0. A number that no row has gets a probability near zero.
        ridge: One positive strength, or one for each column. The intercept is not penalised.
        weights: An integer weight equals that many duplicates of the row.
        start: An earlier fit to go on from.
        curvature: `logistic_curvature` at the start, if the caller already has it.
        max_iter: The most steps.
        tol: Stop when a step lowers the objective by less than this fraction of it.
    """
    weights = np.ones(len(X)) if weights is None else weights
    origin = start or base_rate_scores(labels, weights, X.shape[1])
    metric = curvature or logistic_curvature(X, origin, ridge, weights)
    shape = (len(origin.intercept), X.shape[1] + 1)
    given = (labels, np.arange(len(X)))

    def model_at(step: Vector) -> LinearScores:
        whitened = step.reshape(shape)
        coef = whitened[:, :-1] @ metric.whitener
        intercept = whitened[:, -1] / np.sqrt(metric.total) - coef @ metric.mean
        return LinearScores(origin.coef + coef, origin.intercept + intercept)

    def value_and_gradient(step: Vector) -> tuple[float, Vector]:
        model = model_at(step)
        log_probabilities = _compute_log_softmax(model.scores(X).T)
        value = 0.5 * np.sum(ridge * model.coef**2) - weights @ log_probabilities[given]
        errors = np.exp(log_probabilities) * weights
        errors[given] -= weights
        by_intercept = errors.sum(axis=1, keepdims=True)
        by_coef = errors.astype(X.dtype) @ X - by_intercept * metric.mean + ridge * model.coef
        gradient = np.hstack([by_coef @ metric.whitener.T, by_intercept / np.sqrt(metric.total)])
        return float(value), gradient.ravel()

    options = {"maxiter": max_iter, "ftol": tol}
    no_step = np.zeros(shape).ravel()
    found = minimize(value_and_gradient, no_step, jac=True, method="L-BFGS-B", options=options)
    return model_at(found.x)


def _compute_log_softmax(scores: Matrix) -> Matrix:
    """The log softmax of each column. With a class in each row, the sums run along memory."""
    shifted = scores - scores.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))
