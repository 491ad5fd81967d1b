import numpy as np
import pytest

from metricframe import MetricLearner
from support.labelled import base

X, y = base(120)


# --8<-- [start:choice]
def test_the_choice_has_the_best_mean_score_over_the_folds():
    model = MetricLearner(scale="common").fit(X, y)
    results = model.cv_results_
    means = np.mean([results[f"split{fold}_test_score"] for fold in range(5)], axis=0)
    assert means[model.best_index_] == pytest.approx(means.max())
    assert model.alpha_ == results["alpha"][model.best_index_]


# --8<-- [end:choice]


# --8<-- [start:leak]
class OneSplit:
    def get_n_splits(self, *_):
        return 1

    def split(self, *_):
        yield np.arange(90), np.arange(90, 120)


def test_nothing_of_the_validation_rows_reaches_the_fit():
    def embeddings(X, y):
        seen = []
        spy = lambda train, *_: seen.append(train) or 0.0  # noqa: E731
        MetricLearner(selector=OneSplit(), scoring=spy, max_dim=4, n_jobs=1).fit(X, y)
        return {embedding.tobytes() for embedding in seen}

    other_X, other_y = X.copy(), y.copy()
    other_X[90:], other_y[90:] = 1.1 * X[90:, ::-1], y[:29:-1][:30]
    assert embeddings(X, y) == embeddings(other_X, other_y)


# --8<-- [end:leak]
