import numpy as np
import pytest

from metricframe.geometry.cone import project_psd
from metricframe.kernel import Stopping
from metricframe_plugins.solvers.subgradient import Subgradient
from support.problems import least_objective, solve, toy_problem


# --8<-- [start:step]
def test_one_step_is_a_gradient_step_then_the_prox_then_the_cone():
    problem = toy_problem("lmnn", ["l1"], alpha=0.01)
    M = problem.start.T @ problem.start
    gradient = problem.loss.value_and_gradient(M)[1]
    length = 0.1 * np.linalg.norm(M) / np.linalg.norm(gradient)
    moved = M - length * gradient
    expected = project_psd(np.sign(moved) * (np.abs(moved) - 0.01 * length).clip(0))
    factor = Subgradient(step=0.1).solve(problem, Stopping(max_iter=1)).factor
    assert factor.T @ factor == pytest.approx(expected)
    # --8<-- [end:step]


# --8<-- [start:best]
def test_the_best_iterate_is_returned_and_is_near_the_optimum():
    problem = toy_problem("lmnn", ["l21"], alpha=0.5)
    solution = solve(problem, "subgradient", tol=1e-3)
    assert np.diff(solution.history).max() > 0
    assert problem.objective(solution.factor) == pytest.approx(min(solution.history))
    assert min(solution.history) == pytest.approx(least_objective(problem), rel=1e-3)
    # --8<-- [end:best]
