"""Holdout evaluation: the whole fit, search included, without the samples that it is scored on.

`fit_samples` and `predict_samples` evaluate one split. Studies call them on their own splits, and
`run_holdout` pools them over folds for the report. Both compare with the same Euclidean baseline.
"""

import warnings
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from metricframe.estimators.base import MetricEstimator
from metricframe.estimators.classifier import MetricClassifier
from metricframe.estimators.regressor import MetricRegressor
from metricframe.evaluation.samples import Samples
from metricframe.evaluation.splits import Fold, find_independent_groups, generate_folds
from metricframe.fitting.methods import get_default_loss
from metricframe.fitting.search.presets import BASELINE_FEATURES, DEFAULT_REGULARIZER
from metricframe.geometry.affine import median_radius
from metricframe.kernel import DataError, Indices, Matrix, Vector
from metricframe.metrics.retrieval import rank_matches
from metricframe.model.fitted import FittedModel
from metricframe.model.records import RecordModel
from metricframe.model_selection.sampling import ranks_in_class

MAX_PROBABILITY_COLUMNS = 10
"""With more classes, only the probability of the predicted class is kept."""
INTERVAL_COVERAGE = 0.9
SUFFICIENT_SAMPLES = 500
"""Folds stop once this many informative samples are tested: about ±4 points at worst."""
SUFFICIENT_CONSTRAINT_FRACTION = 0.5
"""Or this fraction of the pairs or tuples. Further folds would mostly repeat the same ones."""


class Predictions(NamedTuple):
    """An entry for each scored sample."""

    indices: Indices
    values: Any
    """A class index, a row of `y`, a pair's distance, or a match's or tuple's accuracy."""
    probabilities: Matrix
    """Class or tag probabilities. It has no columns for other kinds of samples."""
    intervals: Any
    """A regressor's prediction intervals, from `run_holdout`. Otherwise it has no columns."""


class FoldEmbeddings(NamedTuple):
    """The test rows of one fold, under each distance."""

    fold: Fold
    learned: Matrix
    euclidean: Matrix


@dataclass(frozen=True, eq=False)
class HoldoutResult:
    """The predictions of both distances on the same samples, pooled over the folds."""

    learned: Predictions
    euclidean: Predictions
    targets: Any
    weights: Vector
    """The weight of a sample that several folds tested is divided among them."""
    groups: Indices
    """For each prediction, the group of each of its rows."""
    fold_count: int
    first: FoldEmbeddings

    @property
    def sample_count(self) -> int:
        """The number of distinct samples that were tested."""
        return len(np.unique(self.learned.indices))


def get_euclidean_settings(supervision: str) -> dict[str, Any]:
    """Return the settings that give Euclidean distance on the scaled input columns."""
    return {
        # The loss still matters: some turn `normalize` on, or reject a penalty.
        "loss": get_default_loss(supervision),
        "regularizer": DEFAULT_REGULARIZER,
        "alpha": inf,
        "solver": "auto",
        "features": BASELINE_FEATURES,
        "n_components": None,
        "normalize": False,
        "init": None,
    }


def create_baseline(estimator: MetricEstimator, has_outputs: bool = False) -> MetricEstimator:
    """Return an unfitted clone that uses Euclidean distance on all columns."""
    settings = get_euclidean_settings("amounts" if has_outputs else estimator.supervision)
    return clone(estimator).set_params(**settings, max_dim="auto")


def is_euclidean(model: FittedModel) -> bool:
    """Whether a fitted model equals its own baseline."""
    max_dim, embedding_map, summary = model.settings["max_dim"], model.embedding_map, model.summary
    is_reduced = max_dim not in ("auto", None) and max_dim < len(embedding_map.mean)
    is_altered = is_reduced or model.settings["n_components"] or embedding_map.normalize
    return summary.alpha == inf and summary.features == BASELINE_FEATURES and not is_altered


def fit_samples(estimator: MetricEstimator, train: Samples) -> None:
    """Fit `estimator` in place."""
    estimator.set_params(categorical=train.categorical_names, verbose=False)
    arguments = {"X": train.features, "groups": train.groups, "sample_weight": train.sample_weight}
    if train.kind in ("labels", "amounts", "tags", "pairs"):
        arguments["y"] = train.y
    estimator.fit(*([] if train.constraints is None else [train.constraints]), **arguments)


def predict_samples(estimator: Any, test: Samples) -> tuple[Predictions, Matrix]:
    """Return the predictions, with indices into `test`, and the embedding of its rows."""
    embedding, constraints = np.asarray(estimator.transform(test.features)), test.constraints
    if test.kind == "labels":
        return _predict_classes(estimator, test), embedding
    if test.kind == "tags":
        probabilities = estimator.predict_proba(test.features)
        indices, empty = np.arange(len(probabilities)), probabilities[:, :0]
        return Predictions(indices, probabilities > 0.5, probabilities, empty), embedding
    if constraints is None:
        values = estimator.predict(test.features)
    elif test.kind == "tuples":
        values = estimator.decision_function(constraints, test.features) > 0
    elif test.kind == "matches":
        values = (rank_matches(embedding, constraints, depth=1) == 1).mean(axis=1)
    else:  # Each fit has its own scale, and the distances of all folds are ranked together.
        values = estimator.pair_distance(constraints, test.features)
        if not isinstance(estimator.model_, RecordModel):  # Its distances are log-odds.
            values = values / median_radius(embedding)
    empty = np.empty((len(values), 0))
    return Predictions(np.arange(len(values)), values, empty, empty), embedding


def _predict_classes(classifier: Any, test: Samples) -> Predictions:
    is_unseen, is_added = ~np.isin(test.y, classifier.classes_), np.zeros(len(test.y), bool)
    if is_unseen.mean() > 0.5:
        # The groups are the classes. As in the fit's folds, half of each joins the reference set.
        is_added = is_unseen & (ranks_in_class(test.targets, np.zeros(len(test.y))) % 2 == 1)
    if is_added.any():
        classifier.add(test.features[np.flatnonzero(is_added)], test.y[is_added])
    indices = np.flatnonzero(~is_added)
    probabilities = classifier.predict_proba(test.features[indices])
    class_indices = test.classes.searchsorted(classifier.classes_)
    predicted = class_indices[probabilities.argmax(axis=1)]
    if len(test.classes) > MAX_PROBABILITY_COLUMNS:
        probabilities = probabilities.max(axis=1, keepdims=True)
    else:
        probabilities = probabilities @ np.eye(len(test.classes))[class_indices]
    return Predictions(indices, predicted, probabilities, np.empty((len(indices), 0)))


def run_holdout(fitted: MetricEstimator, samples: Samples) -> HoldoutResult:
    """Refit on folds of the training samples. A learner is scored through a predictor."""
    groups = find_independent_groups(samples)
    targets, constraints = samples.targets, samples.constraints
    estimator: MetricEstimator = fitted
    if fitted.kind == "learner":
        predictive_type = MetricRegressor if samples.kind == "amounts" else MetricClassifier
        estimator = predictive_type(**fitted.get_params(deep=False))
    is_tested = np.zeros(len(targets), bool)
    learned_parts, euclidean_parts, first = [], [], None
    for fold in generate_folds(samples, groups):
        if not (len(fold.train) and len(fold.test)):
            continue
        learned = euclidean = _evaluate_fold(
            create_baseline(estimator, targets.ndim > 1), samples, fold
        )
        if not is_euclidean(fitted.model_):
            learned = _evaluate_fold(clone(estimator), samples, fold)
        learned_parts.append(learned[0])
        euclidean_parts.append(euclidean[0])
        first = first or FoldEmbeddings(fold, learned[1], euclidean[1])
        is_tested[learned[0].indices] = True
        if _count_informative(samples.kind, targets[is_tested]) >= SUFFICIENT_SAMPLES or (
            constraints is not None and is_tested.mean() >= SUFFICIENT_CONSTRAINT_FRACTION
        ):
            break
    if first is None or not _count_informative(samples.kind, targets[is_tested]):
        raise DataError(f"Too few of the {samples.noun} are independent enough to be held out.")
    indices = np.concatenate([part.indices for part in learned_parts])
    return HoldoutResult(
        learned=_concatenate(learned_parts),
        euclidean=_concatenate(euclidean_parts),
        targets=targets[indices],
        weights=samples.weights[indices] / np.bincount(indices)[indices],
        groups=groups[indices[:, None] if constraints is None else constraints[indices]],
        fold_count=len(learned_parts),
        first=first,
    )


def _evaluate_fold(estimator: Any, samples: Samples, fold: Fold) -> tuple[Predictions, Matrix]:
    with warnings.catch_warnings(action="ignore"):  # The model's own fit has emitted them.
        fit_samples(estimator, samples.take(fold.train, fold.train_rows))
        test = samples.take(fold.test, fold.test_rows)
        predictions, embedding = predict_samples(estimator, test)
        if samples.kind == "amounts":
            intervals = estimator.predict_interval(test.features, INTERVAL_COVERAGE)
            predictions = predictions._replace(intervals=intervals)
    return predictions._replace(indices=fold.test[predictions.indices]), embedding


def _count_informative(kind: str, targets: Any) -> int:
    """Count the samples, less those of the majority label."""
    if kind in ("labels", "pairs"):
        return len(targets) - int(np.bincount(targets, minlength=1).max())
    return len(targets)


def _concatenate(parts: list[Predictions]) -> Predictions:
    return Predictions(*map(np.concatenate, zip(*parts, strict=True)))
