import numpy as np
import pytest
from scipy.linalg import inv, sqrtm

from metricframe.kernel import Labels
from metricframe_plugins.losses import lda
from metricframe_plugins.losses.lda import LDA, compute_between_scatter, compute_class_moments
from support.pairs import minimiser, people

X, y = people(3, rows_each=12, signal=2, junk=2)


# --8<-- [start:rivals]
def test_the_between_scatter_is_the_sum_over_pairs_of_classes(monkeypatch):
    monkeypatch.setattr(lda, "BLOCK_ENTRIES", 10)  # Several bands.
    means, p = np.random.default_rng(0).normal(size=(7, 3)), np.arange(1, 8) / 28
    v = means[:, None] - means
    a = p / (1 + np.square(v).sum(axis=2)) ** 3 * (1 - np.eye(7))
    a /= a.sum(axis=1, keepdims=True)
    assert compute_between_scatter(means, p) == pytest.approx(
        np.einsum("c,ce,cei,cej->ij", p, a, v, v) / 2
    )
    # --8<-- [end:rivals]


# --8<-- [start:minimiser]
def test_the_minimiser_is_the_formula():
    S, means, p = compute_class_moments(Labels(X, y))
    identity = np.eye(len(S))
    P = inv(sqrtm(S + 0.3 * np.trace(S) / len(S) * identity))
    B, W = compute_between_scatter(means @ P, p), P @ S @ P
    G = B @ inv(B + identity)
    f = 0.2 * np.trace(G @ (B + W)) / np.trace(W)
    loss = LDA(ridge=0.3, rest=0.2).bind(Labels(X, y))
    assert minimiser(loss) == pytest.approx(P @ (G + f * identity) @ P, rel=1e-4)
    # --8<-- [end:minimiser]
