from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad

from metricframe.geometry.cone import factorise
from metricframe.kernel import Labels, toy_data
from metricframe.testing.optimality import gradient_error
from metricframe_plugins.regularizers._mixture import Mixture, from_blocks, to_blocks
from metricframe_plugins.regularizers.gmd import MixturePenalty
from support.problems import best_metric, random_metric, toy_problem, value

M, SIDES = random_metric(8), np.array([4, 4])


def scalar_penalty(weights, variances):
    """`Ω` of a 1 × 1 metric, with no ridge or prior."""
    mixture = Mixture(
        np.array(weights), np.reshape(variances, (-1, 1, 1)), np.array([1]), ridge=0, prior=0
    )
    return lambda entry: mixture.expect(np.array([[entry]]))[0]


# --8<-- [start:density]
def test_the_density_integrates_to_one_and_the_printed_one_does_not():
    penalty = scalar_penalty([1.0], [4.0])
    assert quad(lambda m: np.exp(-penalty(m)), -30, 30)[0] == pytest.approx(1)
    printed = quad(lambda m: np.exp(-(m**2) / 8) / (np.sqrt(2 * np.pi) * 4), -30, 30)[0]
    assert printed == pytest.approx(0.5)
    # --8<-- [end:density]


# --8<-- [start:covariance]
def test_unit_variance_is_estimated_as_one_and_as_printed_four():
    noise = np.random.default_rng(0).normal(size=(200, 200))
    mixture = Mixture.around(noise, np.full(50, 4), 1, ridge=1e-5, prior=0).updated(noise)
    assert mixture.covariances[0] == pytest.approx(np.eye(4), abs=0.05)
    blocks = to_blocks(noise, mixture.sides)
    assert (blocks @ blocks.mT).mean(axis=(0, 1)) == pytest.approx(4 * np.eye(4), abs=0.2)
    # --8<-- [end:covariance]


# --8<-- [start:gradient]
def test_the_gradient_needs_the_block_itself_and_symmetry():
    penalty = MixturePenalty(Mixture.around(M, SIDES, 2, ridge=0.1, prior=0).updated(M), 0)
    assert gradient_error(penalty, factorise(M)) < 1e-6
    gradient, precisions = penalty.value_and_gradient(M)[1], penalty.bound(M).precisions
    printed, lopsided = (
        from_blocks(each, SIDES) for each in (precisions, precisions @ to_blocks(M, SIDES))
    )
    assert np.linalg.norm(printed - gradient) > np.linalg.norm(gradient)
    assert np.linalg.norm(lopsided - gradient) > 0.1 * np.linalg.norm(gradient)
    # --8<-- [end:gradient]


# --8<-- [start:convexity]
def test_the_penalty_is_not_convex():
    penalty = scalar_penalty([0.5, 0.5], [0.01, 1.0])
    assert penalty(0.4) > (penalty(0.0) + penalty(0.8)) / 2 + 1
    # --8<-- [end:convexity]


# --8<-- [start:unbounded]
def test_without_a_ridge_the_penalty_has_no_minimum():
    def shrunk(scale, ridge):
        mixture = Mixture(np.ones(1), scale**2 * np.eye(4)[None], SIDES, ridge, prior=0)
        return mixture.expect(scale * M)[0]

    assert shrunk(1e-8, ridge=0) == pytest.approx(shrunk(1, ridge=0) + 8**2 * np.log(1e-8))
    floor = 8**2 / 2 * (1 + np.log(2 * np.pi * 1e-5 * 4 / 8**2))
    assert min(shrunk(scale, ridge=1e-5) for scale in np.geomspace(1e-8, 1, 50)) >= floor
    # --8<-- [end:unbounded]


# --8<-- [start:stale]
def test_stale_responsibilities_can_raise_the_objective():
    small, large = np.diag([0.1, 3.0]), np.diag([3.0, 0.1])
    mixture = Mixture(
        np.array([0.75, 0.25]), np.array([[[0.01]], [[9.0]]]), np.ones(2, int), 1e-5, prior=0
    )
    old = mixture.expect(small)[1]  # The metric has since moved to `large`.
    variances = np.einsum("uvk,uv->k", old, large**2) / old.sum(axis=(0, 1))
    stale = replace(mixture, weights=old.mean(axis=(0, 1)), covariances=variances[:, None, None])
    before = mixture.expect(large)[0]
    assert mixture.updated(large).expect(large)[0] < before < stale.expect(large)[0]
    # --8<-- [end:stale]


# --8<-- [start:order]
def test_the_penalty_depends_on_the_order_of_the_columns():
    mixture, order = Mixture.around(M, SIDES, 2, ridge=0.1, prior=0), [0, 4, 1, 5, 2, 6, 3, 7]
    assert mixture.expect(M[np.ix_(order, order)])[0] != pytest.approx(mixture.expect(M)[0])
    # --8<-- [end:order]


# --8<-- [start:negative]
def test_the_penalty_can_be_negative():
    assert scalar_penalty([0.5, 0.5], [0.01, 1.0])(0.0) == pytest.approx(-0.79, abs=0.01)
    # --8<-- [end:negative]


# --8<-- [start:norm]
@pytest.mark.parametrize("alpha", [0.01, 1, 100])
def test_the_repaired_bound_on_the_norm(alpha):
    problem = toy_problem("lmnn", ["gmd"], alpha)
    penalty, zero = problem.penalties[0].term, np.zeros((4, 4))
    fitted = best_metric(problem)
    widest = np.linalg.eigvalsh(penalty.mixture.covariances).max()
    assert value(penalty, fitted) >= value(penalty, zero) + np.sum(fitted**2) / (2 * widest)
    assert np.linalg.norm(fitted) <= np.sqrt(2 * widest * value(problem.loss, zero) / alpha)
    # --8<-- [end:norm]


# --8<-- [start:rank]
def test_the_frobenius_penalty_can_raise_the_rank():
    y = np.arange(20) % 3
    X = np.random.default_rng(1).normal(size=(20, 4)) + 2 * np.eye(4)[y]

    def rank(alpha):
        metric = best_metric(toy_problem("lmnn", ["frobenius"], alpha, Labels(X, y)), "cvxpy")
        return np.linalg.matrix_rank(metric, rtol=1e-4)

    assert rank(alpha=1e-3) < rank(alpha=10)
    # --8<-- [end:rank]


# --8<-- [start:stability]
def test_a_distance_between_fits_rewards_mere_shrinkage():
    data = toy_data("labels")
    fewer = Labels(data.X[4:], data.y[4:])

    def distance(alpha):
        whole, part = (
            best_metric(toy_problem("lmnn", ["frobenius"], alpha, d)) for d in (data, fewer)
        )
        return np.linalg.norm(whole - part)

    assert distance(alpha=1e4) < distance(alpha=1e-2) / 100
    # --8<-- [end:stability]
