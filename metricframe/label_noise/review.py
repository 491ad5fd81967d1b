"""Manual review: which labels to verify, and what the verified ones imply for the others."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import betaincinv, expit, log_expit, logit, softmax

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.label_noise.rates import TAIL

PROBABILITY_LIMIT = 1e-7
"""Probabilities stay this far from 0 and 1, so that their logits are finite."""
PRIOR_SCALES = ((0.3, 0.15, 0.1), (3.0, 0.4, 0.2), (3.0, 0.4, 2.0))
"""Standard deviations of the corrections to the intercept, the slope and each label's intercept.

The three hypotheses: the audit is calibrated, its rate is wrong, or the rate depends on the label.
"""
NEWTON_STEPS, MAX_STEP = 25, 2.0
BISECTION_STEPS = 40


class Recalibration(NamedTuple):
    """What the verified rows imply."""

    error_probabilities: Vector
    """For a verified row, 1 if its label was wrong and 0 otherwise."""
    interval: tuple[float, float]


def select_rows(trust: Vector, expected_rate: float, count: int) -> Indices:
    """A systematic sample along the ranking by trust, least trusted first.

    A row's inclusion probability follows the square root of its error probability at
    `expected_rate`. That is Neyman's allocation for the rate, without its decline past one half.
    """
    order = np.argsort(trust, kind="stable")
    if count >= len(order):
        return order
    logits, low, high = _compute_logits(1 - trust[order]), -30.0, 30.0
    for _ in range(BISECTION_STEPS):
        shift = (low + high) / 2
        low, high = (shift, high) if expit(logits + shift).mean() < expected_rate else (low, shift)
    sizes = np.sqrt(expit(logits + low))
    # The first rows may deserve a probability above 1. They are taken, and the rest are sampled.
    remaining_sizes = sizes[::-1].cumsum()[::-1][:count]
    certain_count = int(np.argmax((count - np.arange(count)) * sizes[:count] <= remaining_sizes))
    totals, sampled_count = sizes[certain_count:].cumsum(), count - certain_count
    sampled = totals.searchsorted((np.arange(sampled_count) + 0.5) * totals[-1] / sampled_count)
    return order[np.r_[:certain_count, certain_count + sampled]]


def recalibrate(
    trust: Vector, y: Indices, weights: Vector, is_verified: Mask, is_error: Mask
) -> Recalibration:
    """Fit a Bayesian logistic regression of `is_error` on the audit's log-odds and the label `y`.

    It conditions on the trust, so the verified rows may have been selected by it.
    """
    offsets = _compute_logits(1 - trust)
    indicators = csr_array((np.ones(len(y)), (np.arange(len(y)), y)))
    centered = offsets - offsets[is_verified].mean()
    design = hstack([csr_array(np.c_[np.ones(len(y)), centered]), indicators], format="csr")
    fractions = np.where(is_verified, 0, weights) / weights.sum()
    evidences, estimates, variances = [], [], []
    for scales in PRIOR_SCALES:
        precisions = np.repeat(scales, [1, 1, indicators.shape[1]]) ** -2.0
        coefficients, hessian, evidence = _fit_logistic(
            design[is_verified], offsets[is_verified], is_error[is_verified], precisions
        )
        probabilities = expit(offsets + design @ coefficients)
        row_variances = probabilities * (1 - probabilities)
        gradient = (fractions * row_variances) @ design
        variances.append(
            gradient @ np.linalg.solve(hessian, gradient) + fractions**2 @ row_variances
        )
        evidences.append(evidence)
        estimates.append(probabilities)
    posterior, rates = softmax(evidences), np.array(estimates) @ fractions
    mean = posterior @ rates
    variance = posterior @ (variances + np.square(rates - mean))
    found = np.average(is_error & is_verified, weights=weights)
    lower, upper = found + _compute_beta_interval(mean, variance, fractions.sum())
    probabilities = np.where(is_verified, is_error, posterior @ np.array(estimates))
    return Recalibration(probabilities, (float(lower), float(upper)))


def _compute_logits(probabilities: Vector) -> Vector:
    return logit(probabilities.clip(PROBABILITY_LIMIT, 1 - PROBABILITY_LIMIT))


def _fit_logistic(
    design: csr_array, offsets: Vector, outcomes: Mask, precisions: Vector
) -> tuple[Vector, Matrix, float]:
    """The posterior mode, the Hessian there, and the Laplace approximation of the log evidence."""
    coefficients = np.zeros(len(precisions))
    for _ in range(NEWTON_STEPS):
        logits = offsets + design @ coefficients
        probabilities = expit(logits)
        curvatures = probabilities * (1 - probabilities)
        hessian = ((design.T * curvatures) @ design).toarray() + np.diag(precisions)
        gradient = (outcomes - probabilities) @ design - precisions * coefficients
        step = np.linalg.solve(hessian, gradient)
        if (size := np.abs(design @ step).max()) < 1e-4:
            break
        coefficients += step * min(1, MAX_STEP / size)
    evidence = log_expit(np.where(outcomes, logits, -logits)).sum()
    evidence += (np.log(precisions).sum() - np.linalg.slogdet(hessian)[1]) / 2
    return coefficients, hessian, evidence - precisions @ np.square(coefficients) / 2


def _compute_beta_interval(mean: float, variance: float, maximum: float) -> Vector:
    """The central interval of the beta distribution on `[0, maximum]` with these moments."""
    if not variance:
        return np.full(2, mean)
    size = max(mean * (maximum - mean) / variance - 1, 1)
    shapes = size * mean / maximum, size * (1 - mean / maximum)
    return maximum * betaincinv(*shapes, [TAIL, 1 - TAIL])
