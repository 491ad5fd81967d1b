"""NaN in arrays, and pairs of rows that both lack values."""

import numpy as np
import pandas as pd
import pytest

from metricframe import MetricClassifier, MetricLearner, PairLearner, load
from support.labelled import base


def hide_values(X, fraction=0.1):
    return np.where(np.random.default_rng(0).random(X.shape) < fraction, np.nan, X)


@pytest.mark.parametrize("settings", [{"predictor": "gaussian_process"}, {"alpha": 0.1}])
def test_an_array_with_nan_gives_the_model_of_the_same_frame(settings, tmp_path):
    X, y = base()
    X = hide_values(X)
    MetricClassifier(**settings).fit(X, y).save(tmp_path / "model.npz")
    expected = MetricClassifier(**settings).fit(pd.DataFrame(X), y).predict_proba(pd.DataFrame(X))
    np.testing.assert_allclose(load(tmp_path / "model.npz").predict_proba(X), expected, atol=1e-4)


def test_a_model_of_a_complete_array_imputes_its_means():
    X, y = base()
    model, incomplete = MetricLearner(alpha=0.1).fit(X, y), hide_values(X)
    imputed = np.where(np.isnan(incomplete), model.mean_, X)
    np.testing.assert_allclose(model.transform(incomplete), model.transform(imputed))
    np.testing.assert_allclose(model.explain(incomplete, X[:1]), model.explain(imputed, X[:1]))


def test_values_missing_from_both_rows_are_no_agreement():
    generator, entities = np.random.default_rng(0), np.arange(150).repeat(2)
    X = generator.normal(size=(150, 5))[entities] + 0.1 * generator.normal(size=(300, 5))
    pairs = np.r_[np.arange(300).reshape(-1, 2), generator.integers(300, size=(150, 2))]
    model = PairLearner().fit(pairs, entities[pairs[:, 0]] == entities[pairs[:, 1]], X=X)
    # Pair i has two equal rows, whose first i columns are missing.
    rows = np.where(np.tri(6, 5, -1), np.nan, X[0])
    same = np.arange(6).repeat(2).reshape(-1, 2)
    probabilities = model.predict_proba(same, X=rows)[:, 1]
    assert (np.diff(probabilities) < 0).all()
    assert probabilities[-1] < 0.1
    assert model.predict(same, X=rows)[[0, 1, -1]].tolist() == [True, True, False]
