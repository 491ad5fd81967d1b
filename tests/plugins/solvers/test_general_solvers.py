from dataclasses import dataclass, replace

import numpy as np
import pytest

from metricframe import MetricLearner
from metricframe.kernel import (
    IncompatibleError,
    Regularizer,
    SettingError,
    Stopping,
    accepting,
    choose_solver,
)
from support.methods import junk_rows
from support.problems import least_objective, solve, toy_problem


@dataclass
class Kinked(Regularizer):
    smooth = False

    def value_and_gradient(self, M):
        return np.abs(M).sum(), np.sign(M)


@pytest.mark.parametrize(
    ("solver", "regularizer"),
    [("proximal", "trace"), ("subgradient", "trace"), ("em", "gmd"), ("cvxpy", "trace")],
)
def test_a_solver_that_is_cut_short_says_so(solver, regularizer):
    problem = toy_problem("lmnn", [regularizer])
    solution = choose_solver(solver, problem).solve(problem, Stopping(1e-6, max_iter=2))
    assert (solution.converged, solution.n_iter) == (False, 2)


@pytest.mark.parametrize("solver", ["proximal", "subgradient"])
@pytest.mark.parametrize("loss", ["itml", "mahal"])
def test_a_strong_trace_does_not_push_a_barrier_loss_to_infinity(loss, solver):
    problem = toy_problem(loss, ["trace"], alpha=30)
    found = problem.objective(solve(problem, solver, tol=1e-5).factor)
    assert found == pytest.approx(least_objective(problem), rel=1e-3)


@pytest.mark.parametrize("solver", ["proximal", "subgradient"])
def test_a_start_at_zero_is_left(solver):
    problem = replace(toy_problem("ldml", ["trace"]), start=np.zeros((1, 4)))
    found = problem.objective(solve(problem, solver, tol=1e-5).factor)
    assert found == pytest.approx(least_objective(problem), rel=1e-3)


def test_proximal_splits_among_several_proxes():
    problem = toy_problem("ldml", ["l1", "trace", "l21"], alpha=0.03)
    found = problem.objective(solve(problem, "proximal").factor)
    assert found == pytest.approx(least_objective(problem), rel=1e-5)


def test_a_kink_with_no_prox_is_left_to_the_general_solvers():
    solvers = accepting(toy_problem("ldml", [Kinked()]))
    assert "subgradient" in solvers
    assert not {"proximal", "cvxpy"} & set(solvers)


@pytest.mark.parametrize(
    ("rows", "junk", "words"),
    [(30, 19, "21 columns.*max_columns"), (600, 2, "terms.*max_terms"), (150, 16, "max_size")],
)
def test_cvxpy_refuses_a_large_problem(rows, junk, words):
    with pytest.raises(IncompatibleError, match=f"{words}.*Solvers that can: lbfgs"):
        MetricLearner(solver="cvxpy").fit(*junk_rows(rows, junk=junk))


def test_a_misspelt_inner_solver_is_refused():
    with pytest.raises(SettingError, match="Did you mean 'lbfgs'"):
        MetricLearner(regularizer="gmd", solver={"name": "em", "inner": "lbgfs"}).check_settings()
