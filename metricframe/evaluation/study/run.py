"""One run of a study: one method, at one level of noise, on one split."""

import warnings
from dataclasses import dataclass
from time import thread_time
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import LinearSVC

from metricframe.estimators.base import MetricEstimator
from metricframe.evaluation import scores
from metricframe.evaluation.holdout import fit_samples, predict_samples
from metricframe.evaluation.samples import Samples
from metricframe.evaluation.study.config import SVM, Protocol
from metricframe.evaluation.study.sampling import draw_repeat
from metricframe.geometry.threads import use_threads
from metricframe.kernel import MetricFrameError
from metricframe.metrics.verification import roc_curve

FALSE_ACCEPT_RATES = np.linspace(0, 1, 201)
"""The grid on which ROC curves are recorded, so that those of the repeats can be averaged."""
SVM_COSTS = np.logspace(-3, 2, 6)
"""Powers of ten, from a very soft margin to a nearly hard one."""
SVM_FOLDS = 5
"""As many as the default selector has."""
STABILITY_REFITS = 3
"""Few, since each is a whole fit, and the repeats are averaged too."""


@dataclass(frozen=True)
class Run:
    """Everything but the data on which a result depends."""

    protocol: Protocol
    method: str
    settings: dict[str, Any]
    level: float
    repeat: int


def execute_run(data: Samples, run: Run) -> dict[str, Any]:
    """Return the run's scores and fit statistics, as JSON-serializable values."""
    with (
        warnings.catch_warnings(action="ignore"),  # The "converged" column reports it once.
        config_context(transform_output="default"),
        parallel_config("sequential"),
        use_threads(1),
    ):
        try:
            train, test = draw_repeat(data, run.protocol, run.level, run.repeat)
            return _evaluate_split(run, train, test) | {"test_ratio": len(test.X) / len(train.X)}
        except MetricFrameError as error:
            context = f"{run.method}, at noise {run.level:g} in repeat {run.repeat}"
            raise type(error)(f"{context}: {error}") from error


def _evaluate_split(run: Run, train: Samples, test: Samples) -> dict[str, Any]:
    model, start = run.protocol.create_estimator(run.settings), thread_time()
    fit_samples(model, train)
    if run.method == SVM:
        return {"accuracy": _score_svm(model, train, test), "seconds": thread_time() - start}
    fit = {"seconds": thread_time() - start, "alpha": model.alpha_, "converged": model.converged_}
    if run.protocol.is_verification:
        return _score_verification(model, test, run.protocol) | fit
    return _score_classification(model, train, test, run.protocol) | fit


def _score_classification(
    model: MetricEstimator, train: Samples, test: Samples, protocol: Protocol
) -> dict[str, Any]:
    predictions, queries = predict_samples(model, test)
    embedded = model.transform(train.features), train.y, queries, test.y
    arguments = [train.features, train.y, *([] if train.groups is None else [train.groups])]
    measures = {
        "accuracy": lambda: (
            np.mean(predictions.values == test.targets[predictions.indices])
            if model.n_neighbors == "auto"
            else scores.knn_accuracy(*embedded, model.n_neighbors)
        ),
        "map": lambda: scores.mean_average_precision(*embedded),
        "purity": lambda: scores.purity(queries, test.y),
        "stability": lambda: scores.stability(model, *arguments, repeats=STABILITY_REFITS),
    }
    return {name: float(measures[name]()) for name in protocol.score_names}


def _score_verification(
    model: MetricEstimator, test: Samples, protocol: Protocol
) -> dict[str, Any]:
    roc = roc_curve(predict_samples(model, test)[0].values, test.y)
    measures = {"eer": roc.one_minus_eer(), "auc": roc.area()}
    rates = np.interp(FALSE_ACCEPT_RATES, roc.false_accept_rate, roc.true_accept_rate)
    return {name: measures[name] for name in protocol.score_names} | {"roc": rates.tolist()}


def _score_svm(baseline: MetricEstimator, train: Samples, test: Samples) -> float:
    """The accuracy of a linear SVM on the Euclidean baseline's embedding, with `C` validated."""
    rows, queries = baseline.transform(train.features), baseline.transform(test.features)
    scale = np.sqrt(rows.var(axis=0).mean())
    fold_count = np.clip(np.bincount(train.y).max(), 2, SVM_FOLDS)
    folds = StratifiedKFold(fold_count, shuffle=True, random_state=0)
    svm = GridSearchCV(LinearSVC(random_state=0), {"C": SVM_COSTS}, cv=folds)
    return float(svm.fit(rows / scale, train.y).score(queries / scale, test.y))
