import cvxpy
import pytest

from metricframe.kernel import Weighted
from metricframe_plugins.regularizers.l21 import L21
from metricframe_plugins.solvers._splitting import ProxSum
from support.problems import V, cvxpy_prox, least_objective, solve, toy_problem


# --8<-- [start:steps]
def test_the_steps_descend_to_the_optimum():
    problem = toy_problem("itml", ["trace"], alpha=0.05)
    solution = solve(problem, "proximal")
    assert problem.objective(solution.factor) == pytest.approx(min(solution.history))
    assert min(solution.history) == pytest.approx(least_objective(problem), rel=1e-6)
    # --8<-- [end:steps]


# --8<-- [start:dykstra]
def test_alternating_with_corrections_gives_the_prox_on_the_cone():
    expected = cvxpy_prox(lambda M: cvxpy.sum(cvxpy.norm(M, 2, axis=1)), V, 0.7, PSD=True)
    prox_sum = ProxSum([Weighted(1.0, L21())])
    for _ in range(10):  # Each call carries on from the corrections of the last.
        found = prox_sum.prox(V, 0.7, near=expected)
    assert found == pytest.approx(expected, abs=1e-4)
    # --8<-- [end:dykstra]
