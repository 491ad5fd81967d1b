"""Solvers record what happened, and say when they did not get there."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pytest

from metricframe.kernel import Problem, Solution, Solver, Stopping, Term, accepting
from metricframe_plugins.solvers.em import EM
from support.problems import least_objective, solve, toy_problem


@dataclass
class Random(Solver):
    def solve(self, problem, stopping):
        return Solution(5 * np.random.default_rng(0).normal(size=problem.start.shape), True, 1)


class Misleading(Term):
    """`‖M − centre‖²`, whose surrogates lead away from its minimum until `tol` is `honest_from`."""

    def __init__(self, centre, honest_from=0.0):
        self.centre, self.honest_from = centre, honest_from

    def value_and_gradient(self, M):
        return 1 + np.sum((M - self.centre) ** 2), 2 * (M - self.centre)

    def approximate(self, factor, tol, previous=None):
        if tol <= self.honest_from:
            return Misleading(self.centre)
        return Misleading(2 * factor.T @ factor - self.centre)  # The mirror image: equal here.


def misleading_problem(honest_from):
    return Problem(Misleading(np.eye(2), honest_from), (), 2 * np.eye(2), np.eye(2))


@pytest.mark.parametrize("regularizer", ["gmd", "fantope"])
def test_em_shows_a_useless_inner_solver_and_keeps_its_start(regularizer):
    problem = toy_problem("lmnn", [regularizer])
    solution = EM(inner=Random()).solve(problem, Stopping())
    assert not solution.converged
    assert min(solution.history[1:]) > solution.history[0]
    assert np.array_equal(solution.factor, problem.start)


@pytest.mark.parametrize("solver", ["lbfgs", "proximal"])
def test_surrogates_that_keep_misleading_are_not_called_converged(solver):
    problem = misleading_problem(honest_from=0)
    solution = solve(problem, solver, tol=1e-3)
    assert not solution.converged
    assert solution.n_iter < 5000
    assert problem.objective(solution.factor) <= problem.objective(problem.start)


def test_surrogates_that_mislead_are_tightened_first():
    problem = misleading_problem(honest_from=5e-4)
    solution = solve(problem, "lbfgs", tol=1e-3)
    assert solution.converged
    assert problem.objective(solution.factor) == pytest.approx(1, abs=1e-3)


def test_proximal_does_not_call_a_start_that_it_cannot_leave_converged():
    problem = replace(toy_problem("mahal", ["trace"]), start=np.zeros((4, 4)))
    assert not solve(problem, "proximal", max_iter=50).converged


@pytest.mark.parametrize("regularizer", ["fantope", "capped"])
def test_nca_with_a_concave_regularizer_is_left_to_em(regularizer):
    assert not {"proximal", "subgradient"} & set(accepting(toy_problem("nca", [regularizer])))


def test_cvxpy_says_how_accurate_it_was_and_neither_warns_nor_filters(monkeypatch):
    problem = toy_problem("ldml", ["trace"])
    least, full = least_objective(problem), solve(problem, "cvxpy")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with monkeypatch.context() as patch:
            patch.setattr(warnings, "filterwarnings", None)
            # Cut short near the end, Clarabel calls its answer "almost solved".
            short = [solve(problem, "cvxpy", max_iter=n) for n in range(1, full.n_iter)]
    assert full.converged
    assert full.accuracy < 1e-6
    assert not any(solution.converged for solution in short)
    for solution in short[-3:]:
        assert problem.objective(solution.factor) / least - 1 <= 10 * solution.accuracy
