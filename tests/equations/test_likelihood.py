import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from metricframe.kernel import Labels
from metricframe_plugins.losses.likelihood import Likelihood
from support.labelled import base, bound, random_metric
from support.pairs import numeric_gradient
from support.votes import vote_shares

X, y = base(30)
M = random_metric(6)
L = np.linalg.cholesky(M).T


# --8<-- [start:value]
def test_the_value_is_the_weighted_log_share_of_the_right_class():
    w = np.linspace(0.2, 1.8, 30)
    p = np.sum(vote_shares(X @ L.T, w) * (y[:, None] == y), axis=1)
    expected = -np.average(np.log((p + 0.01) / 1.01), weights=w)
    assert Likelihood().bind(Labels(X, y, weights=w)).value(L) == pytest.approx(expected)


# --8<-- [end:value]


# --8<-- [start:gradient]
@pytest.mark.parametrize("max_voters", [30, 15])
def test_both_gradients_match_finite_differences(max_voters):
    loss = bound(X, y, "likelihood", max_voters=max_voters)
    G = numeric_gradient(loss, M)
    assert loss.value_and_gradient(M)[1] == pytest.approx(G, abs=1e-6)
    assert loss.factor_gradient(L)[1] == pytest.approx(2 * L @ G, abs=1e-5)


# --8<-- [end:gradient]


# --8<-- [start:start]
def test_the_start_has_a_low_rank_and_spans_logistic_regression():
    X, y = base(300)
    X = np.c_[X / X.std(axis=0), np.random.default_rng(1).normal(size=(300, 34))]
    start = bound(X, y, "likelihood").start()
    coef = LogisticRegression(alpha=30).fit(X, y).coef_
    assert start.shape == (16, 40)
    assert coef @ np.linalg.pinv(start) @ start == pytest.approx(coef, abs=0.03)


# --8<-- [end:start]


# --8<-- [start:sample]
def test_a_sample_keeps_a_rare_class_and_nearly_the_value():
    X, y = base(4500)
    keep = (y > 0) | (np.arange(4500) < 150)
    sampled, whole = (bound(X[keep], y[keep], "likelihood", max_voters=n) for n in (1000, 9000))
    factor = whole.start()
    assert np.sum(sampled.y[: sampled.reference_count] == 0) == 50
    assert sampled.value(factor) == pytest.approx(whole.value(factor), rel=0.02)
    assert sampled.approximate(factor, 0.01).value(factor) == pytest.approx(
        whole.value(factor), rel=0.05
    )


# --8<-- [end:sample]
