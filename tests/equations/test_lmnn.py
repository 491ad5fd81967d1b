import numpy as np
import pytest

from support.labelled import base, bound, lmnn_loss, random_metric, target_pairs, violations
from support.pairs import numeric_gradient

X, y = base(24)
M = random_metric(6, scale=0.15)


# --8<-- [start:loops]
def test_value_and_gradient_match_a_triple_loop():
    def C(a, b):
        return np.outer(X[a] - X[b], X[a] - X[b])

    pairs, value, gradient = target_pairs(X, y), 0, 0
    for i, j in pairs:
        value, gradient = value + np.vdot(M, C(i, j)) / 2, gradient + C(i, j) / 2
        for other in np.flatnonzero(y != y[i]):
            z = 1 + np.vdot(M, C(i, j) - C(i, other))
            if z > 0:
                value, gradient = value + z / 2, gradient + (C(i, j) - C(i, other)) / 2
    found = bound(X, y).value_and_gradient(M)
    assert found[0] == pytest.approx(value / len(pairs))
    assert found[1] == pytest.approx(gradient / len(pairs))


# --8<-- [end:loops]


# --8<-- [start:line]
@pytest.mark.parametrize(("labels", "summed"), [([1, 1, 0, 0], 3), ([1, 0, 0, 1], 26)])
def test_the_whole_loss_is_divided_by_the_number_of_target_pairs(labels, summed):
    loss = bound(np.arange(4.0)[:, None], np.array(labels), n_neighbors=1)
    assert loss.value(np.eye(1)) == pytest.approx(summed / 4)


# --8<-- [end:line]


# --8<-- [start:zero]
def test_class_sums_give_the_gradient_at_zero():
    loss = bound(X, y)
    assert loss.gradient_at_zero() == pytest.approx(loss.value_and_gradient(0 * M)[1])


# --8<-- [end:zero]


# --8<-- [start:pushes]
PUSHES = {
    "huber": lambda z: np.where(z < 1, z.clip(0) ** 2 / 2, z - 1 / 2),
    "tukey": lambda z: 16 / 6 * (1 - (1 - (z.clip(0) / 4) ** 2).clip(0) ** 3),
}


@pytest.mark.parametrize("push", PUSHES)
def test_smooth_pushes_charge_only_violated_triplets(push):
    loss = bound(X, y, push=push)
    value, gradient = loss.value_and_gradient(M)
    assert value == pytest.approx(lmnn_loss(X, y, M, PUSHES[push]))
    assert gradient == pytest.approx(numeric_gradient(loss, M), abs=1e-5)


# --8<-- [end:pushes]


# --8<-- [start:trimmed]
def test_trimming_omits_a_fixed_number_of_the_largest_hinges():
    loss = bound(X, y, push="trimmed", trim=0.2)
    m = int(0.2 * np.sum(violations(X, y, loss.start().T @ loss.start())[0] > 0))
    expected = lmnn_loss(X, y, M, lambda z: np.sort(z.clip(0))[:-m])
    assert loss.value_and_gradient(M)[0] == pytest.approx(expected)


# --8<-- [end:trimmed]


# --8<-- [start:bound]
@pytest.mark.parametrize("push", ["tukey", "trimmed"])
def test_frozen_weights_give_a_bound_that_touches(push):
    loss, anchor = bound(X, y, push=push, trim=0.2), np.linalg.cholesky(M).T
    upper = loss.majorise(anchor)
    assert upper.value(anchor) == pytest.approx(loss.value(anchor))
    for seed in range(10):
        other = random_metric(6, seed)
        assert upper.value_and_gradient(other)[0] >= loss.value_and_gradient(other)[0] - 1e-9


# --8<-- [end:bound]


# --8<-- [start:minorant]
def test_hinge_slopes_give_a_plane_under_the_loss():
    constant, G = bound(X, y).minorant(np.linalg.cholesky(M).T, tol=1e-6)
    assert constant + np.vdot(G, M) == pytest.approx(lmnn_loss(X, y, M), rel=1e-4)
    for other in (random_metric(6, seed) for seed in range(10)):
        assert constant + np.vdot(G, other) <= lmnn_loss(X, y, other)


# --8<-- [end:minorant]
