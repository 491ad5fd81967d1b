import numpy as np
import pytest

from metricframe_plugins.losses.tuples.ranking import Ranking
from support.pairs import TUPLES, L, M, distances, outer_products

NEAR = outer_products(TUPLES.X, TUPLES.tuples[:, :2])
FAR = outer_products(TUPLES.X, TUPLES.tuples[:, 2:])


# --8<-- [start:value]
def test_the_value_and_gradient_match_a_sum_over_tuples():
    violations = 1 + distances(M, NEAR) - distances(M, FAR)
    value, gradient = Ranking().bind(TUPLES).value_and_gradient(M)
    assert value == pytest.approx(violations.clip(0).mean())
    assert gradient == pytest.approx((NEAR - FAR)[violations > 0].sum(axis=0) / len(NEAR))
    # --8<-- [end:value]


# --8<-- [start:minorant]
def test_the_plane_lies_under_the_loss_and_touches_it():
    loss = Ranking().bind(TUPLES)
    constant, slope = loss.minorant(L, tol=1e-6)
    assert constant + np.vdot(slope, M) == pytest.approx(loss.value(L), rel=1e-4)
    for other in np.random.default_rng(0).normal(size=(20, 4, 4)):
        assert constant + np.vdot(slope, other.T @ other) <= loss.value(other)
    # --8<-- [end:minorant]
