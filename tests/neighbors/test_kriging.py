import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone

from metricframe import MetricClassifier, MetricRegressor, load
from metricframe.kernel import SettingError
from metricframe.neighbors.averaging import Neighbors
from metricframe.neighbors.weighting import KrigingWeighting, NearestWeighting, WeightedTargets

KRIGING = {"n_neighbors": 32, "exponent": 2.0, "smoothing": 0.01}
EUCLIDEAN = {"alpha": np.inf, "scale": "none", "robust": False}


def make_rows(row_count, width=5, seed=0):
    X = np.random.default_rng(seed).normal(size=(row_count, width))
    return X, (X[:, 0] > 0) + 2 * (X[:, -1] > 0.5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 20), st.floats(0.5, 4))
def test_weights_and_groups_agree_with_brute_force(seed, count, width, exponent):
    X, y = make_rows(30, width, seed)
    weights, groups = np.random.default_rng(seed).uniform(0.1, 5, 30), np.arange(30) // 3
    [found] = Neighbors(X, X, (groups, groups)).compute_averages(
        [KrigingWeighting(count, exponent)], WeightedTargets(y, weights, 4)
    )
    distances = cdist(X, X)
    for query, fractions in enumerate(found):
        others = np.flatnonzero(groups != groups[query])
        rows = others[np.argsort(distances[query, others])[: count + 1]]
        kernel = np.exp(-distances / (cutoff := distances[query, rows[-1]] * (1 + 1e-5)))
        tapers = 1 - np.square(distances[query, rows] / cutoff)
        noise = 0.05 * np.average(weights[rows], weights=tapers) / (tapers * weights[rows])
        solution = np.linalg.solve(kernel[np.ix_(rows, rows)] + np.diag(noise), kernel[query, rows])
        totals = np.bincount(y[rows], solution, 4).clip(0) ** exponent
        assert fractions == pytest.approx(totals / totals.sum(), abs=5e-3)


def test_a_cluster_of_near_duplicates_has_less_weight_than_a_nearer_row():
    cluster = [1, 0] + 1e-3 * np.random.default_rng(0).normal(size=(20, 2))
    X, y = np.r_[cluster, [[-0.9, 0], [0, 3], [0, -3]]], np.r_[[0] * 20, 1, 1, 0]
    neighbors, targets = Neighbors(X, np.array([[-0.3, 0]])), WeightedTargets(y, np.ones(23), 2)
    assert neighbors.compute_averages([NearestWeighting(22)], targets).argmax() == 0
    assert neighbors.compute_averages([KrigingWeighting(22, 1)], targets).argmax() == 1


@pytest.mark.parametrize("scale", [0, 1, 1e30])
def test_tied_and_distant_queries_get_probabilities(scale):
    X, y = np.repeat(np.eye(2), 50, axis=0), np.arange(100) % 4 == 0
    model = MetricClassifier(**EUCLIDEAN, weighting=KRIGING).fit(X, y)
    probabilities = model.predict_proba(scale * np.eye(2))
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (probabilities[:, 0] > 0.5).all()


def test_indexes_single_rows_and_a_saved_model_predict_alike(tmp_path):
    (X, y), queries = make_rows(1500), make_rows(100, seed=1)[0]
    exact, approximate = (
        MetricClassifier(**EUCLIDEAN, weighting=KRIGING, index=kind).fit(X, y)
        for kind in ("exact", "approximate")
    )
    expected, found = exact.predict_proba(queries), approximate.predict_proba(queries)
    assert np.abs(found - expected).mean() < 2e-3
    assert exact.predict_proba(queries[:1]) == pytest.approx(expected[:1], abs=1e-5)
    approximate.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").predict_proba(queries), found)


def test_the_default_fit_chooses_it_for_classes_with_curved_boundaries():
    X = np.random.default_rng(0).normal(size=(1600, 6))
    y = np.digitize(np.linalg.norm(X, axis=1), [1.9, 2.7])
    kriged, averaged = (
        MetricClassifier(**EUCLIDEAN, predictor="neighbors", n_neighbors=count).fit(
            X[:800], y[:800]
        )
        for count in ("auto", 8)
    )
    assert "exponent" in kriged.best_params_["weighting"]
    assert kriged.score(X[800:], y[800:]) > averaged.score(X[800:], y[800:]) + 0.05
    weighted = clone(kriged).set_params(class_weight={0: 10}).fit(X[:800], y[:800])
    assert "exponent" not in weighted.best_params_["weighting"]
    assert np.mean(weighted.predict(X[800:][y[800:] == 0]) == 0) > 0.95


def test_regression_tags_and_huge_neighborhoods_are_rejected():
    X, y = make_rows(40)
    for estimator, target in (MetricRegressor, X[:, 0]), (MetricClassifier, X > 0):
        with pytest.raises(SettingError, match="class labels only"):
            estimator(weighting=KRIGING).fit(X, target)
    with pytest.raises(SettingError, match="256"):
        MetricClassifier(weighting=KRIGING | {"n_neighbors": 5000}).fit(X, y)
