import numpy as np
import pytest
from scipy.spatial.distance import cdist

from metricframe.kernel import Pairs
from metricframe_plugins.losses.pairs.infonce import InfoNCE
from support.labelled import random_metric
from support.pairs import numeric_gradient
from support.votes import fitted_factor

# 300 products are each listed twice. The last three columns tell only of the listing.
random = np.random.default_rng(0)
PRODUCTS = np.c_[random.normal(size=(300, 5)), np.zeros((300, 3))]
X = np.tile(PRODUCTS, (2, 1)) + random.normal(size=(600, 8)) * np.repeat([0.1, 1], [5, 3])
MATCHES = np.c_[np.arange(300), 300 + np.arange(300)]
M = random_metric(8)
L = np.linalg.cholesky(M).T


# --8<-- [start:value]
def test_the_value_is_the_log_loss_against_rows_that_are_not_linked():
    pairs, similar = np.array([[0, 1], [1, 2], [3, 4], [0, 5]]), np.array([1, 1, 1, 0], bool)
    weights, groups = np.array([0.5, 1, 2, 0.5]), np.array([0, 0, 0, 1, 1, 2, 3])
    rows = X[:7]
    products = rows @ M @ rows.T
    lengths = np.sqrt(products.diagonal() + 1e-3 * np.sum(rows**2) / 7)
    odds = np.exp(30 * products / np.outer(lengths, lengths))
    costs = [
        np.log1p(odds[a, groups != groups[a]].sum() / odds[a, b])
        for a, b in [*pairs[:3], *pairs[:3, ::-1]]
    ]
    drift = np.log(np.sum((rows @ L.T) ** 2) / np.sum(rows**2))
    expected = np.average(costs, weights=np.tile(weights[:3], 2)) + drift**2
    loss = InfoNCE().bind(Pairs(rows, pairs, similar, weights=weights))
    assert loss.value(L) == pytest.approx(expected)


# --8<-- [end:value]


# --8<-- [start:gradient]
def test_the_gradient_matches_finite_differences_in_both_precisions():
    loss = InfoNCE().bind(Pairs(X, MATCHES[:200], np.ones(200, bool)))
    G = numeric_gradient(loss, M)
    assert loss.value_and_gradient(M)[1] == pytest.approx(G, rel=1e-4, abs=1e-4)
    rough = loss.approximate(L, 1e-2).factor_gradient(L)[1]
    assert np.linalg.norm(rough - 2 * L @ G) < 0.01 * np.linalg.norm(rough)


# --8<-- [end:gradient]


# --8<-- [start:recall]
def test_a_fit_to_some_matches_finds_the_others():
    def recall(Z):
        return np.mean(cdist(Z[150:300], Z[450:], "cosine").argmin(axis=1) == np.arange(150))

    seen = Pairs(X[MATCHES[:150].ravel()], np.arange(300).reshape(-1, 2), np.ones(150, bool))
    factor = fitted_factor("infonce", seen, {"name": "frobenius", "toward": "identity"}, 1e-3)
    assert recall(X) < 0.5
    assert recall(X @ factor.T) > 0.85


# --8<-- [end:recall]
