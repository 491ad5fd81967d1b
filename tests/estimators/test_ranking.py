import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from metricframe import RankingLearner, load
from metricframe.kernel import MetricFrameError

PLAIN = {"alpha": 0.01, "scale": "none", "robust": False}


def comparisons(count, size, seed):
    """Rows, and tuples that are in order by the first two of their eight columns."""
    random = np.random.default_rng(seed)
    X, tuples = random.normal(size=(150, 8)), random.random((count, 150)).argsort()[:, :size]
    second = [0, 2] if size == 3 else [2, 3]
    near, far = (
        np.square(np.diff(X[tuples[:, p], :2], axis=1)).sum((1, 2)) for p in ([0, 1], second)
    )
    return X, np.where((near > far)[:, None], reverse(tuples), tuples)


def reverse(tuples):
    return tuples[:, [0, 2, 1] if tuples.shape[1] == 3 else [2, 3, 0, 1]]


@pytest.mark.parametrize("size", [3, 4])
def test_the_default_finds_the_columns_that_order_the_tuples(size):
    X, tuples = comparisons(1000, size, seed=0)
    new_X, new_tuples = comparisons(500, size, seed=1)
    model = RankingLearner().fit(tuples, X)
    assert model.score(new_tuples, new_X) > 0.93
    assert model.validation_["score"] > model.validation_["euclidean_score"] + 0.1
    assert model.feature_importances_[:2].sum() > 0.9
    predicted = model.predict(new_X[new_tuples])
    assert np.array_equal(model.predict(reverse(new_tuples), new_X), -predicted)


def test_reversed_tuples_are_survived_and_found():
    X, tuples = comparisons(2000, 3, seed=0)
    wrong = np.arange(len(tuples)) % 5 == 0
    model = RankingLearner().fit(np.where(wrong[:, None], reverse(tuples), tuples), X)
    assert model.score(tuples, X) > 0.88
    assert roc_auc_score(wrong, -model.tuple_trust_) > 0.93


def test_values_row_numbers_and_quadruplets_give_one_metric():
    X, triplets = comparisons(300, 3, seed=0)
    forms = [(triplets, X), (X[triplets],), (triplets[:, [0, 1, 2, 0]], X)]
    first, *others = (RankingLearner(**PLAIN, tol=1e-8).fit(*form) for form in forms)
    for other in others:
        assert other.get_mahalanobis_matrix() == pytest.approx(
            first.get_mahalanobis_matrix(), abs=1e-2
        )


def test_grid_search_pickle_and_the_model_file(tmp_path):
    X, triplets = comparisons(300, 3, seed=0)
    search = GridSearchCV(RankingLearner(**PLAIN), {"alpha": [np.inf, 0.01]}, cv=2)
    model = search.fit(X[triplets]).best_estimator_
    assert model.alpha_ == 0.01
    model.save(tmp_path / "ranking.npz")
    for copy in load(tmp_path / "ranking.npz"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(
            copy.decision_function(triplets, X), model.decision_function(triplets, X)
        )


def test_refusals():
    X, triplets = comparisons(20, 3, seed=0)
    with pytest.raises(MetricFrameError, match="3 or 4"):
        RankingLearner().fit(triplets[:, :2], X)
    with pytest.raises(MetricFrameError, match=r"not from tuples\. Losses that can: ranking"):
        RankingLearner(loss="itml").fit(triplets, X)
