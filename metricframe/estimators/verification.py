"""Verifying whether two rows match: the threshold, the probabilities and their calibration."""

import warnings
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import ClassifierTags, Tags

from metricframe.estimators.attributes import FittedAttribute, expose
from metricframe.estimators.constraints import ConstraintEstimator
from metricframe.estimators.rows import check_weights
from metricframe.fitting.postfit.calibration import MeasuredPairs, build_calibration_data
from metricframe.kernel import DataError, Matrix, Vector, check_number
from metricframe.linkage.comparison import Records
from metricframe.metrics.calibration import CalibrationData, ThresholdCriterion
from metricframe.metrics.verification import as_similar, roc_auc
from metricframe.model.fitted import PairModel
from metricframe.model.verification import PairVerifier
from metricframe.tasks.members import Constraints
from metricframe.tasks.pairs import PairTask

IMPLIED_STRATEGIES = {
    "beta": "f_beta",
    "false_accept_rate": "false_accept",
    "precision": "precision",
}


class VerificationEstimator(ConstraintEstimator):
    """A metric with a threshold and probabilities, which can be recalibrated without a refit."""

    strategy: str
    robust: bool
    trust: str
    model_: PairModel

    classes_ = expose(lambda m: m.classes)
    pair_trust_ = expose(lambda m: m.audit.trust)
    roc_ = FittedAttribute(PairModel, lambda m: m.verifier.roc)
    calibration_ = FittedAttribute(PairModel, lambda m: m.verifier.describe())
    matches_only_ = FittedAttribute(PairModel, lambda m: m.matches_only)

    @property
    def threshold_(self) -> float:
        return self.model_.verifier.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        self.model_.verifier.threshold = float(threshold)

    def calibrate_threshold(
        self,
        pairs: Any = None,
        y: Any = None,
        X: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        similar_share: float | None = None,
        strategy: str | None = None,
        beta: float | None = None,
        false_accept_rate: float | None = None,
        precision: float | None = None,
        confidence: float | None = None,
    ) -> Self:
        """Set the threshold again, from `fit`'s out-of-fold distances or from new labeled pairs.

        New pairs, given as to `fit`, also replace the probabilities and `roc_`. `similar_share` is
        the expected fraction of similar pairs. Passing `beta`, `false_accept_rate` or `precision`
        implies its strategy; omitted arguments default to the estimator's parameters.
        """
        self._check_fitted()
        criterion = self._get_criterion(
            strategy=strategy,
            beta=beta,
            false_accept_rate=false_accept_rate,
            precision=precision,
            confidence=confidence,
        )
        if (pairs is None) != (y is None):
            raise DataError("Pass both the pairs and their labels y, or neither.")
        verifier = self.model_.verifier
        data = verifier.data
        if pairs is not None:
            data = self._read_calibration_data(pairs, y, X, groups, sample_weight)
        if similar_share is not None:
            check_number("similar_share", similar_share, 0, 1, "()")
            data = replace(data, similar_share=float(similar_share))
        if data is not verifier.data:
            verifier = PairVerifier.fit(data)
        self.model_.verifier = self._set_threshold(verifier, criterion)
        return self

    def _get_criterion(self, **overrides: Any) -> ThresholdCriterion:
        """Return the criterion of the estimator's parameters, with `overrides` applied."""
        overrides = {name: value for name, value in overrides.items() if value is not None}
        implied = [strategy for name, strategy in IMPLIED_STRATEGIES.items() if name in overrides]
        if implied:
            overrides.setdefault("strategy", implied[-1])
        defaults = {field.name: getattr(self, field.name) for field in fields(ThresholdCriterion)}
        return ThresholdCriterion(**defaults | overrides)

    @property
    def _estimates_label_errors(self) -> bool:
        return self.trust == "vetted" or (self.trust == "auto" and bool(self.robust))

    def _read_calibration_data(
        self, pairs: Any, y: Any, X: Any, groups: Any, sample_weight: Any
    ) -> CalibrationData:
        rows, members = self._read_tuples(pairs, X, (2,), reset=False)
        labels, weights = as_similar(y, len(members)), check_weights(sample_weight, len(members))
        constraints = Constraints(members, labels, weights)
        # A task needs a matrix. For records, it holds the row numbers.
        is_records = isinstance(rows, Records)
        matrix = np.arange(rows.shape[0], dtype=float)[:, None] if is_records else rows
        task = self._make_task(PairTask, matrix, constraints, groups, X is not None)
        members, similar, merged_weights, _ = task.constraints
        assert merged_weights is not None
        if similar.all() or not similar.any():
            raise DataError("Both similar and dissimilar pairs need a weight above zero.")
        measured_rows = (rows, task.X[members, 0].astype(int)) if is_records else (task.X, members)
        distances = self.model_.measure_pairs(*measured_rows)
        measured = MeasuredPairs(members, similar, merged_weights, distances)
        fraction = float(np.average(similar, weights=merged_weights))
        return build_calibration_data(
            [measured], task.groups, fraction, self._estimates_label_errors
        )

    @staticmethod
    def _set_threshold(verifier: PairVerifier, criterion: ThresholdCriterion) -> PairVerifier:
        if not verifier.set_threshold(criterion):
            warnings.warn(verifier.notes[0], stacklevel=3)
        return verifier

    def _measure_for_decision(self, pairs: Any, X: Any) -> Vector:
        self._check_fitted()
        return self.model_.measure_pairs(*self._read_tuples(pairs, X, (2,), reset=False))

    def decision_function(self, pairs: Any, X: Any = None) -> Vector:
        """Return the threshold minus the distance: positive means similar.

        A column that is missing in both rows adds to the distance here, since it is no agreement.
        """
        distances = self._measure_for_decision(pairs, X)
        return self.threshold_ - distances

    def predict(self, pairs: Any, X: Any = None) -> Any:
        """Return whether each pair is similar, in the coding of the `y` given to `fit`."""
        is_accepted = self.decision_function(pairs, X) > 0
        assert self.model_.classes is not None
        return self.model_.classes[is_accepted.astype(int)]

    def predict_proba(self, pairs: Any, X: Any = None) -> Matrix:
        """Return the probabilities of dissimilar and similar. They do not use the threshold."""
        distances = self._measure_for_decision(pairs, X)
        return self.model_.verifier.compute_probabilities(distances)

    def score(self, pairs: Any, y: Any, X: Any = None) -> float:
        """Return the area under the ROC curve."""
        return roc_auc(self._measure_for_decision(pairs, X), y)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        tags.target_tags.required = False
        return tags
