import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from metricframe.evaluation.noise import flip_labels
from metricframe.geometry import SparseRows
from metricframe_plugins.losses.lmnn.impostors import find_impostors
from support.labelled import base, bound, lmnn_loss, one_solve, random_metric


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.sampled_from([8, 40, 300]), st.integers(2, 12), st.integers(1, 5), st.floats(0.1, 1))
def test_the_value_matches_brute_force_whatever_the_class_sizes(rows, classes, k, mu):
    random = np.random.default_rng(rows)
    X, y = random.normal(size=(rows, 3)), np.r_[0, 0, 1, random.integers(classes, size=rows - 3)]
    M = random_metric(3, classes, scale=1)
    value = bound(X, y, n_neighbors=k, mu=mu).value_and_gradient(M)[0]
    assert value == pytest.approx(lmnn_loss(X, y, M, k=k, mu=mu))


def test_tiles_and_the_working_set_agree_across_tile_borders():
    X, y = base(1700)
    loss, factor = bound(X, y, push="huber"), np.eye(6)
    tiled, listed = loss.on_factor(factor), loss.approximate(factor, 1e-6).on_factor(factor)
    assert tiled[0] == pytest.approx(listed[0])
    assert tiled[1] == pytest.approx(listed[1])


@pytest.mark.parametrize("flips", [0, 0.3])
def test_the_default_tolerance_comes_within_one_percent_and_reports_the_true_value(flips):
    X, y = base(900)
    y = flip_labels(y, flips)
    rough, tight = one_solve().fit(X, y), one_solve(tol=1e-6).fit(X, y)
    assert rough.objective_ == pytest.approx(lmnn_loss(X, y, rough.get_mahalanobis_matrix()), 1e-5)
    assert tight.objective_ <= rough.objective_ <= 1.01 * tight.objective_


def test_the_answer_does_not_depend_on_far_classes_or_on_units():
    X, y = base()
    far = np.r_[X, X[:10] + 1e5], np.r_[y, [3] * 10]
    assert one_solve().fit(*far).objective_ < 1.01 * one_solve(tol=1e-7).fit(*far).objective_
    for unit in 1e-25, 1e25:
        expected = one_solve().fit(X, y).objective_
        assert one_solve().fit(X * unit, y).objective_ == pytest.approx(expected, rel=0.01)


def test_wide_separable_rows_converge_from_a_working_set_that_starts_empty():
    random = np.random.default_rng(0)
    y = np.arange(200) % 40
    X = 2 * random.normal(size=(40, 80))[y] + random.normal(size=(200, 80))
    rough, tight = one_solve().fit(X, y), one_solve(tol=1e-6).fit(X, y)
    assert rough.objective_ < tight.objective_ + 1e-3


@pytest.mark.parametrize("loss", ["lmnn", "nca"])
def test_memory_stays_far_under_rows_squared(loss):
    X, y = base(9000)
    one_solve(loss=loss).fit(X[:500], y[:500])
    tracemalloc.start()
    one_solve(loss=loss, tol=0.03).fit(X, flip_labels(y, 0.3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9000**2


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.tuples(st.sampled_from([2, 33, 257, 1100]), st.integers(1, 20)),
    st.integers(2, 40),
    st.integers(1, 4),
)
def test_impostors_are_the_pairs_of_different_classes_within_reach(shape, classes, stride):
    random = np.random.default_rng(classes)
    X, y = random.normal(size=shape), np.sort(random.integers(classes, size=shape[0]))
    reach, rows = random.random(len(y)) * shape[1], np.arange(len(y))
    within = cdist(X, X, "sqeuclidean") < np.maximum(reach[:, None], reach)
    expected = np.argwhere(within & (y[:, None] < y) & ((rows[:, None] - rows) % stride == 0))
    found = find_impostors(X, y, reach, min(stride, len(y)))
    assert np.array_equal(found[np.lexsort(found.T[::-1])], expected)


def test_a_row_with_few_impostors_retains_those_of_the_last_working_set_once_each():
    X, y = base(300)
    loss, factor = bound(X + 2 * np.eye(6)[y], y), np.eye(6)
    first = loss.approximate(0.3 * factor, 1e-3)
    fresh, renewed = loss.approximate(factor, 1e-3), loss.approximate(factor, 1e-3, first)
    old, scanned, listed = ({*map(tuple, each.impostors)} for each in (first, fresh, renewed))
    assert len(listed) == len(renewed.impostors)
    assert set() < listed - scanned <= old
    assert renewed.value(factor) == pytest.approx(fresh.value(factor))


def columns_with_little_contrast(rows=1000, columns=96):
    """Few of them tell the classes apart, and those are mixed into narrow directions."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % 12
    X = random.normal(size=(rows, columns))
    X[:, -12:] += 3 * np.eye(12)[y]
    mixing = np.linalg.qr(random.normal(size=(columns, columns)))[0]
    return X * np.geomspace(1, 0.05, columns) @ mixing, y


@pytest.mark.parametrize("regularizer", [None, "frobenius"])
def test_a_start_that_leaves_axes_out_still_comes_within_one_percent(regularizer):
    X, y = columns_with_little_contrast()
    assert not bound(X, y).start().any(axis=1).all()
    settings = {"regularizer": regularizer, "alpha": 1e-4}
    rough, tight = one_solve(**settings).fit(X, y), one_solve(tol=1e-4, **settings).fit(X, y)
    assert rough.objective_ <= 1.01 * tight.objective_
    assert rough.components_.shape == (96, 96)


def test_the_value_is_the_same_from_a_list_of_impostors_as_from_tiles():
    X, y = base(2500)
    loss = bound(X + 4 * np.eye(6)[y], y)
    assert loss.triplets.list_violating_pairs(np.eye(6), np.float32) is not None
    assert loss.triplets.list_violating_pairs(np.eye(6) / 100, np.float32) is None
    assert loss.value(np.eye(6)) == pytest.approx(loss.on_factor(np.eye(6))[0], rel=1e-5)


def test_one_hot_columns_give_the_solution_of_the_dense_products(monkeypatch):
    letters = np.random.default_rng(0).integers(8, size=(300, 10))
    X, y = np.eye(8)[letters].reshape(300, -1), letters[:, 0] // 2 + letters[:, 1] // 2 > 3
    assert SparseRows.from_dense(X) is not None
    objective = one_solve().fit(X, y).objective_
    monkeypatch.setattr(SparseRows, "from_dense", lambda X: None)
    assert objective == pytest.approx(one_solve().fit(X, y).objective_, rel=0.01)
