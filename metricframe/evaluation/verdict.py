"""The comparison of the learned metric with Euclidean distance, on held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from metricframe.evaluation import intervals
from metricframe.evaluation.holdout import MAX_PROBABILITY_COLUMNS, HoldoutResult, Predictions
from metricframe.evaluation.intervals import Estimate, Score, score_mean
from metricframe.evaluation.samples import Samples
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.tasks.row_data import to_columns

MIN_SAMPLES, MIN_GROUPS = 30, 4
"""With fewer of either, the confidence interval is unreliable."""
WIDE_INTERVAL = 0.1
"""An interval on the gain that contains zero and is wider than this is inconclusive."""
USEFUL_MARGIN = 0.25
"""A score whose interval extends this far above chance level is inconclusive, and not at chance."""
RARE_CLASS_RATIO = 0.5
"""A class is rare if its size is below this fraction of the largest class's."""


class Measure(NamedTuple):
    """The score on which a verdict is based."""

    name: str
    score: Callable[[Predictions], Score]
    chance_level: float
    lower_bound: float = 0


@dataclass(frozen=True)
class Verdict:
    """The learned metric against Euclidean distance, by one measure."""

    measure: str
    learned: Estimate
    euclidean: Estimate
    gain: Estimate
    chance_level: float
    is_reliable: bool

    @property
    def outcome(self) -> str:
        """One of "better", "worse", "tie", "chance" and "unknown"."""
        if not self.is_reliable:
            return "unknown"
        if max(self.learned.low, self.euclidean.low) <= self.chance_level:
            may_be_useful = self.learned.high - self.chance_level > USEFUL_MARGIN
            return "unknown" if may_be_useful else "chance"
        if self.gain.low > 0:
            return "better"
        if self.gain.high < 0:
            return "worse"
        return "unknown" if self.gain.high - self.gain.low > WIDE_INTERVAL else "tie"


def compute_verdict(result: HoldoutResult, samples: Samples, has_outliers: bool) -> Verdict:
    """Score both distances by the measure that suits the samples, as a paired comparison."""
    measure, groups = _choose_measure(result, samples, has_outliers), result.groups
    learned, euclidean = measure.score(result.learned), measure.score(result.euclidean)
    max_gain = 1 - measure.lower_bound
    return Verdict(
        measure=measure.name,
        learned=learned.estimate_interval(groups, measure.lower_bound),
        euclidean=euclidean.estimate_interval(groups, measure.lower_bound),
        gain=learned.subtract(euclidean).estimate_interval(groups, -max_gain, max_gain),
        chance_level=measure.chance_level,
        is_reliable=result.sample_count >= MIN_SAMPLES and len(np.unique(groups)) >= MIN_GROUPS,
    )


def find_rare_classes(class_sizes: Vector) -> Indices:
    """Return the indices of the rare classes, rarest first."""
    order = np.argsort(class_sizes, kind="stable")
    return order[class_sizes[order] < RARE_CLASS_RATIO * class_sizes.max()]


def _average_outputs(
    score: Callable[[Vector, Vector, Vector], Score],
    y: Matrix,
    weights: Vector,
    predictions: Predictions,
) -> Score:
    outputs = zip(to_columns(predictions.values).T, to_columns(y).T, strict=True)
    return Score.average([score(predicted, actual, weights) for predicted, actual in outputs])


def _choose_measure(result: HoldoutResult, samples: Samples, has_outliers: bool) -> Measure:
    y, weights = result.targets, result.weights
    match samples.kind:
        case "amounts" if has_outliers:  # A few outliers would dominate R².
            score = partial(_average_outputs, intervals.score_error_reduction, y, weights)
            return Measure("error reduction", score, 0, -inf)
        case "amounts":
            return Measure("R²", partial(_average_outputs, intervals.score_r2, y, weights), 0, -inf)
        case "tags":
            # The best constant prediction is some number of the most frequent tags.
            hits = np.sort(np.average(y, axis=0, weights=weights))[::-1].cumsum()
            chance_level = float(np.max(2 * hits / (hits[-1] + np.arange(1, len(hits) + 1))))
            f1 = intervals.score_micro_f1
            return Measure("micro-F1", lambda p: f1(p.probabilities, y, weights), chance_level)
        case "pairs":
            return Measure("AUC", lambda p: intervals.score_auc(-p.values, y, weights), 0.5)
        case "tuples":
            return Measure("accuracy", lambda p: score_mean(p.values, weights), 0.5)
        case "matches":
            chance_level = 1 / len(result.first.fold.test_rows)
            return Measure("recall at 1", lambda p: score_mean(p.values, weights), chance_level)

    # With a rare class, always predicting the majority class would have a high accuracy.
    class_sizes = np.bincount(samples.targets, samples.weights).astype(float)
    if not len(find_rare_classes(class_sizes[class_sizes > 0])):
        majority_fraction = float(np.bincount(y, weights).max() / weights.sum())
        return Measure("accuracy", lambda p: score_mean(p.values == y, weights), majority_fraction)
    if len(class_sizes) <= MAX_PROBABILITY_COLUMNS:
        return Measure("AUC", lambda p: intervals.score_class_auc(p.probabilities, y, weights), 0.5)
    return Measure(
        "balanced accuracy",
        lambda p: intervals.score_balanced_accuracy(p.values, y, weights),
        1 / len(np.unique(y)),
    )
