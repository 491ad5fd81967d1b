"""What a fit reports about its training targets."""

import numpy as np
import pytest
from scipy.special import expit

from metricframe import MetricClassifier, MetricLearner, MetricRegressor
from metricframe.evaluation import flip_labels
from support.imbalanced import overlapping
from support.labelled import base

QUICK = {"loss": "lda", "scale": "standard"}


def make_base_rate_data():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1500, 4))
    return X, generator.random(1500) < np.where(X[:, 0] > 1, 0.55, 0.05)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (MetricClassifier(predictor="gaussian_process"), make_base_rate_data()),
        (MetricLearner(**QUICK), make_base_rate_data()),
        (MetricLearner(**QUICK), overlapping(1500, 0.04, 2)),
        (MetricLearner(**QUICK), overlapping(2000, 0.05, 0.7)),
        (MetricLearner(**QUICK), overlapping(1000, 0.5, 2)),
    ],
    ids=["base_rate", "base_rate_neighbors", "rare", "rare_weak_signal", "balanced"],
)
def test_clean_labels_are_not_flagged(model, data):
    X, y = data
    model.fit(X, y)
    assert np.mean(model.label_trust_[y == 1] < 0.5) < 0.05
    assert model.noise_rate_ < 0.03
    assert model.noise_rate_interval_[0] < 0.005


def test_the_wide_overlap_of_few_rows_is_seldom_taken_for_noise():
    models = [MetricLearner(**QUICK).fit(*overlapping(300, 0.5, 1.2, seed)) for seed in range(10)]
    assert sum((model.label_trust_ < 0.5).mean() > 0.01 for model in models) <= 1


@pytest.mark.parametrize("seed", [2, 7])
def test_a_heavily_weighted_row_is_not_evidence_for_a_rate(seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(1200, 5))
    y = generator.random(1200) < expit(1.7 * X[:, 0] + 0.9 * X[:, 1] - 4.5)
    model = MetricLearner(**QUICK).fit(X, y, sample_weight=generator.lognormal(size=1200))
    assert model.noise_rate_ < 0.015


def test_a_few_errors_are_found_beside_classes_that_overlap():
    y, means = np.arange(800) % 4, np.array([[7, 0], [0, 7], [0, 0], [1, 0]]) @ np.eye(2, 6)
    X = np.random.default_rng(0).normal(size=(800, 6)) + means[y]
    given = np.where(np.isin(np.arange(800), [0, 4, 9, 13]), 2, y)
    is_flagged = MetricClassifier().fit(X, given).label_trust_ < 0.5
    assert is_flagged[given != y].all()
    assert is_flagged[given == y].mean() < 0.01


@pytest.mark.parametrize("parameters", [QUICK, {"predictor": "gaussian_process"}])
def test_uninformative_features_flag_nothing_and_give_a_note(parameters):
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(500, 10)), generator.integers(5, size=500)
    model = MetricClassifier(**parameters).fit(X, y)
    assert not model.has_signal_
    assert model.label_trust_.min() > 0.5
    assert model.noise_rate_interval_[1] > 0.5
    assert any("Label errors were not estimated" in note for note in model.notes_)


@pytest.mark.parametrize(
    "model", [MetricLearner(), MetricClassifier(predictor="gaussian_process", class_weight={0: 3})]
)
def test_the_rate_of_random_flips_is_estimated(model):
    X, y = overlapping(1000, 0.5, 4)
    lower, upper = model.fit(X, flip_labels(y, 0.15)).noise_rate_interval_
    assert model.noise_rate_ == pytest.approx(0.15, abs=0.03)
    assert lower <= 0.15 <= upper < 0.2


def test_errors_in_one_class_are_ranked_first_and_flagged_after_a_review():
    X, y = overlapping(1000, 0.5, 5)
    is_error = (y == 0) & (np.arange(1000) % 5 == 0)
    model = MetricLearner(**QUICK).fit(X, y + is_error)
    assert is_error[np.argsort(model.label_trust_)[:50]].mean() > 0.9
    assert model.noise_rate_ < 0.02 < is_error.mean() < model.noise_rate_interval_[1]

    rows, verified = model.select_for_review(60), np.full(1000, None)
    verified[rows] = y[rows]
    model.fit(X, y + is_error, verified_labels=verified)
    assert model.noise_rate_ == pytest.approx(is_error.mean(), abs=0.02)
    assert np.mean(model.suggested_labels_ == y) > 0.98


@pytest.mark.parametrize("jitter", [0, 1e-3, 0.7])
def test_duplicates_and_groups_do_not_confirm_their_own_label(jitter):
    X, y = overlapping(300, 0.5, 6)
    given, groups = flip_labels(y, 0.15), np.arange(300).repeat(4)
    rows = X[groups] + jitter * np.random.default_rng(0).normal(size=(1200, 6))
    model = MetricLearner(**QUICK).fit(rows, given[groups], groups=groups if jitter > 0.1 else None)
    assert np.mean(model.label_trust_[(given != y)[groups]] < 0.5) > 0.8


def test_annotators_who_disagree_get_one_suggestion():
    X, y = base(150)
    given = np.concatenate([flip_labels(y, 0.25, seed) for seed in range(3)])
    suggested = (
        MetricLearner(**QUICK).fit(np.tile(X, (3, 1)), given).suggested_labels_.reshape(3, -1)
    )
    assert np.ptp(suggested, axis=0).max() == 0
    assert np.mean(suggested == y) > 0.9


def test_equal_rows_with_independent_outcomes_are_not_flagged():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(600, 3))[np.r_[:600, :300]]
    y = generator.random(900) < expit(1.5 * X[:, 0] - 2)
    assert np.mean(MetricLearner(**QUICK).fit(X, y).label_trust_[y] < 0.5) < 0.03


@pytest.mark.parametrize("value", [1e9, 1e60])
def test_one_extreme_value_does_not_disable_the_audit(value):
    X, y = overlapping(300, 0.5, 6)
    given = flip_labels(y, 0.05)
    expected = np.sum(MetricClassifier().fit(X, given).label_trust_[given != y] < 0.5)
    X[7, 2] = value
    model = MetricClassifier().fit(X, given)
    assert np.sum(model.label_trust_[given != y] < 0.5) >= max(expected, 12)
    assert np.isfinite(model.predict_proba(X[7:8])).all()


@pytest.mark.parametrize("predictor", ["gaussian_process", "neighbors"])
def test_regression_targets_with_a_misplaced_decimal_point_are_flagged(predictor):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(400, 3))
    y = np.exp(12 + X @ [0.5, 0.3, 0] + 0.1 * generator.normal(size=400))
    y[:10] *= np.repeat([10, 0.1], 5)
    model = MetricRegressor(predictor=predictor, features="linear").fit(X, y)
    assert model.amount_trust_[:10].max() < 0.5
    assert np.mean(model.amount_trust_[10:] < 0.5) < 0.01
    assert len(np.unique(model.amount_trust_)) > 300
    model.remove([3])
    assert np.isnan(model.model_.audit.expected_targets[3]).all()
