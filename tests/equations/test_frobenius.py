import cvxpy
import numpy as np
import pytest

from metricframe.geometry.cone import project_psd
from metricframe.optimize.duality import optimality_gap
from metricframe_plugins.regularizers.frobenius import Frobenius
from support.problems import V, best_metric, cvxpy_prox, least_objective, solve, toy_problem


# --8<-- [start:prox]
def test_the_prox_shrinks_and_projects():
    expected = cvxpy_prox(lambda M: cvxpy.sum_squares(M - np.eye(4)), V, 0.3, PSD=True)
    assert Frobenius(toward="identity").prox(V, 0.3) == pytest.approx(expected, abs=1e-5)
    # --8<-- [end:prox]


# --8<-- [start:limit]
def test_a_strong_penalty_leads_to_zero_and_not_to_the_identity():
    problem = toy_problem("lmnn", ["frobenius"], alpha=5000)
    direction = project_psd(-problem.loss.gradient_at_zero())
    assert 2 * 5000 * best_metric(problem, "cvxpy") == pytest.approx(direction, abs=1e-3)
    cosine = np.trace(direction) / (2 * np.linalg.norm(direction))
    assert cosine < 0.9
    # --8<-- [end:limit]


# --8<-- [start:gap]
@pytest.mark.parametrize("tol", [1e-2, 1e-6])
def test_the_certificate_is_above_the_true_gap_and_falls_with_it(tol):
    problem = toy_problem("lmnn", ["frobenius"], alpha=1)
    factor = solve(problem, tol=tol).factor
    objective = problem.objective(factor)
    true_gap = 1 - least_objective(problem) / objective
    assert true_gap <= optimality_gap(problem, factor, objective, tol) < np.sqrt(tol)
    # --8<-- [end:gap]
