"""A metric learned from class labels."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from metricframe.estimators.attributes import expose
from metricframe.estimators.supervised import SupervisedEstimator
from metricframe.estimators.verified import Corrections, apply_verified_labels
from metricframe.fitting.config import FitConfig
from metricframe.fitting.methods import get_default_loss
from metricframe.kernel import (
    DataError,
    Indices,
    SettingError,
    check_choice,
    check_integer,
    check_number,
)
from metricframe.label_noise.review import select_rows
from metricframe.model.class_weights import check_class_weight_keys, compute_class_weights
from metricframe.model.fitted import EstimatorKind, FittedModel
from metricframe.neighbors.reference_set import sum_by_class
from metricframe.tasks.labels import LabelTask
from metricframe.tasks.regression import RegressionTask
from metricframe.tasks.row_data import GivenRows, Targets, to_columns
from metricframe.tasks.rows import RowTask
from metricframe.tasks.tags import TagTask

if TYPE_CHECKING:
    from metricframe.fitting.fit import FitResult


class MetricLearner(SupervisedEstimator):
    """Learns a distance under which rows of one class are near, despite label errors.

    Its parameters are those of `MetricEstimator`, except for these. The fitted model holds none of
    the training rows.

    Args:
        loss: With a 2-D `y`, the default stands for MLKR.
        scoring: "auto" (which is "brier"), "log_loss", "auc", "accuracy", "balanced_accuracy",
            "map", "purity", or `function(train, train_labels, held_out, held_out_labels)` of
            embedded rows. With tags: "brier", "f1", "accuracy" or "log_loss".
        class_weight: "balanced", so that every class weighs the same in all, or a dict of weights.
    """

    kind: ClassVar[EstimatorKind] = "learner"
    supervision = "labels"
    task_types: ClassVar[tuple[type[RowTask], ...]] = (LabelTask, RegressionTask, TagTask)
    class_weight: Any

    classes_ = expose(lambda m: m.outputs.names if m.outputs else m.classes)
    label_trust_ = expose(lambda m: m.audit.trust)
    suggested_labels_ = expose(lambda m: m.audit.suggested_labels)
    noise_rate_ = expose(lambda m: m.audit.noise_rate)
    noise_rate_interval_ = expose(lambda m: m.audit.noise_rate_interval)
    has_signal_ = expose(lambda m: m.audit.has_signal)

    def __init__(
        self,
        loss: Any = "lmnn",
        regularizer: Any = "frobenius",
        alpha: Any = "auto",
        solver: Any = "auto",
        selector: Any = "kfold",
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
        *,
        features: Any = "linear",
        categorical: Any = None,
        trust: str = "auto",
        class_weight: Any = None,
        normalize: bool = False,
        init: Any = None,
        time_column: str | int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def check_settings(self, task_type: type[RowTask] | None = None) -> FitConfig:
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_number(f"class_weight[{label!r}]", weight)
        elif self.class_weight is not None:
            check_choice("class_weight", self.class_weight, "balanced")
        return super().check_settings(task_type)

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        verified_labels: Any = None,
    ) -> Self:
        """Learn from rows `X`, an array or a frame, with classes `y`.

        Args:
            X: The rows. A frame may hold categories, dates and missing values.
            y: The class of each row; or its tags, as a 0/1 matrix or a collection per row. A
                `MetricLearner` also takes a float matrix of regression targets.
            groups: Rows of one group are validated together, and are not evidence for each other.
            sample_weight: An integer weight is equivalent to that many duplicates of the row.
            verified_labels: For each row, the label that a person confirmed, or `None`. These
                replace the labels in `y`, and recalibrate `noise_rate_` and `label_trust_`.
        """
        if verified_labels is not None and self.select_task_type(y) is not LabelTask:
            raise DataError("verified_labels needs one class per row. Correct a 2-D y itself.")
        corrections = apply_verified_labels(y, verified_labels)
        return self._fit_rows(X, corrections.y, groups, sample_weight, corrections=corrections)

    def select_for_review(self, count: int) -> Indices:
        """Return the indices of `count` training rows to verify, the least trusted first.

        They are a sample that is denser where errors are probable, so they both find errors and
        determine the rate. Rows that were passed in `verified_labels` are not selected again.
        """
        check_is_fitted(self)
        check_integer("count", count)
        audit = self.model_.audit
        trust = to_columns(audit.trust)
        max_rate = min(audit.noise_rate_interval[1] * trust.shape[1], 0.5)
        trust = trust.prod(axis=1)
        is_candidate = np.isfinite(trust)
        if audit.verified_rows is not None:
            is_candidate[audit.verified_rows] = False
        rows = np.flatnonzero(is_candidate)
        return rows[select_rows(trust[rows], max_rate, count)]

    def _resolve_singleton_classes(self) -> Self:
        """Return a copy with the parameters to use if each class has one row."""
        raise DataError(
            "Every row of y is its own class, so there is no metric to learn. "
            "MetricClassifier accepts such rows, and predicts the class of the nearest."
        )

    def _adapt_parameters(self, task_type: type[RowTask]) -> Self:
        # The default loss needs classes, and "auto" falls back on it where it applies.
        is_default = self.kind == "learner" and self.loss == get_default_loss(LabelTask.supervision)
        return (
            copy(self).set_params(loss="auto")
            if is_default and task_type is not LabelTask
            else self
        )

    def _prepare_rows(
        self, given: GivenRows, targets: Targets, **extras: Any
    ) -> tuple[Self, GivenRows]:
        if (classes := targets.classes) is None:
            if self.class_weight is not None:
                raise SettingError("class_weight needs one class per row. Use sample_weight.")
            return self, given
        corrections: Corrections = extras["corrections"]
        original_labels = corrections.encode_original_labels(classes)
        given = replace(given, verified_rows=corrections.rows, original_labels=original_labels)
        if self.class_weight is not None:
            check_class_weight_keys(self.class_weight, classes)
            class_counts = sum_by_class(given.y, given.weights, len(classes))
            class_weights = compute_class_weights(self.class_weight, classes, class_counts)
            given = replace(given, class_weights=class_weights)
        return self._resolve_singleton_classes() if len(classes) == len(given.y) else self, given

    def _complete_model(
        self, model: FittedModel, X: Any, task: RowTask, result: FitResult
    ) -> FittedModel:
        """Audit the labels. A learner stores no rows, so it embeds them a batch at a time."""
        from metricframe.fitting.postfit.audit import audit_model

        embed = model.embedding_map.embed_float32
        audit_model(model, task, result, lambda samples: embed(task.given.X, task.rows[samples]))
        return model
