"""Learning from tags: a row may have any number of them (multi-label classification)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from metricframe.kernel import DataError, FeatureMap, Indices, Matrix, Vector
from metricframe.metrics.regression import RegressionOutcome, estimate_r2
from metricframe.metrics.scorers import Scorer
from metricframe.metrics.tags import (
    compute_micro_f1,
    compute_negative_log_loss,
    compute_subset_accuracy,
    count_tag_outcomes,
    estimate_micro_f1,
)
from metricframe.tasks.outputs import has_several_columns, has_tag_sets, read_indicators
from metricframe.tasks.regression import RegressionTask
from metricframe.tasks.row_data import RegressionRows, Targets


class TagTask(RegressionTask):
    """A regression on the tags' indicators, whose expected values are the tags' probabilities."""

    scorers = (
        Scorer("brier", "Brier skill", RegressionOutcome.compute_r2),
        Scorer("f1", "micro-F1", compute_micro_f1),
        Scorer("accuracy", "accuracy", compute_subset_accuracy),
        Scorer("log_loss", "−log loss", compute_negative_log_loss),
    )
    reported_score_count = 3

    @classmethod
    def accepts(cls, y: Any) -> bool:
        return has_tag_sets(y) or has_several_columns(y)

    @classmethod
    def read_targets(cls, y: Any, row_count: int, known: Targets | None = None) -> Targets:
        targets = read_indicators(y, row_count, known and known.outputs)
        if known is None and (targets.values == targets.values[0]).all():
            raise DataError("Every row of y has the same tags; there is nothing to learn.")
        return targets

    @classmethod
    def stratify(cls, y: Matrix, weights: Vector) -> Indices:
        """Return the rank of each row's rarest tag, so that every fold gets rows of each tag."""
        order = np.argsort(weights @ y, kind="stable")
        ranks = np.c_[y[:, order], np.ones(len(y), y.dtype)].argmax(axis=1)
        return np.unique(ranks, return_inverse=True)[1]

    def should_screen(self, feature_map: FeatureMap) -> bool:
        return False  # One wrong tag is no reason to drop a row's other tags.

    def estimate_trust(self, data: RegressionRows, embeddings: Iterable[Matrix]) -> Vector:
        return np.ones(len(data.y))

    def compute_score_scales(self, train: RegressionRows) -> tuple[Any, Any, Vector]:
        """The tags share a unit, so that a rare one does not dominate the score."""
        rates = np.average(train.y, axis=0, weights=train.info.weights)
        return 0, 1, np.full(len(rates), np.mean(rates * (1 - rates)) or 1)

    def describe_predictions(
        self, predictions: Matrix, y: Matrix, weights: Vector, peers: Indices
    ) -> dict[str, Any]:
        if (y == y[0]).all():
            return {}
        brier, brier_error, _ = estimate_r2(predictions, y, weights, peers, is_pooled=True)
        hits, totals = count_tag_outcomes(predictions, y)
        f1, f1_error = estimate_micro_f1(hits, totals, weights, peers)
        with np.errstate(invalid="ignore"):  # A tag may be neither held out nor predicted.
            by_tag = weights @ hits / (weights @ totals)
        return {
            "brier": brier,
            "brier_standard_error": brier_error,
            "f1": f1,
            "f1_standard_error": f1_error,
            "f1_by_output": by_tag,
        }
