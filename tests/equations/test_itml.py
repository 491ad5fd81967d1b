from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import pdist

from metricframe_plugins.losses.pairs.itml import ITML
from support.pairs import PAIRS, C, M, distances, minimiser, numeric_gradient

BOUNDS = np.where(PAIRS.similar, 2.0, 9.0)


# --8<-- [start:value]
def test_the_loss_is_the_problem_at_its_best_slack():
    def cost_of_slack(distance, bound, similar):
        allowed = (distance, 1e3) if similar else (1e-9, distance)
        return minimize_scalar(
            lambda slack: slack / bound - np.log(slack / bound) - 1,
            bounds=allowed,
            options={"xatol": 1e-10},
        ).fun

    slack = sum(map(cost_of_slack, distances(M), BOUNDS, PAIRS.similar, strict=False))
    expected = (np.trace(M) - np.linalg.slogdet(M)[1] - 4 + 0.5 * slack) / len(BOUNDS)
    loss = ITML(gamma=0.5, similar_bound=2, dissimilar_bound=9).bind(PAIRS)
    assert loss.value_and_gradient(M)[0] == pytest.approx(expected)
    # --8<-- [end:value]


# --8<-- [start:gradient]
def test_the_gradient_matches_finite_differences():
    loss = ITML(prior="covariance").bind(PAIRS)
    assert loss.value_and_gradient(M)[1] == pytest.approx(numeric_gradient(loss, M), abs=1e-6)
    # --8<-- [end:gradient]


# --8<-- [start:projections]
def test_bregman_projections_reach_the_same_matrix():
    gamma, signs = 2.0, np.where(PAIRS.similar, 1, -1)
    A, slack, duals = np.eye(4), BOUNDS.copy(), np.zeros(len(C))
    for c in np.tile(np.arange(len(C)), 300):
        distance = np.vdot(A, C[c])
        step = min(duals[c], signs[c] * gamma / (gamma + 1) * (1 / distance - 1 / slack[c]))
        duals[c] -= step
        slack[c] = 1 / (1 / slack[c] + signs[c] * step / gamma)
        A = np.linalg.inv(np.linalg.inv(A) - signs[c] * step * C[c])
    loss = ITML(gamma=gamma, similar_bound=2, dissimilar_bound=9).bind(PAIRS)
    assert minimiser(loss) == pytest.approx(A, abs=1e-5)
    # --8<-- [end:projections]


# --8<-- [start:bounds]
def test_the_default_bounds_are_percentiles_of_squared_distances():
    expected = np.percentile(pdist(PAIRS.X, "sqeuclidean"), [5, 95])
    assert ITML().bind(PAIRS).bounds == pytest.approx(expected)
    # --8<-- [end:bounds]


# --8<-- [start:prior]
def test_a_matrix_prior_gives_the_same_distances_however_the_columns_are_mapped():
    A = np.random.default_rng(0).normal(size=(4, 4))
    mapped = replace(PAIRS, X=PAIRS.X @ A.T, column_map=A)
    plain, other = (minimiser(ITML(prior=M).bind(data)) for data in (PAIRS, mapped))
    assert A.T @ other @ A == pytest.approx(plain, abs=1e-4)
    assert minimiser(ITML(prior=M, gamma=1e-9).bind(PAIRS)) == pytest.approx(M, abs=1e-4)
    # --8<-- [end:prior]
