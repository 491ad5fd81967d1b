from itertools import combinations

import cvxpy
import numpy as np
import pytest

from metricframe.geometry.cone import factorise
from metricframe_plugins.regularizers.fantope import Fantope
from support.problems import V, random_metric, value, with_spectrum

M = with_spectrum(0.1, 0.2, 1.0, 3.0)


# --8<-- [start:minimum]
def test_the_penalty_is_a_minimum_over_the_fantope():
    W = cvxpy.Variable((4, 4), PSD=True)
    fantope = [np.eye(4) - W >> 0, cvxpy.trace(W) == 4 - 1]
    least = cvxpy.Problem(cvxpy.Minimize(cvxpy.trace(W @ M)), fantope).solve(cvxpy.CLARABEL)
    assert value(Fantope(rank=1), M) == pytest.approx(least, abs=1e-6)
    # --8<-- [end:minimum]


# --8<-- [start:bound]
def test_the_bound_touches_and_stays_above():
    penalty = Fantope(rank=2)
    bound = penalty.majorise(factorise(M))
    assert value(bound, M) == pytest.approx(0.1 + 0.2)
    for other in (random_metric(4, seed) for seed in range(20)):
        assert value(bound, other) >= value(penalty, other)
    # --8<-- [end:bound]


# --8<-- [start:prox]
def test_the_prox_is_the_best_choice_of_eigenvalues_to_lower():
    penalty, values = Fantope(rank=2), np.linalg.eigvalsh(V)
    lowered = (np.isin(range(4), chosen) for chosen in combinations(range(4), 2))
    choices = [with_spectrum(*(values - 0.3 * mask).clip(0)) for mask in lowered]
    best = min(choices, key=lambda X: np.sum((X - V) ** 2) / 2 + 0.3 * value(penalty, X))
    assert penalty.prox(V, 0.3) == pytest.approx(best)
    # --8<-- [end:prox]
