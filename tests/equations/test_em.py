import numpy as np
import pytest

from metricframe.testing.optimality import examine
from support.problems import solve, toy_problem

TUKEY = {"name": "lmnn", "push": "tukey"}


# --8<-- [start:descent]
@pytest.mark.parametrize("inner", ["lbfgs", "proximal", "subgradient", "cvxpy"])
def test_no_round_raises_the_objective_by_more_than_tol(inner):
    problem = toy_problem(TUKEY, ["gmd"], alpha=0.02)
    solution = solve(problem, {"name": "em", "inner": inner}, tol=1e-3)
    assert np.diff(solution.history).max() <= 1e-3 * abs(solution.history[-1])
    assert problem.objective(solution.factor) <= min(solution.history) < solution.history[0]
    # --8<-- [end:descent]


# --8<-- [start:stationary]
def test_the_answer_minimises_its_own_bound():
    problem = toy_problem(TUKEY, [{"name": "fantope", "rank": 1}], alpha=0.5)
    found = examine(problem, solve(problem, "em").factor)
    assert found.kind == "B"
    assert found.objective == pytest.approx(found.reference, rel=1e-5)
    # --8<-- [end:stationary]
