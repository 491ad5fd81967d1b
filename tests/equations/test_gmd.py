from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import matrix_normal

from metricframe.geometry.cone import factorise
from metricframe.kernel import Reference
from metricframe_plugins.regularizers._mixture import Mixture
from metricframe_plugins.regularizers.gmd import GMD
from support.problems import cvxpy_prox, random_metric, value

M = random_metric(7)
BLOCKS = [slice(0, 3), slice(3, 6), slice(6, 7)]
SIDES = np.array([3, 3, 1])


def fitted(**options):
    """GMD on `M`, whose last row and column of blocks are short, and its bound there."""
    penalty = GMD(block_size=3, n_components=2, **options).bind(Reference(M, M, M))
    return penalty, penalty.majorise(factorise(M))


# --8<-- [start:value]
def test_the_value_is_a_mixture_of_matrix_normal_densities():
    penalty, _ = fitted(ridge=0.1, prior=2)
    weights, covariances = penalty.mixture.weights, penalty.mixture.covariances
    expected = sum(
        0.1 / 2 * np.trace(np.linalg.inv(S)) + 2 / 2 * np.log(np.linalg.det(S)) for S in covariances
    )
    for rows, columns in product(BLOCKS, BLOCKS):
        block, height = M[rows, columns], rows.stop - rows.start
        densities = [matrix_normal(0 * block, S[:height, :height]).pdf(block) for S in covariances]
        expected -= np.log(weights @ densities)
    assert value(penalty, M) == pytest.approx(expected)
    # --8<-- [end:value]


# --8<-- [start:descent]
@pytest.mark.parametrize("prior", [0, 9])
def test_a_round_of_em_never_raises_the_value(prior):
    mixture, values = Mixture.around(M, SIDES, 3, ridge=1e-3, prior=prior), []
    for _ in range(30):
        values.append(mixture.expect(M)[0])
        mixture = mixture.updated(M)
    assert np.diff(values).max() < 1e-9
    assert values[-1] < values[0] - 1
    # --8<-- [end:descent]


# --8<-- [start:ragged]
def test_with_short_blocks_em_ends_at_the_best_covariance():
    mixture = Mixture.around(M, SIDES[[0, 2, 1]], 1, ridge=0.1, prior=2)

    def penalty(entries):
        root = entries.reshape(1, 3, 3)
        return replace(mixture, covariances=root @ root.mT).expect(M)[0]

    best = minimize(penalty, np.eye(3).ravel()).x.reshape(3, 3)
    for _ in range(60):
        mixture = mixture.updated(M)
    assert mixture.covariances[0] == pytest.approx(best @ best.T, abs=1e-5)
    # --8<-- [end:ragged]


# --8<-- [start:bound]
def test_the_bound_touches_and_stays_above():
    penalty, bound = fitted()
    assert value(bound, M) == pytest.approx(penalty.mixture.expect(M)[0])
    for other in (random_metric(7, seed) for seed in range(1, 20)):
        assert value(bound, other) >= value(penalty, other)
    # --8<-- [end:bound]


# --8<-- [start:prox]
def test_the_prox_of_the_bound_is_exact():
    _, bound = fitted()
    V = M - np.eye(7)
    expected = cvxpy_prox(lambda X: bound.cvxpy_form(X)[0], V, 0.3, symmetric=True)
    assert bound.prox(V, 0.3) == pytest.approx(expected, abs=1e-7)
    # --8<-- [end:prox]


# --8<-- [start:columns]
def test_blocks_follow_the_users_columns():
    reference = Reference(M, M, M, sources=np.array([0, 1, 1, 1, 1, 2, 2]))
    penalty = GMD(block_size=3, n_components=2, ridge=1e-9, prior=0).bind(reference)
    assert penalty.mixture.sides.tolist() == [1, 3, 1, 2]
    mixture, blocks = penalty.mixture, [slice(0, 1), slice(1, 4), slice(4, 5), slice(5, 7)]
    expected = 0
    for block in (M[rows, columns] for rows, columns in product(blocks, blocks)):
        parts = mixture.covariances[:, : len(block), : len(block)]
        expected -= np.log(
            mixture.weights @ [matrix_normal(0 * block, S).pdf(block) for S in parts]
        )
    assert value(penalty, M) == pytest.approx(expected)
    bound, V = penalty.bound(M), M - np.eye(7)
    exact = cvxpy_prox(lambda X: bound.cvxpy_form(X)[0], V, 0.3, symmetric=True)
    assert bound.prox(V, 0.3) == pytest.approx(exact, abs=1e-6)
    # --8<-- [end:columns]


# --8<-- [start:locking]
def test_the_prior_keeps_zero_blocks_from_locking():
    def stiffness(settings):
        identity = np.eye(16)
        bound = settings.bind(Reference(identity, identity, identity)).majorise(identity)
        return np.linalg.eigvalsh(bound.precisions).max()

    assert stiffness(GMD(block_size=4, prior=0, ridge=1e-5)) > 1e6
    assert stiffness(GMD(block_size=4)) < 1e3
    # --8<-- [end:locking]
