"""`explain`, against the distances themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.preprocessing import SplineTransformer

import metricframe
from metricframe import MetricClassifier, MetricLearner, MetricRegressor, RankingLearner
from metricframe.kernel import DataError

QUICK = {"alpha": 0.01, "scale": "standard", "robust": False}
random = np.random.default_rng(0)
X = random.normal(size=(150, 3)) * [1, 50, 0.1]
TABLE = pd.DataFrame(
    {
        "size": X[:, 0],
        "colour": random.choice(["red", "green", "blue"], len(X)),
        "same": 1.0,
        "price": np.where(random.random(len(X)) < 0.2, np.nan, X[:, 1]),
    }
)
y = (np.abs(X[:, 0]) > 0.7) ^ (TABLE.colour == "red").to_numpy()
A, B = TABLE[:20], TABLE[20:40]


def squared(model, first, second):
    return np.square(model.transform(first) - model.transform(second)).sum(axis=1)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("features", ["linear", "curves", "kernel"])
def test_the_parts_sum_to_the_squared_distance_from_either_end(features, normalize, tmp_path):
    MetricLearner(**QUICK, features=features, normalize=normalize).fit(TABLE, y).save(
        tmp_path / "m"
    )
    model = metricframe.load(tmp_path / "m")
    parts = model.explain(A, B)
    assert parts.shape == (20, 4)
    np.testing.assert_allclose(parts.sum(axis=1), squared(model, A, B))
    np.testing.assert_allclose(model.explain(B, A), parts, atol=1e-9)
    assert not parts[A.to_numpy() == B.to_numpy()].any()
    assert not model.explain(A, A).any()
    np.testing.assert_allclose(model.explain(A[:1], B), model.explain(A.iloc[[0] * 20], B))


@pytest.mark.parametrize("features", ["linear", "curves", SplineTransformer()])
def test_a_part_is_the_mean_of_what_a_column_adds_first_and_last(features):
    """For a quadratic, that is its Shapley value."""
    model = MetricRegressor(**QUICK, features=features).fit(TABLE, X[:, 0] ** 2 + y)
    for name, parts in zip(TABLE, model.explain(A, B).T, strict=True):
        first = squared(model, A, A.assign(**{name: B[name].to_numpy()}))
        last = squared(model, A, B) - squared(model, A, B.assign(**{name: A[name].to_numpy()}))
        np.testing.assert_allclose(parts, (first + last) / 2, atol=1e-8)


def test_on_arrays_it_is_the_quadratic_form_row_by_row():
    model = RankingLearner(**QUICK).fit(np.c_[0:50, 50:100, 100:150], X)
    steps = X - X[7]
    expected = steps * (steps @ model.get_mahalanobis_matrix())
    np.testing.assert_allclose(model.explain(csr_array(X), X[7:8]), expected, atol=1e-12)
    with pytest.raises(DataError, match="A has 2 rows and B has 3"):
        model.explain(X[:2], X[:3])


def test_an_importance_is_what_its_column_alone_puts_between_all_pairs():
    model = MetricClassifier(**QUICK, features="curves").fit(TABLE, y)
    one = TABLE.iloc[[0] * len(TABLE)]
    moved = [model.transform(one.assign(**{name: TABLE[name].to_numpy()})) for name in TABLE]
    variances = np.var(moved, axis=1).sum(axis=1)
    np.testing.assert_allclose(model.feature_importances_, variances / variances.sum(), atol=1e-9)
