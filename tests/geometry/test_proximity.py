import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from metricframe.geometry import close_pairs, nearest, pair_pulls


def check_close_pairs(rows, columns, dtype, seed=0):
    """On whole numbers, every distance is exact, and many lie right at the reach."""
    random = np.random.default_rng(seed)
    Z = random.integers(-3, 4, (rows, columns)).astype(dtype)
    reach = random.integers(8 * columns, size=rows).astype(dtype)
    firsts = np.sort(random.integers(rows + 1, size=rows))
    within = cdist(Z, Z, "sqeuclidean") < np.maximum(reach[:, None], reach)
    expected = np.argwhere(within & (np.arange(rows) >= firsts[:, None]))
    found = close_pairs(Z, reach, firsts)
    assert np.array_equal(found[np.lexsort(found.T[::-1])], expected)


def check_rounded_close_pairs(columns, scale):
    """Only a pair within the rounding error of its reach may be classified differently."""
    random = np.random.default_rng(columns)
    Z = (scale * random.standard_t(3, (150, columns))).astype(np.float32)
    distances, resolution = cdist(Z, Z), 0.01
    radius = np.median(distances) * random.random(150)
    reach = np.where(np.arange(150) % 9, radius**2, -1e30).astype(np.float32)
    radius = np.sqrt(reach.clip(0))
    excess = distances - np.maximum(radius[:, None], radius)
    is_found = np.zeros(distances.shape, bool)
    is_found[*close_pairs(Z, reach, np.arange(1, 151), resolution).T] = True
    error = min(resolution, np.linalg.norm(Z, axis=1).max() / 30_000) * columns**0.5
    is_certain = np.triu(np.abs(excess) > error + 1e-3 * scale, 1)
    assert np.array_equal(is_found[is_certain], excess[is_certain] < 0)
    assert is_found[is_certain].any()


def check_closest_rows(rows, count, dtype):
    Z = np.random.default_rng(rows).integers(-3, 4, (rows, 4)).astype(dtype)
    squared = cdist(Z, Z, "sqeuclidean") + np.diag(np.full(rows, np.inf))
    expected = np.argsort(squared, axis=1, kind="stable")[:, : min(count, rows - 1)]
    distances, numbers = nearest(Z, count)
    assert np.array_equal(numbers, expected)
    assert np.array_equal(distances, np.take_along_axis(squared, expected, axis=1))


def check_pulls(columns, dtype):
    random = np.random.default_rng(columns)
    Z, pairs = random.normal(size=(9, columns)).astype(dtype), random.integers(9, size=(30, 2))
    weights = random.integers(-2, 3, 30).astype(dtype)
    signs = np.eye(9)[pairs[:, 0]] - np.eye(9)[pairs[:, 1]]
    assert pair_pulls(Z, pairs, weights) == pytest.approx(signs.T * weights @ signs @ Z, abs=1e-4)


dtypes = st.sampled_from([np.float32, np.float64])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from([1, 7, 16, 17, 128, 129, 700]), st.integers(1, 40), dtypes, st.integers(0, 9)
)
def test_close_pairs_match_brute_force(rows, columns, dtype, seed):
    check_close_pairs(rows, columns, dtype, seed)


@pytest.mark.parametrize("columns", [1, 2, 17, 40])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_close_pairs_of_rounded_rows_differ_only_within_the_resolution(columns, scale):
    check_rounded_close_pairs(columns, scale)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 300), st.integers(1, 5), dtypes)
def test_a_few_nearest_rows_match_sorting_and_ties_go_to_the_lower_number(rows, count, dtype):
    check_closest_rows(rows, count, dtype)


def test_an_endless_reach_finds_every_pair_and_no_row_past_the_last():
    found = close_pairs(np.ones((21, 3)), np.full(21, np.inf), np.arange(1, 22))
    assert sorted(map(tuple, found)) == list(zip(*np.triu_indices(21, 1), strict=True))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 40), dtypes)
def test_pulls_match_the_laplacian_at_any_width(columns, dtype):
    check_pulls(columns, dtype)


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_DISABLE_JIT": "1"}])
def test_the_vector_loops_run_on_the_plainest_processor_and_with_no_compiler(setting, tmp_path):
    environment = os.environ | setting | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    check_close_pairs(150, 5, np.float32)
    check_rounded_close_pairs(5, 1)
    check_closest_rows(40, 3, np.float32)
    check_pulls(19, np.float32)
