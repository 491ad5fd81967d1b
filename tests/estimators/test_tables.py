"""Frames of mixed columns, curves, and amounts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import PolynomialFeatures

from metricframe import MetricClassifier, MetricLearner, MetricRegressor, load
from support.labelled import base


def table(n_rows, seed=0):
    """A risk that is U-shaped in age, and higher for one plan and where income is missing."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.uniform(18, 80, n_rows),
            "plan": random.choice(["basic", "plus", "gold"], n_rows),
            "income": np.where(random.random(n_rows) < 0.2, np.nan, random.lognormal(size=n_rows)),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(999, size=n_rows), "D"),
        }
    )
    risk = ((frame.age - 49) / 15) ** 2 + 2 * (frame.plan == "gold") + 2 * frame.income.isna()
    return frame, risk.to_numpy()


FRAME, RISK = table(800)
LABELS = RISK + np.random.default_rng(1).logistic(size=800) > 5.5
FRESH, FRESH_RISK = table(2000, seed=2)


def test_a_raw_table_gets_splines_and_survives_saving(tmp_path):
    model = MetricClassifier().fit(FRAME, LABELS)
    found = model.predict_proba(FRESH)
    assert (model.features_, model.loss_) == ("splines", "marginal_likelihood")
    assert roc_auc_score(FRESH_RISK > 4.5, found[:, 1]) > 0.95
    assert model.feature_importances_.argmin() == list(FRAME).index("joined")
    model.save(tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").predict_proba(FRESH), found)


def test_pandas_and_polars_give_one_model():
    columns = {name: column.to_numpy() for name, column in FRAME.items()}
    other = pl.DataFrame(columns | {"plan": FRAME.plan.tolist()})
    first, second = (MetricLearner(alpha=1).fit(frame, LABELS) for frame in (FRAME, other))
    assert first.transform(FRAME) == pytest.approx(second.transform(other))


def test_an_array_and_a_frame_of_the_same_numbers_give_one_model():
    X, y = base(200)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    expected = MetricClassifier().fit(X, y).predict_proba(X)
    assert MetricClassifier().fit(frame, y).predict_proba(frame) == pytest.approx(
        expected, abs=1e-4
    )


def test_the_index_names_the_neighbors():
    named = FRAME.set_axis([f"case {row}" for row in range(800)])
    model = MetricClassifier(alpha=1).fit(named, LABELS)
    assert model.kneighbors(named[5:6], 1, return_distance=False, names=True) == "case 5"
    assert model.kneighbors(named[5:6], 1, return_distance=False) == 5


def test_a_transformer_is_fitted_inside_each_fold():
    sizes = set()

    class Spy(PolynomialFeatures):
        def fit(self, X, y=None):
            sizes.add(len(X))
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(200, 2))
    model = MetricLearner(features=Spy(), n_components=1).fit(X, X[:, 0] * X[:, 1] > 0)
    assert sizes == {160, 200}
    assert model.validation_["accuracy"] > 0.93


def test_amounts_are_predicted_whatever_their_units():
    amounts = RISK + 0.3 * np.random.default_rng(1).normal(size=800)
    found = MetricRegressor().fit(FRAME, amounts).predict(FRESH)
    assert np.sqrt(np.mean((found - FRESH_RISK) ** 2)) < 0.2
    shifted = MetricRegressor().fit(FRAME, 1e9 + 1e3 * amounts).predict(FRESH)
    # Rounding the targets changes the path of the mini-batch solver, and so single predictions.
    assert np.sqrt(np.mean(((shifted - 1e9) / 1e3 - found) ** 2)) < 0.05
    rescaled = MetricRegressor().fit(FRAME, 10 + 1e3 * amounts).predict(FRESH)
    assert (rescaled - 10) / 1e3 == pytest.approx(found, abs=0.05)


def test_wild_amounts_are_set_aside():
    amounts = RISK + 0.3 * np.random.default_rng(1).normal(size=800)
    is_outlier = np.arange(800) % 25 == 0
    model = MetricRegressor().fit(FRAME, np.where(is_outlier, 1e4 * amounts, amounts))
    assert model.score(FRESH, FRESH_RISK) > 0.97
    assert model.amount_trust_[is_outlier].max() < 0.5
    assert model.amount_trust_[~is_outlier].mean() > 0.99


@pytest.mark.parametrize(
    ("amounts", "cause"),
    [(np.ones(800), "constant"), (FRAME.plan, "MetricClassifier"), (FRAME.income, "missing")],
)
def test_bad_amounts_are_refused(amounts, cause):
    with pytest.raises(ValueError, match=cause):
        MetricRegressor().fit(FRAME, amounts)


def test_rare_large_amounts_that_the_columns_explain_are_kept():
    X = np.random.default_rng(0).normal(size=(2400, 4))
    amounts = 100 * (X[:, 0] > 1.6) + X[:, 1]
    model = MetricRegressor().fit(X[:400], amounts[:400])
    assert model.score(X[400:], amounts[400:]) > 0.75
    assert model.validation_["r2"] > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_one_wild_amount_does_not_vote(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(400, 3))
    y = X[:, 0] + random.normal(size=400)
    y[0] = 1000
    assert MetricRegressor().fit(X, y).predict(X[:1] + 0.01)[0] < 5
