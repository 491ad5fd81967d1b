"""The leave-one-out Gaussian vote, written plainly, and fits of the losses on it."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from metricframe.fitting.components import Components
from metricframe.fitting.problem import ProblemBuilder
from metricframe.kernel import Stopping, choose_solver, installed, probe


def vote_shares(Z, weights):
    logits = np.log(weights) - cdist(Z, Z, "sqeuclidean")
    np.fill_diagonal(logits, -np.inf)
    return softmax(logits, axis=1)


def fitted_factor(loss, data, regularizer="frobenius", strength=0.01):
    """One solve, at this share of the top of the path."""
    loss, regularizer = map(
        installed().create, ["loss", "regularizer"], [loss, regularizer], strict=False
    )
    solver = choose_solver("auto", probe(loss, [regularizer]))
    problems = ProblemBuilder(data, Components(loss, ((1, regularizer),), solver))
    solution = problems.solve(strength * problems.alpha_max, Stopping(3e-3))[1]
    assert solution.converged
    return solution.factor
