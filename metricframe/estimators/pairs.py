"""A metric and a threshold, learned from labeled pairs or from matches alone."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from metricframe.estimators.constraints import check_row_numbers, check_tuples, encode_identities
from metricframe.estimators.matching import MatchingEstimator
from metricframe.estimators.records import fit_record_model, read_records
from metricframe.estimators.rows import check_weights
from metricframe.fitting.config import FitConfig
from metricframe.fitting.postfit.calibration import build_calibration_data, measure_held_out_pairs
from metricframe.kernel import DataError, Mask, Pairs
from metricframe.metrics.verification import as_similar
from metricframe.model.fitted import PairModel
from metricframe.model.verification import PairVerifier
from metricframe.tasks.matches import MatchTask
from metricframe.tasks.members import Constraints
from metricframe.tasks.pairs import PairTask

MATCH_FRACTION = 0.5
"""The assumed fraction of similar pairs, which matches alone do not determine."""
MATCHES_NOTE = (
    "With matches alone, the threshold and the probabilities tell a match from a random pair of "
    "rows, as if the two were equally common. Give calibrate_threshold your own similar_share, "
    "or labeled pairs."
)


class PairLearner(MatchingEstimator):
    """Learns a distance under which similar pairs are near, and a threshold to verify them by.

    Pairs are `(m, 2, d)` values, or `(m, 2)` row numbers into `X`. With no labels, every pair is a
    match. The parameters are those of `MetricEstimator`, except for these.

    A frame with a text or code column is a table of records. Each column is then compared in its
    own way, and a logistic model decides on them together. Setting `loss`, or another parameter of
    the metric, fits one metric to the encoded columns instead.

    Args:
        loss: "auto" is KISSME, with its shrinkage searched. For matches alone on 32 columns or
            more it is "infonce", a loss on cosines, which always turns `normalize` on.
        regularizer: "auto" is "frobenius": toward the identity for those two, otherwise zero.
        selector: "auto" is folds on groups of rows, repeated when pairs are few.
        scoring: "auc", "eer" for 1 − EER, or `function(distances, similar)`; for matches alone also
            "mrr" and "recall". "auto" is "auc", or "mrr" for matches alone.
        strategy: What the threshold is for: "accuracy", "f_beta", "false_accept" or "precision".
        beta: For "f_beta", how many times recall matters more than precision.
        false_accept_rate: For "false_accept", the fraction of dissimilar pairs to accept at most.
        precision: For "precision", the fraction of accepted pairs that must be similar.
        confidence: How sure the held-out pairs must make it that either of those two is met.

    Attributes:
        threshold_: Pairs under this distance are called similar.
        classes_: The labels for dissimilar and similar, as in `y`; else False and True.
        roc_: The "false_accept_rate" and "true_accept_rate" of the out-of-fold ROC curve.
        calibration_: The out-of-fold "false_accept_rate", "false_reject_rate" and "precision" at
            the threshold; the "false_accept_bound" and "precision_bound" that hold with its
            "confidence"; the "intercept" and "slope" of the log-odds; and the pairs behind them.
        matches_only_: Whether `fit` was given no labels.
        pair_trust_: For each pair given to `fit`, the probability that its label is right.
    """

    kind = "pairs"
    supervision = "pairs"

    def __init__(
        self,
        loss: Any = "auto",
        regularizer: Any = "auto",
        alpha: Any = "auto",
        solver: Any = "auto",
        selector: Any = "auto",
        scoring: Any = "auto",
        n_components: int | None = None,
        scale: str = "auto",
        max_dim: int | str | None = "auto",
        robust: bool = True,
        tol: float = 3e-3,
        max_iter: int = 2000,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        strategy: str = "accuracy",
        beta: float = 1.0,
        false_accept_rate: float = 0.05,
        *,
        features: Any = "linear",
        categorical: Any = None,
        trust: str = "auto",
        normalize: bool = False,
        init: Any = None,
        time_column: str | int | None = None,
        precision: float = 0.95,
        confidence: float = 0.9,
    ) -> None:
        self._store_parameters(locals())

    def check_settings(self) -> FitConfig:
        self._get_criterion()
        MatchTask.get_scorer(self.scoring)  # Which of them apply depends on the data.
        return self._read_parameters(self.supervision)

    def training_data(self, pairs: Any, y: Any = None, X: Any = None) -> Pairs:
        """The arguments of `fit`, checked."""
        rows, members = self._read_tuples(pairs, X, (2,), reset=True)
        return Pairs(rows, members, _check_labels(y, len(members)))

    def fit(
        self,
        pairs: Any,
        y: Any = None,
        X: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from pairs whose labels `y` are 0/1, ±1 or bool, the larger meaning similar.

        With no `y`, every pair is a match, and all the rows serve as each other's non-matches.
        `groups` gives the identity of each row of `X`, or of each pair if there is no `X`.
        `sample_weight` has an entry for each pair.
        """
        config = self.check_settings()
        if (series := read_records(self, X)) is None:
            model = self._fit_rows(self.training_data(pairs, y, X), y, X, groups, sample_weight)
        else:
            row_count = len(series[0])
            members = check_row_numbers(
                "pairs", check_tuples("pairs", pairs, (2,), True), row_count
            )
            weights = check_weights(sample_weight, len(members))
            given = Constraints(members, _check_labels(y, len(members)), weights)
            identities = encode_identities(groups, row_count, "rows of X")
            with self._use_threads():
                model = fit_record_model(self, series, given, identities, config.seed)
        model.classes = np.unique([False, True] if y is None else y)
        self._set_threshold(model.verifier, self._get_criterion())
        self.model_ = model
        return self

    def _fit_rows(self, data: Pairs, y: Any, X: Any, groups: Any, sample_weight: Any) -> PairModel:
        """Fit one metric and its probabilities, but not yet the threshold."""
        config = self._read_parameters(MatchTask.kind if y is None else PairTask.kind)
        config.check_weights(sample_weight is not None)
        weights = check_weights(sample_weight, len(data.pairs))
        given = Constraints(data.pairs, data.similar, weights)
        fraction = MATCH_FRACTION if y is None else float(np.average(data.similar, weights=weights))
        with self._use_threads():
            task_type = MatchTask if y is None else PairTask
            task = self._make_task(task_type, data.X, given, groups, X is not None, config)
            model, result = self._fit_constraints(task, config, data.X, given)
            folds, identities = (
                measure_held_out_pairs(result, result.config),
                result.search_task.groups,
            )
        assert identities is not None
        held_out = build_calibration_data(folds, identities, fraction, self._estimates_label_errors)
        if y is None:
            held_out = replace(held_out, similar_share=MATCH_FRACTION)
            model.notes.append(MATCHES_NOTE)
        return PairModel(**vars(model), verifier=PairVerifier.fit(held_out), matches_only=y is None)


def _check_labels(y: Any, pair_count: int) -> Mask:
    if y is None:
        return np.ones(pair_count, bool)
    if np.size(y) == pair_count and np.all(np.asarray(y) == 1):
        raise DataError(
            "There are similar pairs only. To learn from matches alone, give no labels."
        )
    return as_similar(y, pair_count)
