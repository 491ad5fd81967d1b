"""A classifier in a learned metric."""

from copy import copy
from math import inf
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from metricframe._warnings import warn_user
from metricframe.estimators.attributes import FittedAttribute
from metricframe.estimators.learner import MetricLearner
from metricframe.estimators.predictive import PredictiveEstimator
from metricframe.kernel import Matrix
from metricframe.model.fitted import PredictiveModel
from metricframe.model.predict import predict_classes, predict_outputs
from metricframe.tasks.catalog import read_added_targets
from metricframe.tasks.labels import LabelTask
from metricframe.tasks.tags import TagTask

MAX_TABLE_COLUMNS = 100
"""Wider rows are taken for embeddings, whose columns share one unit."""


class MetricClassifier(ClassifierMixin, PredictiveEstimator, MetricLearner):
    """Chooses the features, the metric, the predictor and the label filter on the same folds.

    The fitted model holds its training rows' embedding and labels. Its parameters are those of
    `MetricLearner` and `PredictiveEstimator`, with these defaults.

    Args:
        loss: "auto" is each preset's own: "marginal_likelihood", "likelihood", "lda" or "lmnn".
            With tags, the presets are those of `MetricRegressor`.
        features: "auto" is each preset's own: "splines", "curves" or "linear".
        predictor: "gaussian_process", "neighbors", or "auto" for whichever validates better.
    """

    kind = "classifier"
    task_types = (LabelTask, TagTask)

    class_counts_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.class_counts)
    class_weights_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.class_weights)
    base_rates_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.base_rates)

    def __init__(
        self,
        loss: Any = "auto",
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
        n_neighbors: int | str = "auto",
        *,
        features: Any = "auto",
        categorical: Any = None,
        trust: str = "auto",
        class_weight: Any = None,
        normalize: bool = False,
        init: Any = None,
        predictor: str = "auto",
        weighting: Any = "auto",
        index: str = "auto",
        time_column: str | int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def predict_proba(self, X: Any) -> Matrix:
        """Return the probability of each of `classes_`. Those of tags do not sum to 1."""
        with self._lock_for_query(X) as matrix:
            return predict_outputs(self.model_, matrix)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row, or the indicator matrix of its tags."""
        with self._lock_for_query(X) as matrix:
            return predict_classes(self.model_, matrix)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. With tags, a row counts only if all of them are correct."""
        from sklearn.metrics import accuracy_score  # Slow to import.

        predicted = self.predict(X)
        if self.model_.outputs:
            y = read_added_targets(y, len(predicted), None, self.model_.outputs)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _resolve_singleton_classes(self) -> Self:
        warn_user(
            "Every row of y is its own class, so nothing can be learned or validated. "
            "The model predicts the class of the nearest row, by Euclidean distance."
        )
        is_table = self.schema_ is not None and self.n_features_in_ <= MAX_TABLE_COLUMNS
        defaults = {
            "scale": "standard" if is_table else "common",
            "predictor": "neighbors",
            "weighting": {"n_neighbors": 1} if self.n_neighbors == "auto" else "auto",
        }
        unset = {name: value for name, value in defaults.items() if getattr(self, name) == "auto"}
        return copy(self).set_params(**unset, alpha=inf, robust=False, trust="all")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
