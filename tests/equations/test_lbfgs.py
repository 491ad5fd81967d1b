from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from metricframe.kernel import Problem, Stopping, installed
from metricframe_plugins.solvers._curvature import Curvature
from support.labelled import base, bound

X, y = base(30)
loss = bound(X, y, push="huber")
problem = Problem(loss, (), loss.start(), loss.scatter())


# --8<-- [start:chain]
def test_the_gradient_in_the_factor_is_twice_the_factor_times_that_in_the_metric():
    L = loss.start()
    numeric = approx_fprime(L.ravel(), lambda flat: loss.value(flat.reshape(L.shape)), 1e-7)
    assert (2 * L @ loss.on_factor(L)[1]).ravel() == pytest.approx(numeric, abs=1e-4)


# --8<-- [end:chain]


# --8<-- [start:regrow]
def test_a_start_that_has_lost_the_useful_directions_regains_them():
    solver, tight = installed().create("solver", "lbfgs"), Stopping(1e-8)
    blind = replace(problem, start=np.diag([0, 0, 0, 0, 0, 0.3]))
    best = problem.objective(solver.solve(problem, tight).factor)
    assert problem.objective(solver.solve(blind, tight).factor) == pytest.approx(best, rel=1e-5)


# --8<-- [end:regrow]


# --8<-- [start:balance]
def test_a_narrow_axis_of_the_embedding_gets_a_longer_step():
    L, curvature = np.geomspace(1, 0.01, 6)[:, None] * loss.start(), Curvature(12, np.float64)
    curvature.balance_rows(problem, L)
    A = L @ problem.scatter @ L.T
    expected = np.linalg.inv(A + 0.2 * np.vdot(A, A) / np.trace(A) * np.eye(6))
    assert curvature.balance / np.trace(A) == pytest.approx(expected, rel=0.01, abs=0.01)
    assert curvature.balance[-1, -1] > 4 * curvature.balance[0, 0]


# --8<-- [end:balance]


# --8<-- [start:columns]
def test_a_column_whose_gradient_changed_more_gets_a_shorter_step():
    L, curvature = np.eye(6), Curvature(6, np.float64)
    curvature.whiten_columns(problem, L)
    curvature.balance = np.eye(6)
    changes = np.outer(L[0], [1, 1, 1, 1, 1, 10])
    curvature.store_pair(changes, changes)
    step = curvature.compute_step(L, -np.outer(L[1], np.ones(6)), problem.scatter)[1]
    squares = changes[0] ** 2
    expected = (squares + 0.1 * squares.mean()) ** -0.5
    assert step / step[0] == pytest.approx(expected / expected[0])


# --8<-- [end:columns]
