import os
import tracemalloc
from math import inf

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.model_selection import KFold, PredefinedSplit

from metricframe import MetricLearner
from metricframe import _memory as limits
from metricframe.fitting.search.cross_validation import CrossValidation
from metricframe.kernel import DataError
from support.labelled import accuracy, base, one_solve

X, y = base()


@pytest.mark.parametrize("selector", ["kfold", "loo", "holdout", KFold(3)])
def test_each_selector_finds_a_good_metric(selector):
    assert (
        accuracy(
            MetricLearner("itml", alpha=[1e-3, 1e3], selector=selector, robust=False).fit(X, y),
            X,
            y,
        )
        > 0.84
    )


@pytest.mark.parametrize("scoring", ["accuracy", "map", "purity"])
def test_each_score_prefers_a_learned_metric(scoring):
    found = MetricLearner(scoring=scoring, selector="holdout").fit(*base(150)).validation_
    assert found["scoring"] == scoring
    assert found["score"] > found["euclidean_score"]


def test_no_learning_wins_when_nothing_beats_it():
    X, y = base(300)
    model = MetricLearner().fit(X[:, :2] + 100 * y[:, None], y)
    M = model.get_mahalanobis_matrix()
    assert model.alpha_ == inf
    assert M / M[0, 0] == pytest.approx(np.eye(2))


def test_listed_alphas_and_options_are_all_scored():
    loss = {"name": "lmnn", "n_neighbors": [1, 5]}
    model = one_solve(loss=loss, regularizer="frobenius", alpha=[0.1, 10]).fit(X, y)
    tried = zip(*map(model.cv_results_.get, ["alpha", "param_loss__n_neighbors"]), strict=True)
    assert set(tried) == {(0.1, 1), (0.1, 5), (10, 1), (10, 5)}
    loss["n_neighbors"] = model.best_params_["loss__n_neighbors"]
    refit = one_solve(loss=loss, regularizer="frobenius", alpha=model.alpha_).fit(X, y)
    assert refit.components_ * model.distance_scale_ == pytest.approx(model.components_)


def test_a_choice_at_the_end_of_a_grid_is_pointed_out():
    with pytest.warns(UserWarning, match="end of the list"):
        one_solve(regularizer="frobenius", alpha=[1e-2, 1e3, 1e4]).fit(X, y)


def test_missing_values_are_imputed_from_the_training_rows_of_each_fold():
    is_missing, seen = np.zeros(X.shape, bool), []
    is_missing[::4, 0] = True

    def spy(train, train_labels, held_out, held_out_labels):
        seen.append(train[:, 0] - train[1, 0] + X[1, 0])
        return 0.0

    split = PredefinedSplit(np.where(np.arange(90) < 60, -1, 0))
    search = MetricLearner(alpha=[inf, 1], selector=split, scoring=spy, scale="none", robust=False)
    search.fit(pd.DataFrame(np.where(is_missing, np.nan, X)), y)
    assert seen[0][::4] == pytest.approx(np.median(X[:60, 0][~is_missing[:60, 0]]))


def test_a_narrow_embedding_keeps_what_matters():
    model = MetricLearner(n_components=2).fit(X, y)
    assert model.components_.shape == (2, 6)
    assert accuracy(model, X, y) > 0.85


def test_working_in_the_span_of_wide_rows_is_exact():
    wide = np.random.default_rng(0).normal(size=(12, 15))
    spanned, whole = (
        one_solve(regularizer=regularizer, alpha=1, tol=1e-8).fit(wide, y[:12])
        for regularizer in ("frobenius", ["frobenius", {"name": "l1", "weight": 1e-12}])
    )
    assert (len(spanned.components_), len(whole.components_)) == (11, 15)
    assert spanned.objective_ == pytest.approx(whole.objective_, rel=1e-4)


def test_leave_one_out_on_very_wide_rows_builds_no_square_matrix():
    wide = np.random.default_rng(0).normal(size=(15, 5000))
    tracemalloc.start()
    MetricLearner(selector="loo", alpha=[1, 10], robust=False).fit(wide, y[:15])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 5000**2


def test_pca_is_reported_and_a_job_too_large_is_refused(monkeypatch):
    assert "PCA reduced 6 columns to 4" in MetricLearner(max_dim=4).fit(X, y).notes_[0]
    wide = np.random.default_rng(0).normal(size=(30, 5000))
    with pytest.raises(DataError, match=r"limit of 4096.*max_dim"):
        MetricLearner(regularizer="l1", max_dim=None).fit(wide, y[:30])
    monkeypatch.setattr(limits, "get_available_memory", lambda: 1e9)
    with pytest.raises(DataError, match=r"GB.*smaller max_dim"):
        MetricLearner(regularizer="l1", max_dim=4000).fit(wide, y[:30])


def test_a_dask_cluster_makes_the_same_choice_though_a_worker_is_killed(monkeypatch):
    from distributed import Client, LocalCluster

    calls, workers = [], []
    local = MetricLearner(scale="common").fit(X, y)
    score = CrossValidation.score

    def score_and_kill(search, *arguments):
        calls.append(arguments)
        if len(calls) == 2:  # Between two rounds, when both workers hold the rows.
            workers.extend(client.run(os.getpid).values())
            psutil.Process(workers[0]).kill()
        return score(search, *arguments)

    monkeypatch.setattr(CrossValidation, "score", score_and_kill)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config("dask"):
            remote = MetricLearner(scale="common").fit(X, y)
        assert any(client.run(lambda dask_worker: dask_worker.state.executed_count > 3).values())
    assert len(workers) == 2
    assert remote.best_params_ == local.best_params_
    assert np.array_equal(*(model.cv_results_["mean_test_score"] for model in (remote, local)))
