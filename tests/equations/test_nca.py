import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_iris
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from support.labelled import base, bound, one_solve, random_metric
from support.pairs import numeric_gradient

X, y = base(30)
M = random_metric(6)


# --8<-- [start:value]
def nca_loss(Z, y):
    logits = -cdist(Z, Z, "sqeuclidean") - np.diag(np.full(len(y), np.inf))
    return 1 - np.sum(softmax(logits, axis=1) * (y[:, None] == y)) / len(y)


def test_the_value_is_the_share_of_the_soft_vote_that_is_wrong():
    expected = nca_loss(X @ np.linalg.cholesky(M), y)
    assert bound(X, y, "nca").value_and_gradient(M)[0] == pytest.approx(expected)


# --8<-- [end:value]


# --8<-- [start:gradient]
def test_the_gradient_matches_finite_differences_and_its_closed_form_at_zero():
    loss = bound(X, y, "nca")
    assert loss.value_and_gradient(M)[1] == pytest.approx(numeric_gradient(loss, M), abs=1e-6)
    assert loss.gradient_at_zero() == pytest.approx(loss.value_and_gradient(0 * M)[1])


# --8<-- [end:gradient]


# --8<-- [start:peer]
def test_the_working_set_reaches_the_objective_of_scikit_learn():
    X, y = base(400)
    ours, theirs = one_solve(loss="nca").fit(X, y), NeighborhoodComponentsAnalysis().fit(X, y)
    assert ours.objective_ == pytest.approx(nca_loss(ours.transform(X), y), abs=1e-5)
    assert ours.objective_ <= nca_loss(theirs.transform(X), y) + 0.005


# --8<-- [end:peer]


# --8<-- [start:start]
@pytest.mark.parametrize(("n_components", "ceiling"), [(None, 0.15), (2, 0.2)])
def test_the_classes_of_iris_are_drawn_together(n_components, ceiling):
    X, y = load_iris(return_X_y=True)
    Z = one_solve(loss="nca", n_components=n_components, tol=1e-3).fit_transform(X, y)
    within = [cdist(Z[y == c], Z[y == c]).mean() for c in range(3)]
    between = [cdist(Z[y == c], Z[y != c]).mean() for c in range(3)]
    assert np.mean(np.divide(within, between)) < ceiling


# --8<-- [end:start]
