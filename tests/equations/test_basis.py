import numpy as np
import pytest

from metricframe.kernel import IncompatibleError
from support.problems import best_metric, solve, toy_problem

DIAGONAL = {"name": "mmc", "diagonal": True}


# --8<-- [start:optimal]
def test_no_weight_can_move_downhill():
    problem = toy_problem(DIAGONAL, ["trace"])
    M = best_metric(problem, "basis")
    weights, slopes = M.diagonal(), problem.evaluate(np.sqrt(M))[1].diagonal()
    assert np.count_nonzero(M) == np.count_nonzero(weights) < 4
    assert np.minimum(weights, slopes) == pytest.approx(0, abs=1e-4)
    # --8<-- [end:optimal]


# --8<-- [start:refusal]
def test_a_solver_that_would_leave_the_basis_refuses():
    with pytest.raises(IncompatibleError, match=r"own directions.*can: basis, cvxpy"):
        solve(toy_problem(DIAGONAL), "lbfgs")
    # --8<-- [end:refusal]
