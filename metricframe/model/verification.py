"""Deciding from a pair's distance whether its rows match."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from scipy.special import expit

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.metrics.calibration import CalibrationData, ThresholdCriterion

MAX_LOG_ODDS = 30
"""Beyond this, a probability would round to 1."""


@dataclass(eq=False, kw_only=True)
class PairVerifier:
    """A threshold and a logistic calibration, with the held-out pairs that they were fitted on."""

    data: CalibrationData
    intercept: float
    slope: float
    roc: dict[str, Vector]
    threshold: float = 0.0
    criterion: ThresholdCriterion | None = None
    """What `threshold` was set for. Model formats 1 and 2 did not store it."""
    operating_point: dict[str, Any] = field(default_factory=dict)
    """The strategy, and the error rates and their confidence bounds at `threshold`."""
    notes: list[str] = field(default_factory=list)
    """Sentences on `threshold`, replaced whenever it is set."""
    typical_distances: tuple[float, float] = (0.0, 0.0)
    """The median distances of dissimilar and of similar pairs."""

    @classmethod
    def fit(cls, data: CalibrationData) -> Self:
        """Fit the probabilities. The threshold is left to `set_threshold`."""
        intercept, slope = data.logistic()
        false_accept_rate, true_accept_rate, _ = data.roc.thinned()
        roc = {"false_accept_rate": false_accept_rate, "true_accept_rate": true_accept_rate}
        dissimilar, similar = (
            float(np.quantile(data.distances, 0.5, weights=weights, method="inverted_cdf"))
            for weights in data.true_weights
        )
        typical = dissimilar, similar
        return cls(data=data, intercept=intercept, slope=slope, roc=roc, typical_distances=typical)

    def adjust_distances(self, distances: Vector, missing_fractions: Vector) -> Vector:
        """Add the expected distance in the fraction of the metric that both rows lack.

        Imputation makes two missing values equal. They are taken to match only with a probability
        equal to the observed fraction, so two empty rows are as far apart as a dissimilar pair.
        """
        dissimilar, similar = np.square(self.typical_distances)
        expected = missing_fractions * dissimilar + (1 - missing_fractions) * similar
        return np.sqrt(np.square(distances) + missing_fractions * expected)

    def set_threshold(self, criterion: ThresholdCriterion) -> bool:
        """Choose the threshold, and return whether the held-out pairs support `criterion`."""
        self.threshold, self.operating_point = self.data.operating_point(criterion)
        self.criterion, self.notes = criterion, []
        if criterion.strategy == "false_accept":
            bound, target = self.operating_point["false_accept_bound"], criterion.false_accept_rate
            claim, is_supported = "a false-accept rate of at most", bound <= target
        elif criterion.strategy == "precision":
            bound, target = self.operating_point["precision_bound"], criterion.precision
            claim, is_supported = "a precision of at least", bound >= target
        else:
            return True
        note = (
            f"At the threshold, the held-out pairs support {claim} {100 * bound:.3g}%, "
            f"with {100 * criterion.confidence:g}% confidence."
        )
        if not is_supported:
            note += (
                f" They are too few to support {100 * target:g}% at any threshold, or the metric "
                "is too weak. Pass pairs of more identities to calibrate_threshold."
            )
        self.notes = [note]
        return bool(is_supported)

    def compute_probabilities(self, distances: Vector) -> Matrix:
        """Return the probabilities that pairs at these distances are dissimilar, and similar."""
        log_odds = self.intercept + self.slope * distances
        return expit(np.c_[-log_odds, log_odds].astype(float).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))

    def compute_error_rates(self) -> tuple[float, float]:
        """Return the false-accept and false-reject rates of the held-out pairs."""
        is_accepted = self.data.distances < self.threshold
        dissimilar, similar = self.data.true_weights
        return (
            float(np.average(is_accepted, weights=dissimilar)),
            float(np.average(~is_accepted, weights=similar)),
        )

    def describe(self) -> dict[str, Any]:
        """Return the estimator's `calibration_`."""
        pairs = {each.name: getattr(self.data, each.name) for each in fields(self.data)}
        return pairs | {"intercept": self.intercept, "slope": self.slope} | self.operating_point


def expand_triplets(members: Indices) -> Indices:
    """Rewrite each triplet a, b, c as the quadruplet a, b, a, c. Other tuples are unchanged."""
    return members[:, [0, 1, 0, 2]] if members.shape[1] == 3 else members
