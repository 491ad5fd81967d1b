import cvxpy
import numpy as np
import pytest

from metricframe.optimize.duality import optimality_gap
from metricframe_plugins.regularizers.trace import Trace
from support.problems import V, best_metric, cvxpy_prox, least_objective, solve, toy_problem


# --8<-- [start:prox]
def test_the_prox_lowers_every_eigenvalue():
    expected = cvxpy_prox(cvxpy.trace, V, 0.3, PSD=True)
    assert Trace().prox(V, 0.3) == pytest.approx(expected, abs=1e-5)
    assert np.linalg.eigvalsh(expected) == pytest.approx([0, 0, 0.3, 1.7], abs=1e-5)
    # --8<-- [end:prox]


# --8<-- [start:top]
def test_the_metric_vanishes_past_the_largest_eigenvalue_of_the_force():
    top = np.linalg.eigvalsh(-toy_problem("lmnn").loss.gradient_at_zero())[-1]
    above, below = (toy_problem("lmnn", ["trace"], alpha=s * top) for s in (1.01, 0.99))
    assert np.trace(best_metric(above, "cvxpy")) < 1e-5
    assert np.trace(best_metric(below, "cvxpy")) > 1e-2
    # --8<-- [end:top]


# --8<-- [start:gap]
def test_the_tilted_plane_certifies_a_fit():
    problem = toy_problem("lmnn", ["trace"], alpha=1)
    factor = solve(problem, tol=1e-7).factor
    objective = problem.objective(factor)
    true_gap = 1 - least_objective(problem) / objective
    assert true_gap <= optimality_gap(problem, factor, objective, 1e-7) < 0.02
    # --8<-- [end:gap]
