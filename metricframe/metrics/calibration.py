"""Thresholds and probabilities from the distances of pairs that the metric was not fitted on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.kernel import Indices, Mask, Vector, check_choice, check_number
from metricframe.metrics.confidence import RateEvidence, effective_count
from metricframe.metrics.verification import Roc, roc_curve

PENALTY_RELIEF = 100
"""Weights this heavy make scikit-learn's default penalty light, in each of its versions."""


@dataclass(frozen=True)
class ThresholdCriterion:
    """What a threshold should achieve."""

    strategy: str
    beta: float = 1.0
    false_accept_rate: float = 0.05
    precision: float = 0.95
    confidence: float = 0.9

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, "accuracy", "f_beta", "false_accept", "precision")
        check_number("beta", self.beta, ends="()")
        check_number("false_accept_rate", self.false_accept_rate, 0, 1, "[]")
        check_number("precision", self.precision, 0, 1, "[]")
        check_number("confidence", self.confidence, 0.5, 1, "[)")


@dataclass(frozen=True, eq=False)
class CalibrationData:
    """Labeled distances, not squared. Saved models hold these fields by name."""

    distances: Vector
    similar: Mask
    similar_share: float
    """The fraction of similar pairs. It is given, since folds keep more of them than of others."""
    weights: Vector
    trust: Vector
    """The probability that each label is correct. The rest of the weight has the other label."""
    identities: Indices
    """The group index of each member of each pair."""
    folds: Indices

    @cached_property
    def true_weights(self) -> tuple[Vector, Vector]:
        """How much each pair counts as a dissimilar one, and as a similar one."""
        is_similar = np.where(self.similar, self.trust, 1 - self.trust)
        return self.weights * (1 - is_similar), self.weights * is_similar

    @cached_property
    def roc(self) -> Roc:
        labels = np.repeat([False, True], len(self.distances))
        return roc_curve(np.tile(self.distances, 2), labels, np.concatenate(self.true_weights))

    def operating_point(self, criterion: ThresholdCriterion) -> tuple[float, dict[str, Any]]:
        """Return the best threshold, which lies between two distances, and its rates."""
        false, true, thresholds = self.roc
        highest_false, lowest_true = self._compute_rate_bounds(criterion.confidence)
        lowest_precision = self._compute_precision(highest_false, lowest_true)
        hits, false_hits = self.similar_share * true, (1 - self.similar_share) * false
        if criterion.strategy == "accuracy":
            best = np.argmax(hits - false_hits)
        elif criterion.strategy == "f_beta":
            best = np.argmax(hits / (criterion.beta**2 * self.similar_share + hits + false_hits))
        else:
            if criterion.strategy == "false_accept":
                supported = highest_false <= criterion.false_accept_rate
            else:
                supported = lowest_precision >= criterion.precision
            # If no threshold is supported, the safest is one that accepts no dissimilar pair here.
            accepts_none = false * effective_count(self.true_weights[0]) < 0.5
            best = np.flatnonzero(supported if supported.any() else accepts_none)[-1]
        edges = np.r_[0, thresholds[1:], 2 * thresholds[-1] or 1]
        return float(edges[best : best + 2].mean()), {
            "strategy": criterion.strategy,
            "false_accept_rate": float(false[best]),
            "false_reject_rate": float(1 - true[best]),
            "precision": float(self._compute_precision(false, true)[best]),
            "confidence": float(criterion.confidence),
            "false_accept_bound": float(highest_false[best]),
            "precision_bound": float(lowest_precision[best]),
        }

    def _compute_rate_bounds(self, confidence: float) -> tuple[Vector, Vector]:
        """At each threshold, the highest false-accept and lowest true-accept rates to expect."""
        dissimilar, similar = self.true_weights
        accepts = RateEvidence.of(self.distances, dissimilar, self.identities, self.folds)
        rejects = RateEvidence.of(-self.distances, similar, self.identities, self.folds)
        return (
            accepts.upper_bound(self.roc.false_accept_rate, confidence),
            1 - rejects.upper_bound(1 - self.roc.true_accept_rate, confidence),
        )

    def _compute_precision(self, false_accept_rate: Vector, true_accept_rate: Vector) -> Vector:
        hits = self.similar_share * true_accept_rate
        accepted = hits + (1 - self.similar_share) * false_accept_rate
        return hits / accepted.clip(np.finfo(float).tiny)

    def logistic(self) -> tuple[float, float]:
        """The intercept and slope that turn a distance into the log-odds of being similar."""
        from sklearn.linear_model import LogisticRegression

        # An outlier, or a wrong label on a far pair, must not flatten the whole curve.
        unit = float(np.quantile(self.distances, 0.9)) or 1.0
        scaled = np.tile(np.minimum(self.distances / unit, 2), 2)[:, None]
        # Both labels get equal weight, and each lends one pair's weight to the other (Platt, 1999),
        # so that a few pairs which happen to be separable do not give certainty.
        far, near = (weights / weights.sum() for weights in self.true_weights)
        lent_far, lent_near = (
            fractions / (effective_count(fractions) + 2) for fractions in (far, near)
        )
        weights = np.r_[far - lent_far + lent_near, near - lent_near + lent_far]
        labels = np.repeat([False, True], len(far))
        model = LogisticRegression().fit(scaled, labels, PENALTY_RELIEF * len(far) * weights)
        prior_odds = np.log(self.similar_share / (1 - self.similar_share))
        return float(model.intercept_[0] + prior_odds), float(model.coef_[0, 0]) / unit
