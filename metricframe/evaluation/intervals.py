"""Scores with the influence of each sample, from which their confidence intervals follow."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.metrics.confidence import compute_identity_variance, effective_count
from metricframe.metrics.tags import count_tag_outcomes
from metricframe.preprocessing.duplicates import find_distinct_tuples

CONFIDENCE = 0.95
PSEUDO_ERRORS = 2
"""The variance of this many more errors is added, so that a few correct predictions do not give a
zero-width interval. A difference then needs six wins and no loss, as in a sign test."""
MAX_OVERLAP = 0.75
"""Keeps an interval finite where nearly all the samples are in one group."""


class Estimate(NamedTuple):
    """A value, and its confidence interval."""

    value: float
    low: float
    high: float


class Score(NamedTuple):
    """A score, linearized in the weight of each sample."""

    value: float
    influences: Vector
    """Each sample's influence on the value. They sum to zero."""
    resolution: float
    """The approximate change in the value from one more error."""

    def subtract(self, other: Score) -> Score:
        return Score(self.value - other.value, self.influences - other.influences, self.resolution)

    def estimate_interval(
        self, groups: Indices, lower_bound: float = -np.inf, upper_bound: float = 1
    ) -> Estimate:
        """Use a cluster-robust variance: samples with a group in common are dependent."""
        # Influences sum to zero, which biases their variance down in proportion to the overlap.
        variance = compute_identity_variance(self.influences, groups) / (
            1 - _estimate_overlap(groups)
        )
        variance += PSEUDO_ERRORS * self.resolution**2
        compute_degrees_of_freedom = max(len(np.unique(groups)) - 1, 1)
        margin = float(
            stdtrit(compute_degrees_of_freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
        )
        low, high = max(self.value - margin, lower_bound), min(self.value + margin, upper_bound)
        return Estimate(self.value, low, high)

    @classmethod
    def average(cls, scores: list[Self]) -> Self:
        values, influences, resolutions = zip(*scores, strict=True)
        resolution = float(np.linalg.norm(resolutions) / len(resolutions))
        return cls(float(np.mean(values)), np.mean(influences, axis=0), resolution)


def _estimate_overlap(groups: Indices) -> float:
    """Estimate the probability that two samples have a group in common."""
    sample_indices = np.arange(len(groups)).repeat(groups.shape[1])
    memberships = find_distinct_tuples(np.c_[groups.ravel(), sample_indices])[0]
    fractions = np.bincount(memberships[:, 0]) / len(groups)
    return min(float(fractions @ fractions), MAX_OVERLAP)


def score_mean(values: Vector, weights: Vector) -> Score:
    """The weighted mean, such as an accuracy."""
    weights = weights / weights.sum()
    value = float(weights @ values)
    return Score(value, weights * (values - value), 1 / effective_count(weights))


def score_balanced_accuracy(predicted: Indices, y: Indices, weights: Vector) -> Score:
    """The mean recall of the classes that are present."""
    is_correct, class_weights = predicted == y, weights / np.bincount(y, weights)[y]
    weights = class_weights / class_weights.sum()
    influences = weights * (is_correct - np.bincount(y, class_weights * is_correct)[y])
    return Score(float(weights @ is_correct), influences, 1 / effective_count(weights))


def score_r2(predicted: Vector, y: Vector, weights: Vector) -> Score:
    """One minus the squared error over the variance."""
    mean = score_mean(y, weights).value
    return _score_skill((predicted - y) ** 2, (y - mean) ** 2, weights)


def score_error_reduction(predicted: Vector, y: Vector, weights: Vector) -> Score:
    """One minus the absolute error over that of the median."""
    median = np.quantile(y, 0.5, weights=weights, method="inverted_cdf")
    return _score_skill(np.abs(predicted - y), np.abs(y - median), weights)


def score_micro_f1(probabilities: Matrix, y: Matrix, weights: Vector) -> Score:
    """F1 over all rows and tags."""
    hits, totals = (each.sum(axis=1, dtype=float) for each in count_tag_outcomes(probabilities, y))
    return _score_skill(totals - hits, totals, weights)


def _score_skill(errors: Vector, baseline_errors: Vector, weights: Vector) -> Score:
    error, baseline = score_mean(errors, weights), score_mean(baseline_errors, weights)
    scale = baseline.value or 1
    ratio = error.value / scale
    influences = (ratio * baseline.influences - error.influences) / scale
    return Score(1 - ratio, influences, error.resolution)


def score_auc(decisions: Vector, is_positive: Mask, weights: Vector) -> Score:
    """The probability that a positive outranks a negative, with DeLong's influences."""
    ranks = np.unique(decisions, return_inverse=True)[1]

    def compute_fraction_below(mask: Mask) -> Vector:
        fractions = np.bincount(ranks, weights * mask) / (weights @ mask)
        return (fractions.cumsum() - fractions / 2)[ranks]

    positives = score_mean(compute_fraction_below(~is_positive), weights * is_positive)
    negatives = score_mean(1 - compute_fraction_below(is_positive), weights * ~is_positive)
    # A sample that is ranked at random is out of order with half of the other class.
    resolution = max(positives.resolution, negatives.resolution) / 2
    return Score(positives.value, positives.influences + negatives.influences, resolution)


def score_class_auc(probabilities: Matrix, y: Indices, weights: Vector) -> Score:
    """The mean one-vs-rest AUC of the classes that are present."""
    return Score.average([score_auc(probabilities[:, c], y == c, weights) for c in np.unique(y)])
