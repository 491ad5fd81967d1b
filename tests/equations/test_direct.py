from dataclasses import replace

import numpy as np
import pytest

from support.problems import best_metric, solve, toy_problem

IDENTITY = {"name": "frobenius", "toward": "identity"}


# --8<-- [start:prox]
@pytest.mark.parametrize("regularizers", [[], ["frobenius"], [IDENTITY], ["trace"]], ids=str)
def test_one_prox_gives_the_answer_of_cvxpy(regularizers):
    problem = toy_problem("kissme", regularizers)
    assert best_metric(problem, "direct") == pytest.approx(best_metric(problem, "cvxpy"), abs=1e-3)
    # --8<-- [end:prox]


# --8<-- [start:rank]
def test_the_largest_eigenvalues_are_the_best_of_their_rank():
    start = np.random.default_rng(0).normal(size=(2, 4))
    problem = replace(toy_problem("kissme", [IDENTITY]), start=start, max_rank=2)
    iterated = solve(problem, "lbfgs", tol=1e-12).factor
    assert best_metric(problem, "direct") == pytest.approx(iterated.T @ iterated, abs=1e-4)
    # --8<-- [end:rank]
