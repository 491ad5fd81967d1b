import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression

from metricframe.optimize import fit_logistic

X, y = load_wine(return_X_y=True)


def chances(model, rows=X):
    return softmax(model.scores(rows), axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_scikit_learn_on_unscaled_columns(dtype):
    rng = np.random.default_rng(0)
    weights, ridge = rng.uniform(0, 3, len(X)), rng.uniform(1, 9, X.shape[1])
    model = fit_logistic(X.astype(dtype), y, ridge, weights, max_iter=200, tol=1e-12)
    # A ridge for each column is a ridge of 1 on rescaled columns.
    rescaled = X / np.sqrt(ridge)
    peer = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=500).fit(rescaled, y, weights)
    np.testing.assert_allclose(chances(model), peer.predict_proba(rescaled), atol=5e-3)


def test_goes_on_from_an_earlier_fit():
    converged = fit_logistic(X, y, 2.0, tol=1e-12, max_iter=200)
    resumed = fit_logistic(X, y, 2.0, start=fit_logistic(X, y, 3.0), max_iter=6)
    np.testing.assert_allclose(chances(resumed), chances(converged), atol=0.01)


def test_a_class_without_rows_gets_no_chance():
    found = chances(fit_logistic(X, 2 * y))
    assert found[:, [1, 3]].max() < 1e-4
    assert (found.argmax(axis=1) == 2 * y).mean() > 0.97


def test_repeated_and_constant_columns_share_and_get_nothing():
    rows = np.c_[X, X[:, -1], np.ones(len(X))].astype(np.float32)
    coef = fit_logistic(rows, y).coef
    np.testing.assert_allclose(coef[:, -2], coef[:, -3], atol=1e-4)
    np.testing.assert_allclose(coef[:, -1], 0, atol=1e-3)
