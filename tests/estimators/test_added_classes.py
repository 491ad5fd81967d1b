"""Classes that the metric was not fitted on, and classes of one row."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from metricframe import MetricClassifier, MetricLearner, MetricRegressor, load
from metricframe.kernel import DataError

PREDICTORS = ["neighbors", "gaussian_process"]


def make_table(row_count, seed=0):
    """Only `signal` predicts the label."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(row_count, 2)), columns=["signal", "noise"])
    X["site"] = generator.choice(["north", "south"], row_count)
    X["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(
        generator.integers(99, size=row_count), "D"
    )
    return X, np.where(X.signal**2 + 0.3 * generator.normal(size=row_count) > 0.5, "a", "b")


@pytest.fixture(scope="module", params=PREDICTORS)
def model_path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    MetricClassifier(predictor=request.param).fit(*make_table(400)).save(path)
    return path


@pytest.mark.filterwarnings("ignore:The new rows differ")
@pytest.mark.parametrize(
    "shift_rows",
    [lambda X: X.assign(noise=X.noise - 8), lambda X: X.assign(site="east")],
    ids=["number", "category"],
)
def test_a_class_along_an_ignored_column_is_predicted(model_path, shift_rows, tmp_path):
    model, (X, y) = load(model_path), make_table(300, seed=1)
    before = model.predict(X)
    model.add(shift_rows(make_table(40, seed=2)[0]), ["new"] * 40).save(tmp_path / "added.npz")
    model = load(tmp_path / "added.npz")
    assert np.mean(model.predict(shift_rows(X)) == "new") > 0.95
    assert model.score(X, y) > np.mean(before == y) - 0.02
    model.remove(range(400, 440))
    assert np.mean(model.predict(X) == before) > 0.98
    assert set(model.predict(shift_rows(X))) <= {"a", "b"}


def test_add_warns_of_a_class_that_it_cannot_separate(model_path):
    with pytest.warns(UserWarning, match="'new' has a leave-one-out recall"):
        load(model_path).add(make_table(20, seed=2)[0], ["new"] * 20)


def test_a_later_date_gives_a_class_no_region(model_path):
    added = make_table(10, seed=2)[0].assign(day=pd.Timestamp("2026-06-01"))
    assert load(model_path).add(added, ["new"] * 10).model_.class_regions is None


@pytest.mark.filterwarnings("ignore:The new rows differ")
def test_novelty_accepts_later_dates_and_rejects_unseen_categories(model_path):
    model, (X, y) = load(model_path), make_table(300, seed=1)
    assert np.mean(model.novelty(X.assign(day=pd.Timestamp("2030-01-01"))) > 0.95) < 0.2
    assert (model.novelty(X.assign(day=pd.Timestamp("1970-01-01"))) == 1).all()
    assert (model.novelty(X.assign(site="east")) > 0.99).all()
    model.add(X[:100].assign(site="east"), y[:100])
    assert np.mean(model.novelty(X[100:].assign(site="east")) > 0.95) < 0.3
    assert (model.novelty(X.assign(site="west")) > 0.99).all()


def test_an_unseen_category_is_ordinary_where_training_had_many_unique_ones():
    X, y = make_table(200)
    X.loc[:39, "site"] = [f"s{index}" for index in range(40)]
    model = MetricClassifier(alpha=1.0, predictor="neighbors", categorical=["site"]).fit(X, y)
    assert np.median(model.novelty(X[50:55].assign(site="east"))) < 0.95


@pytest.mark.parametrize("settings", [{"predictor": "gaussian_process"}, {"features": "curves"}])
def test_a_removed_row_leaves_neither_its_category_nor_its_extreme_value(settings, tmp_path):
    X, y = make_table(120)
    X.loc[7, ["signal", "site"]] = 4.56789, "secret_site"
    MetricClassifier(**settings).fit(X, y).remove([7]).save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    assert "secret_site" not in arrays.pop("metadata").item()
    numbers = [array.ravel() for array in arrays.values() if array.dtype.kind == "f"]
    ranges = load(tmp_path / "model.npz").model_.novelty.ranges
    assert not (
        abs(np.concatenate([*numbers, ranges.centers + ranges.half_widths]) - 4.56789) < 1e-5
    ).any()


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_a_class_of_one_row_is_recalled_as_by_the_nearest_neighbor(predictor):
    generator = np.random.default_rng(0)
    centers, y = 2 * generator.normal(size=(7, 8)), np.r_[np.arange(4).repeat(40), 4, 5, 6]
    X, expected = centers[y] + generator.normal(size=(len(y), 8)), np.arange(7).repeat(60)
    queries = centers[expected] + generator.normal(size=(len(expected), 8))
    model = MetricClassifier(predictor=predictor).fit(X, y)
    nearest = y[cdist(model.transform(queries), model.transform(X)).argmin(axis=1)]
    for rows in expected >= 4, expected < 4:
        recall = np.mean((model.predict(queries) == expected)[rows])
        assert recall >= np.mean((nearest == expected)[rows]) - 0.02 > 0.1
    np.testing.assert_allclose(model.predict_proba(queries).sum(axis=1), 1)


def test_one_row_per_class_predicts_the_nearest_row():
    X, queries = np.split(np.random.default_rng(0).normal(size=(46, 12)), [6])
    with pytest.warns(UserWarning, match="nothing can be learned"):
        model = MetricClassifier().fit(X, list("abcdef"))
    assert model.get_params() == MetricClassifier().get_params()
    np.testing.assert_array_equal(
        model.predict(queries), model.classes_[cdist(queries, X).argmin(1)]
    )
    with pytest.raises(DataError, match="MetricClassifier accepts"):
        MetricLearner().fit(X, list("abcdef"))
    with pytest.raises(DataError, match="MetricRegressor"):
        MetricClassifier().fit(queries, 1000 + 7 * np.arange(40))


@pytest.mark.parametrize("estimator", [MetricClassifier, MetricRegressor])
def test_best_params_reproduce_the_neighbor_weighting(estimator):
    X = np.random.default_rng(0).normal(size=(150, 3))
    y = X[:, 0] + X[:, 1] ** 2
    y = y > 1 if estimator is MetricClassifier else y
    model = estimator(predictor="neighbors", features="linear").fit(X, y)
    refit = estimator(**model.get_params() | model.best_params_).fit(X, y)
    assert refit.n_neighbors_ == model.n_neighbors_
    np.testing.assert_allclose(refit.predict(X + 0.1) * 1.0, model.predict(X + 0.1), atol=0.05)
