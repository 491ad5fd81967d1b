"""Scores of class probabilities, for several decision rules and smoothings at once."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector

SMOOTHING_GRID = np.array([0.002, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 0.98])
"""The fractions of a probability that may come from the base rates. None is 0."""


@dataclass(frozen=True, eq=False)
class ProbabilityScores:
    """Predictions of labeled rows. Each score is by decision rule and entry of `smoothings`."""

    probabilities: Matrix
    """By decision rule, row and class, before smoothing."""
    base_rates: Vector
    y: Indices
    weights: Vector
    smoothings: Vector = field(default_factory=lambda: SMOOTHING_GRID)

    def compute_brier_gains(self) -> Matrix:
        """By rule, smoothing and row: the squared error of the base rates, less the rule's.

        It is scaled by the base rates' expected error, so that its mean is the Brier skill.
        """
        linear, quadratic = self._gain_coefficients
        kept = 1 - self.smoothings[:, None]
        return kept * linear[:, None] - kept**2 * quadratic[:, None]

    def compute_brier_skill(self, block_weights: Matrix | None = None) -> Matrix:
        """0 for the base rates, and 1 for certain and correct predictions. Optionally by block."""
        weights = self.weights / self.weights.sum() if block_weights is None else block_weights
        linear, quadratic = ((part @ weights)[:, None] for part in self._gain_coefficients)
        kept = (1 - self.smoothings).reshape(-1, *[1] * (weights.ndim - 1))
        return kept * linear - kept**2 * quadratic

    def compute_log_likelihoods(self) -> Matrix:
        """By rule, smoothing and row: the logarithm of the probability of the label."""
        # A class without reference rows is equally improbable under every rule.
        base_rates = self.base_rates[self.y].clip(1 / (1 + self.probabilities[0].size))
        smoothing = self.smoothings[:, None]
        return np.log(
            ((1 - smoothing) * self._label_probabilities[:, None] + smoothing * base_rates).clip(
                1e-15
            )
        )

    def compute_negative_log_loss(self) -> Matrix:
        return self._average_rows(self.compute_log_likelihoods())

    def compute_accuracy(self) -> Matrix:
        return self._average_rows(self.is_correct)

    def compute_balanced_accuracy(self) -> Matrix:
        """The mean recall of the classes that are present."""
        weights = self.weights / np.bincount(self.y, self.weights)[self.y]
        return self.is_correct @ weights / weights.sum()

    def compute_auc(self) -> Matrix:
        """The mean one-against-rest AUC of the classes that are present. Smoothing keeps it."""
        return np.array(
            [
                [compute_mean_auc(probabilities, self.y, self.weights)]
                for probabilities in self.probabilities
            ]
        )

    @cached_property
    def is_correct(self) -> np.ndarray:
        """By rule, smoothing and row. Smoothing may change a prediction to the largest class."""
        winner, majority = self.probabilities.argmax(axis=2), self.base_rates.argmax()
        margin = np.take_along_axis(self.probabilities, winner[..., None], 2)[..., 0]
        margin -= self.probabilities[..., majority]
        rate_difference = self.base_rates[majority] - self.base_rates[winner]
        odds = (self.smoothings / (1 - self.smoothings))[:, None]
        stays = margin[:, None] >= odds * rate_difference[:, None]
        return np.where(stays, (winner == self.y)[:, None], majority == self.y)

    @cached_property
    def _label_probabilities(self) -> Matrix:
        return self.probabilities[:, np.arange(len(self.y)), self.y]

    @cached_property
    def _gain_coefficients(self) -> tuple[Matrix, Matrix]:
        """With a smoothing of `1 − k`, a row's gain is `k × first − k² × second`."""
        rates = self.base_rates
        agreement = (self.probabilities @ rates.astype(self.probabilities.dtype)).astype(float)
        squares = np.einsum("vrc,vrc->vr", self.probabilities, self.probabilities)
        linear = 2 * (self._label_probabilities - rates[self.y] - agreement + rates @ rates)
        quadratic = squares - 2 * agreement + rates @ rates
        baseline_error = max(float(1 - rates @ rates), float(np.finfo(float).eps))
        if len(self.y) > 1:  # They may err more on these rows, and no skill should exceed 1.
            baseline_error = max(
                baseline_error, float(self._average_rows(1 - 2 * rates[self.y] + rates @ rates))
            )
        return linear / baseline_error, quadratic / baseline_error

    def _average_rows(self, by_row: np.ndarray) -> Matrix:
        return by_row @ self.weights / self.weights.sum()


def compute_mean_auc(probabilities: Matrix, y: Indices, weights: Vector) -> float:
    """The mean one-against-rest AUC over the classes in `y`; NaN if there is only one."""
    return float(compute_class_aucs(probabilities, y, weights).mean()) if np.ptp(y) else np.nan


def compute_class_aucs(probabilities: Matrix, y: Indices, weights: Vector) -> Vector:
    """The one-against-rest AUC of each class in `y`, which must hold at least two."""
    classes = np.unique(y)
    areas = []
    for label, scores in zip(classes, probabilities.T[classes], strict=True):
        order, is_positive = np.argsort(scores), y == label
        below = np.r_[0, (weights * ~is_positive)[order].cumsum()]
        # Equal probabilities count half.
        ends = [scores[order].searchsorted(scores[is_positive], side) for side in ("left", "right")]
        fractions = (below[ends[0]] + below[ends[1]]) / (2 * below[-1])
        areas.append(weights[is_positive] @ fractions / weights[is_positive].sum())
    return np.array(areas)
