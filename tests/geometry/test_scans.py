import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from metricframe.geometry.classes import draw_classmates, draw_from_other_classes
from metricframe.geometry.nearest_neighbors import nearest
from metricframe.geometry.pairs import pair_distances, pair_scatter

quick = settings(max_examples=25, derandomize=True, deadline=None)
shapes = st.tuples(st.sampled_from([2, 33, 257, 1100]), st.integers(1, 20))


@quick
@given(shapes, st.integers(1, 50))
def test_nearest_matches_sorting_and_gives_ties_to_the_lower_number(shape, count):
    X = np.random.default_rng(count).integers(-3, 4, shape).astype(np.float32)
    D = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    expected = np.argsort(D, axis=1, kind="stable")[:, : min(count, len(X) - 1)]
    distances, numbers = nearest(X, count)
    assert np.array_equal(numbers, expected)
    assert np.array_equal(distances, np.take_along_axis(D, expected, axis=1))


def test_float32_rows_in_far_clusters_keep_their_neighbours():
    X = (
        np.random.default_rng(0).normal(size=(200, 3)) + np.tile([[5e3], [-5e3]], (100, 1))
    ).astype(np.float32)
    assert np.array_equal(nearest(X, 5)[1], np.argsort(cdist(X, X), axis=1)[:, 1:6])


@quick
@given(st.lists(st.integers(0, 4), min_size=2, max_size=12).filter(lambda y: len(set(y)) > 1))
def test_draws_reach_every_classmate_and_every_other_row_and_no_more(labels):
    y, random = np.array(labels), np.random.default_rng(0)
    mates, others = draw_classmates(y, 300, random), draw_from_other_classes(y, 300, random)
    for row, label in enumerate(y):
        assert set(mates[row]) == (set(np.flatnonzero(y == label)) - {row} or {row})
        assert set(others[row]) == set(np.flatnonzero(y != label))


@quick
@given(shapes)
def test_pair_distances_and_scatter_match_explicit_differences(shape):
    random = np.random.default_rng(0)
    X, pairs = random.normal(size=shape), random.integers(shape[0], size=(50, 2))
    weights, V = random.normal(size=50), X[pairs[:, 0]] - X[pairs[:, 1]]
    assert pair_distances(X, pairs) == pytest.approx(np.square(V).sum(axis=1))
    assert pair_scatter(X, pairs, weights) == pytest.approx((V.T * weights) @ V, abs=1e-9)
