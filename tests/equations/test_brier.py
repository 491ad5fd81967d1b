import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import accuracy_score, balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from metricframe.metrics.classification import SMOOTHING_GRID, ProbabilityScores
from metricframe.neighbors.averaging import Neighbors
from metricframe.neighbors.weighting import (
    GaussianWeighting,
    KrigingWeighting,
    NearestWeighting,
    WeightedTargets,
)
from support.labelled import base

(X, y), (queries, truth) = base(90), base(60, seed=1)
y, truth = y % 2, truth % 2
voters = WeightedTargets(y, np.ones(90), n_classes=2)
neighbors = Neighbors(X, queries)


# --8<-- [start:vote]
def test_a_voter_counts_by_how_much_nearer_it_is_than_the_first_one_left_out():
    peer = KNeighborsClassifier(9, weights=lambda d: d[:, -1:] - d).fit(X, y)
    [shares] = neighbors.compute_averages([NearestWeighting(8)], voters)
    assert shares == pytest.approx(peer.predict_proba(queries), abs=1e-3)


# --8<-- [end:vote]


# --8<-- [start:gaussian]
def test_in_a_gaussian_vote_every_row_counts():
    found = neighbors.compute_averages([GaussianWeighting(5.0), GaussianWeighting(15.0)], voters)
    for shares, bandwidth in zip(found, [5, 15], strict=True):
        kernel = np.exp(-cdist(queries, X, "sqeuclidean") / bandwidth)
        assert shares[:, 1] == pytest.approx(kernel @ y / kernel.sum(axis=1), abs=1e-4)


# --8<-- [end:gaussian]


# --8<-- [start:kriging]
def test_kriging_is_a_gaussian_process_on_the_nearest_rows():
    [found] = neighbors.compute_averages([KrigingWeighting(8, exponent=2)], voters)
    for fractions, query, distances in zip(found, queries, cdist(queries, X), strict=True):
        *rows, first_left_out = np.argsort(distances)[:9]
        cutoff = distances[first_left_out]
        noise = 0.05 / (1 - np.square(distances[rows] / cutoff))
        peer = GaussianProcessRegressor(Matern(cutoff, nu=0.5), alpha=noise, optimizer=None)
        totals = peer.fit(X[rows], np.eye(2)[y[rows]]).predict([query])[0].clip(0) ** 2
        assert fractions == pytest.approx(totals / totals.sum(), abs=2e-3)


# --8<-- [end:kriging]


# --8<-- [start:skill]
def test_the_skill_is_the_share_of_the_base_rates_squared_error_that_is_saved():
    shares, rates = neighbors.compute_averages([NearestWeighting(8)], voters), np.array([2, 1]) / 3
    [skills] = ProbabilityScores(shares, rates, truth, np.ones(60)).compute_brier_skill()
    labels = np.eye(2)[truth]
    for s, skill in zip(SMOOTHING_GRID, skills, strict=True):
        p = (1 - s) * shares[0] + s * rates
        saved = np.mean(np.sum((rates - labels) ** 2 - (p - labels) ** 2, axis=1))
        assert skill == pytest.approx(saved / (1 - rates @ rates), abs=1e-6)


# --8<-- [end:skill]


# --8<-- [start:others]
def test_the_other_scores_are_scikit_learn_s():
    shares, rates = neighbors.compute_averages([NearestWeighting(3)], voters), np.array([2, 1]) / 3
    weights = np.random.default_rng(0).random(60)
    found = ProbabilityScores(shares, rates, truth, weights)
    for place, s in enumerate(SMOOTHING_GRID):
        p = (1 - s) * shares[0, :, 1].astype(float) + s * rates[1]
        for ours, peer, given in [
            (-found.compute_negative_log_loss()[0, place], log_loss, p),
            (found.compute_accuracy()[0, place], accuracy_score, p > 0.5),
            (found.compute_balanced_accuracy()[0, place], balanced_accuracy_score, p > 0.5),
            (found.compute_auc()[0, 0], roc_auc_score, p),
        ]:
            assert ours == pytest.approx(peer(truth, given, sample_weight=weights), abs=2e-3)


# --8<-- [end:others]
