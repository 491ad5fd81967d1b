import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from metricframe import MetricLearner
from metricframe.kernel import Labels
from metricframe_plugins.losses.lfda import LFDA, compute_local_scatters
from support.pairs import minimiser, people

X, y = people(3, rows_each=12, signal=2, junk=2)
WITHIN, BETWEEN = compute_local_scatters(Labels(X, y), 7)


# --8<-- [start:scatters]
def test_the_scatters_are_the_sums_over_all_pairs():
    w, same = np.linspace(0.2, 1.8, len(X)), y[:, None] == y
    n, n_class, distances = w.sum(), (same @ w)[:, None], cdist(X, X)
    reach = np.sort(np.where(same, distances, np.inf), axis=1)[:, 7]
    A = np.exp(-(distances**2) / np.outer(reach, reach))
    sides = np.where(same, A / n_class, 0), np.where(same, A * (1 / n - 1 / n_class), 1 / n)
    v = X[:, None] - X
    for found, W in zip(compute_local_scatters(Labels(X, y, weights=w), 7), sides, strict=True):
        assert found == pytest.approx(np.einsum("i,j,ij,ija,ijb->ab", w, w, W, v, v) / (2 * n))
    # --8<-- [end:scatters]


# --8<-- [start:minimiser]
def test_the_minimiser_is_lfdas_metric():
    loss, inverse = LFDA().bind(Labels(X, y)), np.linalg.inv(WITHIN)
    assert minimiser(loss) == pytest.approx(inverse @ BETWEEN @ inverse, rel=1e-4)
    # --8<-- [end:minimiser]


# --8<-- [start:rank]
@pytest.mark.parametrize("embedding", ["weighted", "plain", "orthonormalized"])
def test_a_given_rank_keeps_the_leading_discriminants(embedding):
    ratios, phi = eigh(BETWEEN, WITHIN, subset_by_index=[2, 3])
    T = {"weighted": phi * ratios**0.5, "plain": phi, "orthonormalized": np.linalg.qr(phi)[0]}
    loss = {"name": "lfda", "embedding": embedding}
    model = MetricLearner(loss, None, n_components=2, scale="none", robust=False).fit(X, y)
    assert model.get_mahalanobis_matrix() == pytest.approx(T[embedding] @ T[embedding].T)
    # --8<-- [end:rank]
