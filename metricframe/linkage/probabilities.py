"""Probabilities and a threshold that hold among candidates, whatever their fraction of matches."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from metricframe.kernel import Vector
from metricframe.metrics.calibration import ThresholdCriterion
from metricframe.metrics.confidence import effective_count

MAX_LOG_ODDS = 30
BIN_WIDTH = 0.02
"""Log-odds are rounded to this, so that the fit's time does not grow with the candidates."""
PRIOR_DEVIATIONS = np.array([2.0, 0.3])
"""Of the shift of the log-odds, and of the logarithm of their slope."""
OUTLIER_FRACTION = 0.01
"""This fraction of the held-out matches may be label errors, distributed as the candidates are."""


def fit_calibration(
    matches: Vector, match_weights: Vector, candidates: Vector
) -> Callable[[Vector], Vector]:
    """Return the function from the model's log-odds to probabilities among these candidates.

    If a candidate with log-odds `z` matches with probability `p(z)`, held-out matches have the
    candidates' density times `p(z)`. So the odds that a value is from `matches` and not from
    `candidates` are `c · p(z)`. This fits `c` and a logistic `p` by penalized likelihood.

    Args:
        matches: The model's log-odds of held-out matches.
        match_weights: The weight of each of those.
        candidates: Its log-odds of the candidates.
    """
    if not len(candidates):
        return expit
    match_weights = match_weights * effective_count(match_weights) / match_weights.sum()
    values = np.r_[candidates, matches].clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    bins, indices = np.unique(np.round(values / BIN_WIDTH), return_inverse=True)
    candidate_counts = np.bincount(indices[: len(candidates)], minlength=len(bins))
    match_counts = np.bincount(indices[len(candidates) :], match_weights, len(bins))

    log_outlier_odds = np.log(OUTLIER_FRACTION * match_counts.sum() / len(candidates))

    def compute_log_probabilities(shift: float, log_slope: float) -> Vector:
        return log_expit(np.exp(log_slope) * (BIN_WIDTH * bins + shift))

    def compute_objective(parameters: Vector) -> float:
        log_inlier_odds = parameters[2] + compute_log_probabilities(*parameters[:2])
        log_odds = np.logaddexp(log_inlier_odds, log_outlier_odds)
        loss = -match_counts @ log_expit(log_odds) - candidate_counts @ log_expit(-log_odds)
        return float(loss + np.sum(np.square(parameters[:2] / PRIOR_DEVIATIONS)) / 2)

    log_expected_count = logsumexp(compute_log_probabilities(0, 0), b=candidate_counts)
    start = [0, 0, np.log(match_counts.sum()) - log_expected_count]
    bounds = [(-MAX_LOG_ODDS, MAX_LOG_ODDS), (-3, 3), (None, None)]
    shift, log_slope, _ = minimize(compute_objective, start, method="L-BFGS-B", bounds=bounds).x
    slope = np.exp(log_slope)
    return lambda log_odds: expit((slope * (log_odds + shift)).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))


def choose_threshold(probabilities: Vector, criterion: ThresholdCriterion) -> float:
    """Return the lowest probability to accept, so that `criterion` is met in expectation."""
    if criterion.strategy == "accuracy" or not len(probabilities):
        return 0.5
    values, counts = (each[::-1] for each in np.unique(probabilities, return_counts=True))
    accepted, hits = counts.cumsum(), (values * counts).cumsum()
    if criterion.strategy == "f_beta":
        # Where no match is expected, the best F-score would still accept the top candidate.
        scores = hits / (criterion.beta**2 * max(hits[-1], 1) + accepted)
        is_allowed = (np.arange(len(values)) <= scores.argmax()) & (hits[-1] >= 0.5)
    elif criterion.strategy == "precision":
        is_allowed = hits >= criterion.precision * accepted
    else:
        is_allowed = accepted - hits <= criterion.false_accept_rate * (accepted - hits)[-1]
    return float(values[is_allowed].min(initial=1))
