"""An additive model on a basis, with one ridge penalty per column by empirical Bayes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.optimize.logistic import (
    Curvature,
    LinearScores,
    base_rate_scores,
    fit_logistic,
    logistic_curvature,
)
from metricframe.preprocessing.distribution import Distribution
from metricframe.preprocessing.feature_maps.base import Target

ROUNDS = 4
"""The number of fits, with a penalty update between them. More do not improve test scores."""
LOGISTIC_STEPS = 5
"""Steps per round. Each round is warm-started, so none needs to converge."""
INITIAL_CLASS_RIDGE, INITIAL_REGRESSION_RIDGE = 4.0, 50.0
"""The prior standard deviation of a coefficient is 1/2 of a class score, or 1/7 of the regression
target's scale."""
POOLING = 1.0
"""The degrees of freedom with which a column's penalty is shrunk to the common one."""
RIDGE_RANGE = (1e-2, 1e6)
"""Separable classes would drive a penalty to zero, and an uninformative column to infinity."""
HUBER_DEVIATIONS = 4.0
"""The Huber threshold, in standard deviations. The usual 1.345 would also downweight the long
tail of prices, and bias their mean."""
SCALE_QUANTILE, SCALE_Z_SCORE = 0.8, 1.2816
"""80% of a normal lies within 1.28 deviations, so 20% of the targets may be outliers."""
MIN_NOISE = 0.01
"""As a fraction of the target's scale. An exact fit would otherwise give infinite weights."""


class AdditiveModel(NamedTuple):
    """Scores that are linear in the basis."""

    coef: Matrix
    intercept: Vector
    contrasts: Matrix
    """`coef` without units or redundancy: C − 1 rows for C classes, or the standardized target."""
    ridge: Vector
    classes: Indices = np.empty(0, dtype=int)


def fit_additive(
    centered: Matrix, groups: Indices, target: Target, weights: Vector
) -> AdditiveModel:
    """Fit the model of `target`. Without one, every basis function has the same penalty."""
    if target is None or (target == target[0]).all():
        empty = np.empty((0, len(groups)))
        return AdditiveModel(empty, np.empty(0), empty, ridge=np.ones(len(groups)))
    if target.ndim > 1:  # A regression per output. A basis function keeps its lowest penalty.
        zeros = np.zeros((1, len(groups)))
        models = [
            fit_additive(centered, groups, y, weights)
            if np.ptp(y)
            else AdditiveModel(zeros, y[:1], zeros, np.full(len(groups), np.inf))
            for y in target.T.astype(float)
        ]
        coef, intercept, contrasts, ridges, _ = map(np.concatenate, zip(*models, strict=True))
        ridge = ridges.reshape(len(models), -1).min(axis=0)
        return AdditiveModel(coef, intercept, contrasts, ridge, np.arange(len(models)))
    if target.dtype.kind == "f":
        targets = target.astype(float)
        median = Distribution.of(targets, weights).median()
        scale = estimate_robust_scale(targets - median, weights)
        model, ridge = fit_regression(centered, groups, (targets - median) / scale, weights)
        return AdditiveModel(
            scale * model.coef, median + scale * model.intercept, model.coef, ridge
        )
    classes, labels = np.unique(target.astype(int), return_inverse=True)
    model, ridge = fit_classes(centered, groups, labels, weights)
    return AdditiveModel(
        model.coef, model.intercept, helmert(len(classes)) @ model.coef, ridge, classes
    )


def fit_classes(
    basis: Matrix, groups: Indices, labels: Indices, weights: Vector
) -> tuple[LinearScores, Vector]:
    """Fit additive class scores, and return them with the penalty of each basis function."""
    ridge = np.full(basis.shape[1], INITIAL_CLASS_RIDGE)
    model = base_rate_scores(labels, weights, basis.shape[1])
    for rounds_left in reversed(range(ROUNDS)):
        curvature = logistic_curvature(basis, model, ridge, weights)
        model = fit_logistic(
            basis, labels, ridge, weights, start=model, curvature=curvature, max_iter=LOGISTIC_STEPS
        )
        if rounds_left:
            squares = np.square(model.coef).sum(axis=0) / (len(model.coef) - 1)
            ridge = update_ridge(compute_degrees_of_freedom(curvature, ridge), squares, groups)
    return model, ridge


def fit_regression(
    basis: Matrix, groups: Indices, targets: Vector, weights: Vector
) -> tuple[LinearScores, Vector]:
    """Fit a standardized regression target, and return the penalty of each basis function too."""
    ridge = np.full(basis.shape[1], INITIAL_REGRESSION_RIDGE)
    residuals, fitted_fraction = targets, 0.0
    for rounds_left in reversed(range(ROUNDS)):
        # Residuals of training rows understate the noise by the fraction of it that was fitted.
        noise = max(
            estimate_robust_scale(residuals, weights) / np.sqrt(1 - fitted_fraction), MIN_NOISE
        )
        limit = HUBER_DEVIATIONS * noise
        huber = limit / np.maximum(np.abs(residuals), limit)
        variance = np.average(np.square(huber * residuals), weights=weights) / (1 - fitted_fraction)
        precisions = weights * huber / max(variance, MIN_NOISE**2)
        curvature = Curvature.of(basis, precisions, ridge)
        model = _solve_ridge(basis, targets, precisions, curvature)
        residuals = targets - model.scores(basis)[:, 0]
        if rounds_left:
            freedom = compute_degrees_of_freedom(curvature, ridge)
            fitted_fraction = float(min(freedom.sum(), weights.sum() - 1) / weights.sum())
            ridge = update_ridge(freedom, np.square(model.coef[0]), groups)
    return model, ridge


def compute_degrees_of_freedom(curvature: Curvature, ridge: Vector) -> Vector:
    """Return the effective degrees of freedom of each coefficient, from 0 to 1."""
    variances = np.einsum("ij,ij->j", curvature.whitener, curvature.whitener)
    return (1 - ridge * variances).clip(0, 1)


def update_ridge(freedom: Vector, squares: Vector, groups: Indices) -> Vector:
    """Apply MacKay's update: a group's degrees of freedom over its squared coefficients, pooled."""
    tiny = np.finfo(float).eps
    common_square = (squares.sum() + tiny) / (freedom.sum() + tiny)
    group_freedom = np.bincount(groups, freedom) + POOLING
    group_squares = np.bincount(groups, squares) + POOLING * common_square
    return (group_freedom / group_squares)[groups].clip(*RIDGE_RANGE)


def estimate_robust_scale(deviations: Vector, weights: Vector) -> float:
    """Estimate a standard deviation robustly, from the nonzero deviations."""
    magnitudes = Distribution.of(np.where(deviations == 0, np.nan, np.abs(deviations)), weights)
    if not len(magnitudes.values):
        return 0.0
    return magnitudes.quantiles(np.array([SCALE_QUANTILE])).item() / SCALE_Z_SCORE


def _solve_ridge(
    basis: Matrix, targets: Vector, weights: Vector, curvature: Curvature
) -> LinearScores:
    mean = np.average(targets, weights=weights)
    correlations = (weights * (targets - mean)).astype(basis.dtype) @ basis
    coef = curvature.whitener.T @ (curvature.whitener @ correlations)
    return LinearScores(coef[None], np.array([mean - coef @ curvature.mean]))
