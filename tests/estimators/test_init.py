"""Metrics that come from the user: a start, and ITML's prior. And fits to few dimensions."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_circles
from sklearn.pipeline import make_pipeline

import metricframe
from metricframe import MetricClassifier, MetricLearner, MetricRegressor, PairLearner
from metricframe.files.config import to_toml
from metricframe.fitting.initialization import Start
from metricframe.kernel import DataError, SettingError, Solution
from metricframe_plugins.solvers.lbfgs import LBFGS
from support.schemas import infer_schema

X, y = load_wine(return_X_y=True)
PLAIN = {"scale": "standard", "robust": False}
FACTOR = np.random.default_rng(0).normal(size=(13, 13)) / X.std(axis=0) / 10
TABLE = pd.DataFrame(X[:, :4], columns=list("abcd")).assign(
    kind=np.array(["p", "q", "r"])[(y + (X[:, 5] > 2.8)) % 3], a=lambda t: t.a.where(t.b > 1.4)
)


@pytest.mark.parametrize("rank", [13, 2])
def test_the_solver_starts_at_the_matrix_in_the_users_units(rank, monkeypatch):
    monkeypatch.setattr(LBFGS, "solve", lambda _, problem, __: Solution(problem.start, True, 0))
    model = MetricLearner("nca", None, init=FACTOR[:rank], **PLAIN).fit(X, y)
    given = pdist(X @ FACTOR[:rank].T)
    np.testing.assert_allclose(pdist(model.transform(X)), given, atol=0.05 * (rank < 13) + 1e-9)
    assert np.linalg.matrix_rank(model.components_) == 13


@pytest.mark.parametrize(
    "settings",
    [{"loss": "lmnn", "alpha": 1}, {"loss": "likelihood", "alpha": 1e-3, "features": "curves"}],
)
def test_a_fitted_model_is_resumed_where_it_ended(settings):
    first = MetricLearner(**settings, **PLAIN, tol=1e-4).fit(TABLE, y)
    again = clone(first).set_params(init=first).fit(TABLE[TABLE.columns[::-1]], y)
    assert again.objective_ == pytest.approx(first.objective_, rel=0.01)
    assert again.n_iter_ < first.n_iter_


def test_columns_and_categories_are_matched_by_name():
    old = MetricClassifier(alpha=0.01, features="curves", **PLAIN).fit(TABLE, y)
    new = TABLE.replace({"kind": {"p": "z"}}).assign(extra=X[:, 9])[["kind", "extra", *"dcba"]]
    schema = infer_schema(new)
    embedded = Start.of(old).for_columns(schema, 6).embed(schema.to_matrix(new))
    np.testing.assert_allclose(pdist(embedded), pdist(old.transform(new[TABLE.columns])), atol=1e-9)
    with pytest.raises(DataError, match="init needs the column 'b'"):
        MetricLearner(init=old).fit(new.drop(columns="b"), y)


def test_a_model_survives_clone_and_is_only_named_in_files(tmp_path):
    old = MetricLearner(alpha=1, **PLAIN).fit(X[::2], y[::2])
    pipeline = clone(make_pipeline(MetricRegressor(alpha=[0.01, 0.1], init=old, **PLAIN)))
    model = pipeline.fit(X[1::2], X[1::2, 0])[0]
    assert model.init is old
    model.save(tmp_path / "model.npz")
    loaded = metricframe.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert 'init = "<MetricLearner>"' in to_toml(model)
    with pytest.raises(SettingError, match="init was a MetricLearner"):
        loaded.fit(X, X[:, 0])


def test_a_matrix_is_kept_in_files(tmp_path):
    model = MetricLearner("nca", None, init=FACTOR[:3], **PLAIN).fit(X, y)
    model.save(tmp_path / "model.npz")
    (tmp_path / "run.toml").write_text(to_toml(model))
    for twin in (
        metricframe.load(tmp_path / "model.npz"),
        metricframe.from_config(tmp_path / "run.toml"),
    ):
        np.testing.assert_allclose(twin.fit(X, y).components_, model.components_)


@pytest.mark.parametrize(
    ("init", "words"),
    [
        (MetricLearner(), "must be a fitted"),
        ("pca", "must be a fitted"),
        (np.zeros((2, 13)), "not all zeros"),
        (np.eye(4), "for 4 columns, but X has 13"),
    ],
)
def test_a_bad_start_is_refused(init, words):
    with pytest.raises(ValueError, match=words):
        MetricLearner(init=init).fit(X, y)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_itml_keeps_a_prior_in_the_users_units_when_its_constraints_weigh_nothing(form):
    prior, pairs = FACTOR.T @ FACTOR, np.random.default_rng(0).integers(len(X), size=(200, 2))
    settings = {"loss": {"name": "itml", "prior": prior, "gamma": 1e-9}, "regularizer": None}
    by_labels = MetricLearner(**settings).fit(form(X), y)
    by_pairs = PairLearner(**settings).fit(pairs, np.equal(*y[pairs].T), form(X))
    for model in by_labels, by_pairs:
        np.testing.assert_allclose(pdist(model.transform(form(X))), pdist(X @ FACTOR.T), rtol=1e-3)


def test_narrow_nca_does_not_stall_at_the_cut_of_its_wide_answer():
    X, y = load_iris(return_X_y=True)
    model = MetricLearner("nca", None, n_components=2, scale="none", robust=False)
    # Any small change selects another local minimum, so one fit would pass or fail by chance.
    units = np.random.default_rng(0).normal(1, 0.05, (16, 4))
    assert np.mean([model.fit(X * each, y).objective_ for each in units]) < 1.5 / len(X)


def test_a_kernel_separates_two_rings_in_one_dimension(tmp_path):
    (X, y), (new, truth) = (
        make_circles(150, noise=0.05, factor=0.5, random_state=s) for s in (0, 1)
    )
    MetricLearner(features="kernel", n_components=1, alpha=1).fit(X, y).save(tmp_path / "model.npz")
    line = metricframe.load(tmp_path / "model.npz").transform(new)
    assert line.shape == (150, 1)
    assert np.count_nonzero(np.diff(truth[line[:, 0].argsort()])) == 1
