import cvxpy
import numpy as np
import pytest

from metricframe.kernel import Reference
from metricframe_plugins.regularizers.l1 import L1
from support.problems import V, best_metric, cvxpy_prox, least_objective, solve, toy_problem


# --8<-- [start:prox]
def test_the_prox_is_a_soft_threshold():
    expected = cvxpy_prox(lambda M: cvxpy.sum(cvxpy.abs(M)), V, 0.3)
    assert L1().prox(V, 0.3) == pytest.approx(expected, abs=1e-5)
    # --8<-- [end:prox]


# --8<-- [start:multiplier]
def test_the_multiplier_removes_the_error_of_rounding():
    problem = toy_problem("ldml", ["l1"], alpha=0.02)
    factor, rounded, excess = problem.start, None, []
    for _ in range(10):
        rounded = L1().approximate(factor, tol=1e-3, previous=rounded)
        factor = solve(problem.with_terms([problem.loss, rounded]), tol=1e-12).factor
        excess.append(problem.objective(factor) - least_objective(problem))
    assert excess[-1] < excess[0] / 20
    # --8<-- [end:multiplier]


# --8<-- [start:top]
def test_the_metric_survives_the_top_of_the_path():
    force = -toy_problem("lmnn").loss.gradient_at_zero()
    top = L1().top_alpha(Reference(np.eye(4), np.eye(4), force))
    assert np.trace(best_metric(toy_problem("lmnn", ["l1"], top), "cvxpy")) > 1e-2
    assert np.trace(best_metric(toy_problem("lmnn", ["l1"], 4 * top), "cvxpy")) < 1e-5
    # --8<-- [end:top]
