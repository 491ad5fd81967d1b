"""Scores of predicted tag probabilities. A tag is predicted where its probability exceeds 1/2."""

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.metrics.regression import RegressionOutcome
from metricframe.metrics.uncertainty import compute_standard_error

MIN_PROBABILITY = 1e-4


def count_tag_outcomes(probabilities: Matrix, y: Matrix) -> tuple[Indices, Indices]:
    """Return each entry's terms of the numerator and the denominator of F1."""
    is_predicted, indicators = probabilities > 0.5, y.astype(np.int8)
    return 2 * is_predicted.view(np.int8) * indicators, is_predicted + indicators


def estimate_micro_f1(
    hits: Indices, totals: Indices, weights: Vector, peers: Indices
) -> tuple[float, float]:
    """Return F1 over all rows and tags, and its standard error, from `count_tag_outcomes`."""
    hits, totals = hits.sum(axis=1), totals.sum(axis=1)
    mean_total = np.average(totals, weights=weights) or 1
    f1 = float(np.average(hits, weights=weights) / mean_total)
    return f1, compute_standard_error((hits - f1 * totals) / mean_total, weights, peers)


def compute_micro_f1(outcome: RegressionOutcome) -> Vector:
    terms = count_tag_outcomes(outcome.predictions, outcome.y)
    hits, totals = (outcome.average_rows(each.sum(axis=2, dtype=float)) for each in terms)
    return hits / totals.clip(np.finfo(float).tiny)


def compute_subset_accuracy(outcome: RegressionOutcome) -> Vector:
    """Return the fraction of rows whose tags are all predicted correctly."""
    return outcome.average_rows(((outcome.predictions > 0.5) == outcome.y).all(axis=2))


def compute_negative_log_loss(outcome: RegressionOutcome) -> Vector:
    likelihoods = (1 - np.abs(outcome.predictions - outcome.y)).clip(MIN_PROBABILITY)
    return outcome.average_rows(np.log(likelihoods).mean(axis=2))
