import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from metricframe import MetricClassifier, MetricLearner, MetricRegressor
from metricframe.kernel import Loss
from support.imbalanced import overlapping
from support.labelled import base

X, y = base()


@pytest.mark.parametrize(
    "estimator", [MetricLearner(), MetricLearner("itml"), MetricClassifier(), MetricRegressor()]
)
def test_a_whole_weight_is_that_many_copies(estimator):
    weights = np.random.default_rng(0).integers(4, size=90)
    target = X[:, 0] + X[:, 1] ** 2 if isinstance(estimator, MetricRegressor) else y
    answer = getattr(estimator, "predict_proba", getattr(estimator, "predict", estimator.transform))
    estimator.fit(X, target, sample_weight=weights)
    weighted = answer(X)
    estimator.fit(X.repeat(weights, axis=0), target.repeat(weights))
    assert answer(X) == pytest.approx(weighted, abs=1e-5)


def test_balanced_weights_find_the_rare_class():
    rows, labels = overlapping(1000, 0.05, 1.5)
    fresh, truth = overlapping(5000, 0.05, 1.5, seed=1)
    plain, balanced = (
        balanced_accuracy_score(
            truth, MetricClassifier(class_weight=w).fit(rows, labels).predict(fresh)
        )
        for w in (None, "balanced")
    )
    assert balanced > max(0.72, plain + 0.1)


@pytest.mark.parametrize("scoring", ["log_loss", "auc", "balanced_accuracy"])
def test_each_score_for_rare_classes_finds_the_signal(scoring):
    fresh, truth = overlapping(3000, 0.1, 2, seed=1)
    model = MetricClassifier(scoring=scoring, class_weight="balanced").fit(
        *overlapping(500, 0.1, 2)
    )
    assert model.validation_["scoring"] == scoring
    assert roc_auc_score(truth, model.predict_proba(fresh)[:, 1]) > 0.88


@pytest.mark.parametrize(
    ("settings", "weights", "cause"),
    [
        ({}, -np.ones(90), ">= 0"),
        ({}, np.full(90, np.nan), "finite"),
        ({}, np.ones(89), "90 weights"),
        ({}, np.zeros(90), "zero"),
        ({}, 1 + 1e60 * y, "runs from 1 to"),
        ({}, y == 0, "one class"),
        ({"class_weight": "balance"}, None, "Did you mean 'balanced'"),
        ({"class_weight": {7: 2}}, None, "names 7, but the classes are 0, 1, 2"),
        ({"class_weight": {0: -1}}, None, r"class_weight\[0\]"),
    ],
)
def test_bad_weights_are_refused(settings, weights, cause):
    with pytest.raises(ValueError, match=cause):
        MetricLearner(**settings).fit(X, y, sample_weight=weights)


def test_a_loss_that_takes_no_weights_refuses_them():
    class Unweighted(Loss):
        def bind(self, data):
            return MetricLearner().check_settings().components.loss.bind(data)

    with pytest.raises(ValueError, match="Unweighted loss takes no weights"):
        MetricLearner(Unweighted()).fit(X, y, sample_weight=1 + y)
