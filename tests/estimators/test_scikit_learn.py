import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from metricframe import MetricClassifier, MetricLearner, MetricRegressor
from metricframe_plugins.losses.lmnn import LMNN
from support.labelled import base, one_solve

X, y = base()


SHORT_SEARCH = {"selector": "holdout", "alpha": [0.1, 10], "tol": 0.03}
"""For the learner, whose every step still runs, on one split and two strengths."""
SHUFFLED = "It also shuffles the rows, which changes the folds that the search validates on."
CANNOT_HOLD = {
    "check_sample_weight_equivalence_on_dense_data": SHUFFLED,
    "check_sample_weight_equivalence_on_sparse_data": SHUFFLED,
}


@parametrize_with_checks(
    [
        MetricLearner(**SHORT_SEARCH),
        MetricClassifier(),
        MetricRegressor(),
    ],
    expected_failed_checks=lambda _: CANNOT_HOLD,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", ["lmnn", {"name": "lmnn", "mu": 0.4}, LMNN()])
def test_grid_search_reaches_a_component_s_options_in_any_form(loss):
    pipeline = Pipeline([("metric", one_solve(loss=loss)), ("vote", KNeighborsClassifier())])
    search = GridSearchCV(pipeline, {"metric__loss__n_neighbors": [1, 9]}, cv=2).fit(X, y)
    best = search.best_params_["metric__loss__n_neighbors"]
    mu = 0.4 if isinstance(loss, dict) else 0.5
    expected = one_solve(loss=LMNN(best, mu)).fit(X, y)
    assert search.best_estimator_["metric"].objective_ == expected.objective_
    assert loss in ("lmnn", {"name": "lmnn", "mu": 0.4}, LMNN())


def test_grid_search_in_processes_gives_the_same_scores():
    def scores(n_jobs):
        search = GridSearchCV(MetricClassifier(), {"alpha": [0.1, 10]}, cv=2, n_jobs=n_jobs)
        return search.fit(X, y).cv_results_["mean_test_score"].tolist()

    assert scores(2) == scores(1)


def test_frames_go_in_and_come_out():
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(90) + 7)
    model = one_solve(n_components=2).set_output(transform="pandas").fit(frame, pd.Series(y))
    embedded = model.transform(frame)
    assert list(embedded) == ["metriclearner0", "metriclearner1"]
    assert embedded.index.equals(frame.index)
    for changed in frame.iloc[:, ::-1], frame.iloc[:, 1:], frame.assign(g=0):
        with pytest.raises(ValueError, match="feature names"):
            model.transform(changed)


def test_every_view_of_the_metric_agrees_and_survives_pickling():
    model = pickle.loads(pickle.dumps(clone(MetricLearner(alpha=0.1)).fit(X, y)))
    metric, v = pickle.loads(pickle.dumps(model.get_metric())), X[0] - X[1]
    Z, distance = model.transform(X), np.sqrt(v @ model.get_mahalanobis_matrix() @ v)
    assert pytest.approx((X - model.mean_) @ model.components_.T) == Z
    assert np.linalg.norm(Z[0] - Z[1]) == pytest.approx(distance)
    assert metric(X[0], X[1]) == pytest.approx(distance)
    assert model.pair_distance(X[None, :2]) == pytest.approx([distance])
    assert model.pair_score(X[None, :2]) == pytest.approx([-distance])


def test_a_splitter_is_given_the_groups():
    model = MetricLearner(selector=GroupKFold(3)).fit(X, y, groups=np.arange(90) // 10)
    assert [key for key in model.cv_results_ if "split" in key][-1] == "split2_test_score"


def test_no_private_part_of_scikit_learn_is_imported():
    root = Path(__file__).parents[2]
    files = [*root.glob("metricframe/**/*.py"), *root.glob("plugins/metricframe_plugins/**/*.py")]
    private = re.compile(r"(from|import) sklearn[\w.]*(\._| import (\w+, )*_)")
    assert [file for file in files if private.search(file.read_text(encoding="utf-8"))] == []


def test_seed_wider_than_32_bits_reaches_scikit_learn():
    model = MetricLearner(features="kernel", alpha=0.1, random_state=2**40).fit(X[:30], y[:30])
    assert np.isfinite(model.transform(X)).all()


def test_get_metric_accepts_the_sparse_rows_that_scikit_learn_passes():
    metric = one_solve().fit(X, y).get_metric()
    actual = pairwise_distances(csr_array(X[:3]), metric=metric)
    assert actual == pytest.approx(pairwise_distances(X[:3], metric=metric))
