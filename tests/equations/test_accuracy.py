import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from metricframe.evaluation import flip_labels, knn_accuracy


# --8<-- [start:vote]
@pytest.mark.parametrize("k", [1, 3, 4])
def test_the_vote_is_scikit_learns(k):
    y = np.arange(200) % 3
    Z = np.random.default_rng(0).normal(size=(200, 2)) + y[:, None]
    expected = KNeighborsClassifier(k).fit(Z[:120], y[:120]).score(Z[120:], y[120:])
    assert knn_accuracy(Z[:120], y[:120], Z[120:], y[120:], k) == expected
    # --8<-- [end:vote]


# --8<-- [start:ties]
def test_ties_go_to_the_earlier_row_and_then_the_lowest_label():
    gallery, labels = [[-1], [1], [7]], ["b", "a", "c"]
    assert knn_accuracy(gallery, labels, [[0]], ["b"], n_neighbors=1) == 1
    assert knn_accuracy(gallery, labels, [[0]], ["a"], n_neighbors=2) == 1
    # --8<-- [end:ties]


# --8<-- [start:ceiling]
def test_flips_cap_a_vote_of_three_even_in_a_perfect_metric():
    y, p = np.arange(6000) % 3, 0.4
    Z = np.random.default_rng(0).normal(size=(6000, 2)) + 100 * y[:, None]
    found = knn_accuracy(Z[:3000], flip_labels(y[:3000], p), Z[3000:], y[3000:])
    ceiling = (1 - p) ** 3 + 3 * (1 - p) ** 2 * p + (1 - p) * p**2 / 2
    assert ceiling == pytest.approx(0.696)
    assert found == pytest.approx(ceiling, abs=0.03)
    # --8<-- [end:ceiling]
