import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm, rankdata
from sklearn.linear_model import LogisticRegression

from metricframe.kernel import FeatureData
from metricframe.optimize.logistic import Curvature
from metricframe.preprocessing.distribution import round_outward
from metricframe.preprocessing.feature_maps import CurveMap
from metricframe.preprocessing.feature_maps.curves import additive
from support.mixed import CATEGORICAL, mixed_table

X, amounts = mixed_table()
labels = np.digitize(amounts, [1, 2.5])


# --8<-- [start:basis]
def test_a_number_becomes_spline_segments_and_a_normal_score():
    x = X[:, 0]
    basis = CurveMap().fit(FeatureData(X, CATEGORICAL)).basis
    *ramps, score = basis.transform(X)[:, basis.sources == 0].T
    knots = np.percentile(x, [0, 2, 10, 30, 50, 70, 90, 98, 100], method="inverted_cdf")
    knots[[0, -1]] = round_outward(x.min(), x.max())
    assert ramps == pytest.approx(np.clip((x - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1))
    assert score == pytest.approx(norm.ppf((rankdata(x) - 0.5) / len(x)) / 2, abs=0.06)
    # --8<-- [end:basis]


# --8<-- [start:additive]
def test_the_scores_are_those_of_a_penalised_logistic_regression():
    basis = CurveMap().fit(FeatureData(X, CATEGORICAL)).basis
    B = basis.transform(X)
    model, ridge = additive.fit_classes(B, basis.sources, labels, np.ones(len(X)))
    peer = LogisticRegression(solver="newton-cg", tol=1e-8).fit(B / np.sqrt(ridge), labels)
    expected = peer.predict_proba(B / np.sqrt(ridge))
    assert np.abs(softmax(model.scores(B), axis=1) - expected).mean() < 0.005
    # --8<-- [end:additive]


# --8<-- [start:evidence]
def test_without_pooling_the_update_maximises_the_evidence(monkeypatch):
    monkeypatch.setattr(additive, "POOLING", 0)
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], 4)
    B = rng.normal(size=(60, 8))
    B -= B.mean(axis=0)
    y = B @ rng.normal(0, np.array([2, 0.5])[groups]) + rng.normal(size=60)
    ridge = np.ones(8)
    for _ in range(50):
        w = np.linalg.solve(B.T @ B + np.diag(ridge), B.T @ y)
        freedom = additive.compute_degrees_of_freedom(Curvature.of(B, np.ones(60), ridge), ridge)
        ridge = additive.update_ridge(freedom, w**2, groups)

    def surprise(log_ridge):
        covariance = np.eye(60) + B / np.exp(log_ridge)[groups] @ B.T
        return -multivariate_normal.logpdf(y, cov=covariance)

    assert ridge == pytest.approx(np.exp(minimize(surprise, [0, 0]).x)[groups], rel=1e-3)
    # --8<-- [end:evidence]


# --8<-- [start:features]
def test_the_features_are_linear_in_the_basis_and_favour_relevant_columns():
    curves = CurveMap().fit(FeatureData(X, CATEGORICAL, labels))
    features = curves.transform(X)
    assert features == pytest.approx(curves.basis.transform(X) @ curves.matrix.T)
    scores = curves.basis.transform(X[:50]) @ curves.coef.T
    assert pdist(features[:50, :2]) == pytest.approx(5 * pdist(scores))
    assert features[:, 2:].var(axis=0).sum() == pytest.approx(4, rel=1e-4)
    bent, noise = (curves.scales[curves.basis.sources == column][0] for column in (0, 1))
    assert bent > 1.5 * noise
    without_scores = CurveMap().fit(FeatureData(X, CATEGORICAL, labels, separable=True))
    assert without_scores.transform(X) == pytest.approx(features[:, 2:])
    # --8<-- [end:features]


# --8<-- [start:curve]
def test_each_curve_recovers_its_columns_effect():
    curves = CurveMap().fit(
        FeatureData(X, CATEGORICAL, amounts)
    )  # bent², plus 1 for the third colour, plus noise
    bent, noise, colour = map(curves.get_curve, range(3))
    assert bent.effects[:, 0] == pytest.approx(bent.values**2 - np.mean(X[:, 0] ** 2), abs=0.3)
    assert noise.effects == pytest.approx(0, abs=0.15)
    assert colour.effects[:, 0] == pytest.approx([-0.25, -0.25, 0.75, -0.25], abs=0.1)
    # --8<-- [end:curve]
