"""The rate of random label errors that held-out predictions identify, and its interval.

Label errors leave an error floor in the confident rows of every class. An outcome with a base rate
leaves one too, but only in its own class. So the hypothesis of noisy labels requires a confident
region in each class, and the estimate averages over it and the hypothesis of clean labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.label_noise.error_curves import (
    BIN_EDGES,
    FLOORS,
    FloorLikelihoods,
    compute_floor_likelihoods,
)
from metricframe.metrics.classification import compute_class_aucs
from metricframe.model_selection.sampling import ranks_in_class

MAX_STRATA = 4
"""Classes of similar frequency share a stratum, and so a floor, if there are more than this."""
NOISE_PROBABILITY = 0.1
"""The prior probability of the hypothesis that the labels are noisy."""
CLEAN_EXCESS_PROBABILITY, NOISY_EXCESS_PROBABILITY = 0.3, 0.15
"""The prior probability that a stratum's floor exceeds the error rate, under each hypothesis."""
EXCESS_SCALE = 0.05
"""The scale of the half-Cauchy prior on that excess."""
CLEAN_RATE = 0.015
"""The prior mean of the error rate of clean, balanced labels."""
NOISY_LIMIT = 0.45
"""The prior of noisy labels vanishes past this fraction of the error rate of random labels, where
noise could not be distinguished from weak features."""
SHARED_CURVE_ODDS = 0.3
"""The prior odds that all classes overlap alike, which would otherwise resemble a common floor."""
TAIL = 0.025
"""The probability beyond each end of an interval."""
AUC_RANGE = (0.5, 0.999)
"""The AUCs that correspond to a separation that is finite and not negative."""


class NoiseEstimate(NamedTuple):
    """The two hypotheses, clean and noisy labels, and the range of rates that the data allows."""

    probabilities: Vector
    errors: Matrix
    """By hypothesis, true class and other label: the posterior mean probability of that error."""
    interval: tuple[float, float]


def estimate_noise(probabilities: Matrix, y: Indices, weights: Vector) -> NoiseEstimate:
    """Estimate from held-out `probabilities`, of which only the ranks matter."""
    class_count, predicted = probabilities.shape[1], probabilities.argmax(axis=1)
    base_rates = np.bincount(y, weights, class_count) / weights.sum()
    stratum_count = min(class_count, MAX_STRATA)
    strata = np.argsort(np.argsort(base_rates, kind="stable")) * stratum_count // class_count

    def average_by_stratum(values: Vector) -> Vector:
        return np.bincount(strata, values) / np.bincount(strata)

    ranks = ranks_in_class(strata[predicted], -probabilities.max(axis=1))
    quantiles = (ranks + 0.5) / np.bincount(strata[predicted])[strata[predicted]]
    shape, is_error = (stratum_count, len(BIN_EDGES) - 1), predicted != y
    cells = np.ravel_multi_index((strata[predicted], BIN_EDGES.searchsorted(quantiles) - 1), shape)
    counts, errors = (
        np.bincount(cells, each, np.prod(shape)).astype(float).reshape(shape)
        for each in (weights, weights * is_error)
    )
    # The distance between two Gaussians that have each label's AUC.
    separations = np.sqrt(2) * ndtri(compute_class_aucs(probabilities, y, weights).clip(*AUC_RANGE))
    likelihoods = compute_floor_likelihoods(
        counts, errors, average_by_stratum(separations), class_count
    )
    joint = _compute_rate_posterior(likelihoods, base_rates)
    rates = joint @ FLOORS / joint.sum(axis=1)

    destinations = _estimate_destinations(predicted, y, is_error & (quantiles < 0.5), class_count)
    # A label cannot be given wrongly more often than it is given at all.
    matrices = np.minimum(np.multiply.outer(rates, destinations), base_rates)
    lower = (FLOORS - FLOORS[0])[joint.sum(axis=0).cumsum().searchsorted(TAIL)]
    upper = _bound_floor(counts.sum(axis=0), errors.sum(axis=0))
    return NoiseEstimate(joint.sum(axis=1), matrices, (float(lower), upper))


def _compute_rate_posterior(likelihoods: FloorLikelihoods, base_rates: Vector) -> Matrix:
    """The joint probability of each hypothesis, clean then noisy, and each rate of `FLOORS`."""
    class_count = len(base_rates)
    # A given rate would spoil more of a rare label, so clean imbalanced data has a lower one.
    clean_scale = CLEAN_RATE * class_count * np.quantile(base_rates, 0.5, method="lower")
    clean_prior = _compute_masses(np.exp(-FLOORS / max(clean_scale, FLOORS[0])))
    relative = FLOORS * class_count / (class_count - 1) / NOISY_LIMIT
    noisy_prior = _compute_masses(relative * np.exp(-(relative**4)))
    separate, shared = likelihoods
    clean = _combine_strata(separate[:, 0], CLEAN_EXCESS_PROBABILITY)
    # Two confident strata can show a common floor, so further ones need not be confident.
    fraction = 2 / len(separate)
    noisy = _combine_strata(np.array([1 - fraction, fraction]) @ separate, NOISY_EXCESS_PROBABILITY)
    evidence = np.array([clean, noisy]) + SHARED_CURVE_ODDS * shared
    joint = (evidence * [clean_prior, noisy_prior]).clip(np.finfo(float).tiny)
    joint *= [[1 - NOISE_PROBABILITY], [NOISE_PROBABILITY]]
    return joint / joint.sum()


def _compute_masses(density: Matrix) -> Matrix:
    """The distribution on `FLOORS` that has this density along the last axis."""
    masses = density * np.gradient(FLOORS)
    return masses / masses.sum(axis=-1, keepdims=True)


def _combine_strata(likelihoods: Matrix, probability: float) -> Vector:
    """The likelihood of each error rate, if each stratum's floor may exceed it."""
    excess = FLOORS - FLOORS[:, None]
    prior = probability * _compute_masses((excess >= 0) / (1 + np.square(excess / EXCESS_SCALE)))
    prior += (1 - probability) * np.eye(len(FLOORS))
    return (likelihoods @ prior.T).prod(axis=0)


def _bound_floor(counts: Vector, errors: Vector) -> float:
    """The lowest Clopper-Pearson upper bound on the error rate of the most confident rows."""
    counts, errors = counts.cumsum(), errors.cumsum()
    correct = (counts - errors).clip(np.finfo(float).eps)
    # Halving the tail compensates for taking the lowest of several correlated bounds.
    return float(betaincinv(errors + 1, correct, 1 - TAIL / 2).min())


def _estimate_destinations(
    predicted: Indices, y: Indices, is_confident_error: Mask, class_count: int
) -> Matrix:
    """The distribution of each class's wrong labels: as uniform as the confident errors allow."""
    classes, labels = predicted[is_confident_error], y[is_confident_error]
    fractions = (1 - np.eye(class_count)) / (class_count - 1)
    cells, counts = np.unique(classes * class_count + labels, return_counts=True)
    totals = np.bincount(classes, minlength=class_count)[cells // class_count]
    # The Clopper-Pearson lower bound, with a Bonferroni correction for the destinations.
    lower = betaincinv(counts, totals - counts + 1, TAIL / (class_count - 1))
    fractions.flat[cells] = np.maximum(fractions.flat[cells], lower)
    return fractions / fractions.sum(axis=1, keepdims=True)
