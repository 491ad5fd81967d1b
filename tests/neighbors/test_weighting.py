"""The probabilities that the vote gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss, roc_auc_score

from metricframe import MetricClassifier
from metricframe.neighbors.averaging import Neighbors
from metricframe.neighbors.weighting import GaussianWeighting, NearestWeighting, WeightedTargets
from support.imbalanced import overlapping


def test_probabilities_of_separate_classes_stay_inside_zero_and_one():
    X, y = overlapping(200, 0.5, 30)
    found = MetricClassifier().fit(X, y).predict_proba(np.r_[X, 1e3 * X])
    assert 0 < found.min() < found.max() < 1
    assert found.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("features", ["auto", "linear"])
def test_a_two_percent_class_is_ranked_nearly_as_by_the_truth(features):
    fresh, truth = overlapping(20_000, 0.02, 2, seed=1)
    model = MetricClassifier(features=features).fit(*overlapping(3000, 0.02, 2))
    found = model.predict_proba(fresh)[:, 1]
    assert roc_auc_score(truth, found) > roc_auc_score(truth, fresh[:, 0]) - 0.02
    assert log_loss(truth, found) < 0.75 * log_loss(truth, np.full(len(truth), truth.mean()))


@pytest.mark.parametrize("n_neighbors", ["auto", 40])
def test_a_class_of_one_row_that_lies_apart_is_not_outvoted(n_neighbors):
    X, y = overlapping(300, 0.5, 8)
    lone = np.array([[-9, 0, 0, 0, 0, 0]])
    model = MetricClassifier(n_neighbors=n_neighbors).fit(np.r_[X, lone], np.r_[y, 2])
    near = lone + 0.5 * np.random.default_rng(0).normal(size=(50, 6))
    assert np.mean(model.predict(near) == 2) > 0.9
    assert any("Only one row" in note for note in model.notes_)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(3, 8))
def test_votes_agree_with_brute_force_and_skip_a_row_s_own_group(seed, size):
    random = np.random.default_rng(seed)
    X, amounts, weights = (
        random.normal(size=(30, 3)),
        random.normal(size=30),
        0.1 + random.random(30),
    )
    groups = np.arange(30) // 3
    distances = np.where(groups[:, None] == groups, np.inf, cdist(X, X))
    edges = np.sort(distances, axis=1)[:, [size]]
    kernels = [(edges - distances).clip(0) * weights, np.exp(-(distances**2) / 2) * weights]
    voters = WeightedTargets.from_regression_targets(amounts, weights)
    neighbors = Neighbors(X, X, (groups, groups))
    for weighting, kernel in zip(
        [NearestWeighting(size), GaussianWeighting(2)], kernels, strict=True
    ):
        found = voters.restore_units(neighbors.compute_averages([weighting], voters))[0, :, 0]
        assert found == pytest.approx(kernel @ amounts / kernel.sum(axis=1), abs=1e-3)


def test_curves_do_not_hide_a_class_of_one_row_that_lies_far_out():
    X, y = overlapping(200, 0.2, 1)
    lone = np.array([[15, 0, 0, 0, 0, 0]])
    assert MetricClassifier().fit(np.r_[X, lone], np.r_[y, 2]).predict(lone + 0.5) == 2
