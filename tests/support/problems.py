"""Small problems made of any components, and cvxpy's answers to them."""

from dataclasses import dataclass

import cvxpy
import numpy as np
from scipy.stats import ortho_group

from metricframe.kernel import (
    Problem,
    Reference,
    Solution,
    Solver,
    Stopping,
    Weighted,
    choose_solver,
    installed,
    toy_data,
)
from metricframe.tasks.convert import convert

ROTATION = ortho_group.rvs(4, random_state=0)


def with_spectrum(*values):
    """A symmetric 4 × 4 matrix with these eigenvalues."""
    return (ROTATION * values) @ ROTATION.T


def random_metric(size, seed=0):
    factor = np.random.default_rng(seed).normal(size=(size, size))
    return factor.T @ factor / size


V = with_spectrum(-0.7, 0.1, 0.6, 2.0)


def value(term, M):
    return term.value_and_gradient(M)[0]


def cvxpy_prox(penalty, V, step, **shape):
    """The minimiser of `½‖M − V‖² + step × penalty(M)`, over matrices of the given kind."""
    M = cvxpy.Variable(V.shape, **shape)
    program = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(M - V) / 2 + step * penalty(M)))
    program.solve(cvxpy.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return M.value


def toy_problem(loss="lmnn", regularizers=(), alpha=0.1, data=None):
    """A loss and regularizers, on `data` or else on two overlapping classes in four columns."""
    loss = installed().create("loss", loss)
    term = loss.bind(convert(data or toy_data("labels"), loss.supervision))
    start = term.start()
    reference = Reference(start.T @ start, 0.01 * np.eye(len(start)), np.eye(len(start)))
    penalties = [installed().create("regularizer", spec).bind(reference) for spec in regularizers]
    return Problem(term, tuple(Weighted(alpha, p) for p in penalties), start, term.scatter())


def solve(problem, solver="auto", tol=1e-7, max_iter=5000):
    return choose_solver(solver, problem).solve(problem, Stopping(tol, max_iter))


def best_metric(problem, solver="auto"):
    factor = solve(problem, solver).factor
    return factor.T @ factor


def least_objective(problem):
    """The optimum, by cvxpy."""
    return problem.objective(solve(problem, "cvxpy").factor)


@dataclass
class Idler(Solver):
    """Claims to have converged without taking a step."""

    def solve(self, problem, stopping):
        return Solution(problem.start, True, 1)
