import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metricframe.geometry import SparseRows, cross_product, embed, pair_distances

widths = st.sampled_from([1, 15, 16, 17, 32, 45])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from([1, 15, 16, 200]), widths, widths, st.sampled_from(["C", "F", "strided"]))
def test_products_match_numpy_at_any_shape_and_layout(rows, columns, rank, layout):
    random = np.random.default_rng(rows)
    X = random.integers(-9, 10, (rows, columns)).astype(np.float32)
    X = X.repeat(2, axis=1)[:, ::2] if layout == "strided" else np.asarray(X, order=layout)
    factor = random.integers(-3, 4, (rank, columns)).astype(float)
    Z = embed(X, factor)
    assert np.array_equal(Z, X @ factor.T)
    assert np.array_equal(cross_product(Z, X), Z.T.astype(float) @ X)
    assert np.array_equal(cross_product(X, Z), X.T.astype(float) @ Z)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sampled_from([256, 257, 4400]), st.integers(64, 90), st.integers(64, 100))
def test_sparse_products_match_dense_ones(row_count, column_count, rank):
    generator = np.random.default_rng(rank)
    is_set = generator.random((row_count, column_count)) < 0.1
    X = (is_set * generator.normal(size=is_set.shape) + np.arange(column_count) % 3).astype("f4")
    factor = generator.normal(size=(rank, column_count))
    gradient = generator.normal(size=(row_count, rank))
    gradient -= gradient.mean(axis=0)
    sparse = SparseRows.from_dense(X)
    np.testing.assert_allclose(sparse.embed(factor), X @ factor.T, atol=1e-4)
    np.testing.assert_allclose(
        sparse.cross_product(gradient.astype("f4")), gradient.T @ X, atol=1e-4
    )
    assert SparseRows.from_dense(gradient) is None


@pytest.mark.parametrize("other_dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 16, 47, 112])
def test_distances_to_rows_of_either_precision(width, other_dtype):
    Z, other = np.random.default_rng(0).integers(-9, 10, (2, 5, width))
    pairs = np.c_[:5, :5]
    actual = pair_distances(Z.astype(np.float32), pairs, other.astype(other_dtype))
    assert np.array_equal(actual, np.square(Z - other).sum(axis=1))


def test_a_factor_of_the_wrong_width_is_refused():
    with pytest.raises(ValueError, match="mismatch"):
        embed(np.ones((20, 20), np.float32), np.ones((20, 30)))
