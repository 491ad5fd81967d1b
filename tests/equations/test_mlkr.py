import numpy as np
import pytest

from metricframe.kernel import Amounts
from metricframe_plugins.losses.mlkr import MLKR
from support.labelled import random_metric
from support.pairs import numeric_gradient
from support.votes import fitted_factor, vote_shares

X = np.random.default_rng(0).normal(size=(300, 6))
y = X[:, 0] + X[:, 1] ** 2
M = random_metric(6)
L = np.linalg.cholesky(M).T


# --8<-- [start:value]
@pytest.mark.parametrize("unit", [1, -1e-200, 1e200])
def test_the_value_is_the_log_error_of_the_vote_in_any_units(unit):
    w = np.linspace(0.2, 1.8, 300)
    error = np.average((vote_shares(X @ L.T, w) @ y - y) ** 2, weights=w)
    expected = np.log(error / np.cov(y, aweights=w, ddof=0) + 1e-4) / 2
    assert MLKR().bind(Amounts(X, unit * (y + 7), weights=w)).value(L) == pytest.approx(expected)


# --8<-- [end:value]


# --8<-- [start:gradient]
@pytest.mark.parametrize("error", ["squared", "huber"])
def test_both_gradients_match_finite_differences(error):
    loss = MLKR(error).bind(Amounts(X[:40], y[:40]))
    G = numeric_gradient(loss, M)
    assert loss.value_and_gradient(M)[1] == pytest.approx(G, abs=1e-5)
    assert loss.factor_gradient(L)[1] == pytest.approx(2 * L @ G, abs=1e-5)


# --8<-- [end:gradient]


# --8<-- [start:robust]
def test_wild_targets_spoil_the_squared_error_and_not_the_robust_one():
    def clean_error(error):
        wild = Amounts(X, np.where(np.arange(300) < 6, 1000, y))
        factor = fitted_factor({"name": "mlkr", "error": error}, wild)
        return np.mean((vote_shares(X @ factor.T, np.ones(300)) @ y - y) ** 2) / y.var()

    assert clean_error("huber") < 0.5 * clean_error("squared")


# --8<-- [end:robust]
