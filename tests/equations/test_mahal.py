import numpy as np
import pytest
from numpy.linalg import inv
from scipy.stats import multivariate_normal

from metricframe_plugins.losses.pairs.mahal import MAHAL
from support.pairs import A_S, PAIRS, L, M, minimiser
from support.problems import best_metric, toy_problem


# --8<-- [start:likelihood]
def test_the_loss_is_a_gaussian_likelihood():
    first, second = PAIRS.pairs[PAIRS.similar].T
    likelihood = multivariate_normal.logpdf(PAIRS.X[first] - PAIRS.X[second], cov=inv(M)).mean()
    assert MAHAL().bind(PAIRS).value(L) == pytest.approx(-2 * likelihood - 4 * np.log(2 * np.pi))
    # --8<-- [end:likelihood]


# --8<-- [start:minimiser]
def test_the_minimiser_is_the_inverse_scatter():
    assert minimiser(MAHAL().bind(PAIRS)) == pytest.approx(inv(A_S), abs=1e-5)
    # --8<-- [end:minimiser]


# --8<-- [start:trace]
def test_the_trace_regularizer_adds_a_ridge():
    expected = inv(A_S + 0.7 * np.eye(4))
    assert minimiser(MAHAL().bind(PAIRS), "trace", alpha=0.7) == pytest.approx(expected, abs=1e-5)
    # --8<-- [end:trace]


# --8<-- [start:frobenius]
@pytest.mark.parametrize("alpha", [0.1, 30])
@pytest.mark.parametrize("toward", ["zero", "identity"])
def test_the_root_of_the_quadratic_gives_the_answer_of_cvxpy(toward, alpha):
    problem = toy_problem("mahal", ["trace", {"name": "frobenius", "toward": toward}], alpha)
    assert best_metric(problem, "direct") == pytest.approx(best_metric(problem, "cvxpy"), abs=1e-4)
    # --8<-- [end:frobenius]
