import numpy as np
import pytest

from metricframe_plugins.losses.tuples.lsml import LSML
from support.pairs import TUPLES, L, M, distances, numeric_gradient, outer_products
from support.problems import best_metric, toy_problem

NEAR, FAR = (outer_products(TUPLES.X, side) for side in np.hsplit(TUPLES.tuples, 2))


# --8<-- [start:value]
def test_the_loss_is_the_papers_sum_over_the_number_of_tuples():
    residuals = (np.sqrt(distances(M, NEAR)) - np.sqrt(distances(M, FAR))).clip(0)
    divergence = np.trace(M) - np.linalg.slogdet(M)[1] - 4
    assert LSML().bind(TUPLES).value(L) == pytest.approx((residuals @ residuals + divergence) / 24)
    # --8<-- [end:value]


# --8<-- [start:gradient]
def test_the_gradient_matches_finite_differences():
    loss = LSML(prior="covariance").bind(TUPLES)
    assert loss.value_and_gradient(M)[1] == pytest.approx(numeric_gradient(loss, M), abs=1e-6)
    # --8<-- [end:gradient]


# --8<-- [start:convex]
def test_the_cone_program_has_the_same_answer():
    problem = toy_problem("lsml", data=TUPLES)
    assert best_metric(problem) == pytest.approx(best_metric(problem, "cvxpy"), abs=1e-3)
    # --8<-- [end:convex]
