"""The probability that a pair's label is correct, given its distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from metricframe.kernel import Mask, Vector
from metricframe.metrics.confidence import effective_count
from metricframe.model_selection.sampling import sampling_generator

FITTED_PAIRS = 2500
"""Of each label. It is ample for a model of four parameters."""
MIN_RATE = 1e-6
"""It represents no label errors, while trust still ranks the pairs."""
MAX_RATE = 0.45
"""At a rate of 0.5, a label would be uninformative."""
MAX_SCALED_DISTANCE = 5
"""Distances are clipped at this many interquartile ranges, so that none dominates the fit."""
CURVE_BOUNDS = [(-30.0, 30.0), (0.0, 30.0)]
"""On the intercept and the slope."""
START = [0, 3, 0.05, 0.05]
"""A clear threshold at the median distance, and few errors."""
MIN_LOG_LIKELIHOOD_GAIN = 3.0
"""Nonzero error rates must add this much, which has a probability of about 2% without errors."""
ONE_SIDED_LIMIT = 1.35
"""The loss of log-likelihood that rules a lower rate out, with 95% confidence."""
RATE_FRACTIONS = (0, 0.3, 0.5, 0.65, 0.8, 0.9)
"""The lower rates that are tried, as fractions of the maximum likelihood estimate."""


@dataclass(frozen=True, eq=False)
class PairNoise:
    """Whether a pair truly is similar is logistic in its distance, and some labels are wrong.

    Each class has its own error rate, which is the asymptote at its end of the curve.
    """

    center: float
    scale: float
    parameters: Vector
    """The intercept, the slope, and the false negative and false positive rates of the labels."""

    @classmethod
    def fit(
        cls,
        distances: Vector,
        similar: Mask,
        weights: Vector | None = None,
        conservative: bool = False,
    ) -> Self:
        """Fit by maximum likelihood, with no label errors if class overlap explains the data.

        With `conservative`, the false negative rate is the lowest that the data allows.
        """
        order = sampling_generator(0).permutation(len(similar))
        sample = np.r_[order[similar[order]][:FITTED_PAIRS], order[~similar[order]][:FITTED_PAIRS]]
        distances, similar = distances[sample], similar[sample]
        weights = np.ones(len(sample)) if weights is None else weights[sample]
        low, center, high = np.quantile(distances, [0.25, 0.5, 0.75])
        scale = float(high - low or 1)
        data = _scale_distances(distances, center, scale), similar, weights / weights.sum()
        count = effective_count(weights)
        best, max_log_likelihood = _maximize_likelihood(data, MAX_RATE, MAX_RATE)
        restrictions = [(MIN_RATE, MIN_RATE, MIN_LOG_LIKELIHOOD_GAIN)]
        if conservative:
            restrictions += [
                (max(s * best[2], MIN_RATE), MAX_RATE, ONE_SIDED_LIMIT) for s in RATE_FRACTIONS
            ]
        for max_false_negative_rate, max_false_positive_rate, tolerance in restrictions:
            parameters, mean_log_likelihood = _maximize_likelihood(
                data, max_false_negative_rate, max_false_positive_rate
            )
            if count * (max_log_likelihood - mean_log_likelihood) <= tolerance:
                return cls(float(center), scale, parameters)
        return cls(float(center), scale, best)

    @property
    def has_errors(self) -> bool:
        return bool(self.parameters[2:].max() > MIN_RATE)

    def compute_trust(self, distances: Vector, labels: Mask) -> Vector:
        """Return the probability that each label is correct, by Bayes' rule."""
        intercept, slope, false_negative_rate, false_positive_rate = self.parameters
        similar = expit(intercept - slope * _scale_distances(distances, self.center, self.scale))
        correct = np.where(
            labels, similar * (1 - false_negative_rate), (1 - similar) * (1 - false_positive_rate)
        )
        wrong = np.where(labels, (1 - similar) * false_positive_rate, similar * false_negative_rate)
        return correct / (correct + wrong)


def _scale_distances(distances: Vector, center: float, scale: float) -> Vector:
    return np.clip(
        (distances.astype(float) - center) / scale, -MAX_SCALED_DISTANCE, MAX_SCALED_DISTANCE
    )


def _maximize_likelihood(
    data: tuple[Vector, Mask, Vector],
    max_false_negative_rate: float,
    max_false_positive_rate: float,
) -> tuple[Vector, float]:
    """Return the best parameters within these limits, and their mean log-likelihood."""
    bounds = np.array(
        [*CURVE_BOUNDS, (MIN_RATE, max_false_negative_rate), (MIN_RATE, max_false_positive_rate)]
    )
    start = np.clip(START, *bounds.T)
    best = minimize(_compute_loss, start, data, "L-BFGS-B", jac=True, bounds=bounds)
    return best.x, -best.fun


def _compute_loss(
    parameters: Vector, distances: Vector, labels: Mask, weights: Vector
) -> tuple[float, Vector]:
    """Return the mean negative log-likelihood of the labels, and its gradient."""
    intercept, slope, false_negative_rate, false_positive_rate = parameters
    similar = expit(intercept - slope * distances)
    positive_probability = similar * (1 - false_negative_rate) + (1 - similar) * false_positive_rate
    likelihoods = np.where(labels, positive_probability, 1 - positive_probability)
    derivatives = np.where(labels, weights, -weights) / likelihoods
    logit_derivatives = (
        derivatives * (1 - false_negative_rate - false_positive_rate) * similar * (1 - similar)
    )
    gradient = [
        logit_derivatives.sum(),
        -logit_derivatives @ distances,
        -derivatives @ similar,
        derivatives @ (1 - similar),
    ]
    return -float(weights @ np.log(likelihoods)), -np.array(gradient)
