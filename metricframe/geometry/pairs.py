"""Squared distances of listed pairs, and the gradient of any function of them.

With `D = ‖L(xᵢ − xⱼ)‖²`, a loss with derivatives `w = ∂loss/∂D` has the gradient
`Σ w (xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ` in `M`. No outer product is ever formed.
"""

from math import log2

import numpy as np

from metricframe.geometry.compiling import compiled
from metricframe.geometry.simd import (
    WORD_BITS,
    aligned_empty,
    load,
    pack_bits,
    pop_bit,
    repeated,
    store,
    sum_lanes,
    vector_size,
)
from metricframe.geometry.threads import chunks, in_threads, stream
from metricframe.kernel import Indices, Matrix, Vector

SINGLE_PRECISION_TOL = 1e-4
"""Of float32's seven digits, differences and long sums leave about this accuracy."""
BLOCK_PRODUCTS, BLOCK_ENTRIES = 1 << 24, 1 << 21
"""The multiplications, and the entries visited, that justify a task on another thread."""


def precision(tol: float) -> type[np.floating]:
    """The narrowest float type in which a fit can reach `tol`."""
    return np.float32 if tol >= SINGLE_PRECISION_TOL else np.float64


def as_pairs(pairs: Indices) -> Indices:
    """(m, 2) row indices in the one layout that the compiled loops are built for."""
    return np.ascontiguousarray(pairs, dtype=np.uint32)


def embed(X: Matrix, factor: Matrix) -> Matrix:
    """`X Lᵀ`, in the precision of `X`."""
    Z = aligned_empty((len(X), len(factor)), X.dtype)
    columns = factor.T.astype(X.dtype)
    in_threads(lambda rows: np.matmul(X[rows], columns, out=Z[rows]), _partition_rows(X))
    return Z


def _partition_rows(X: Matrix) -> list[slice]:
    """Runs of rows, each worth a thread when it is multiplied by a square matrix."""
    count = 2 ** int(log2(max(1, X.size * X.shape[1] / BLOCK_PRODUCTS)))
    # Each run gives a square matrix to add up, so it should be several times taller than wide.
    return chunks(len(X), max(-(-len(X) // count), 4 * X.shape[1]))


def pair_distances(Z: Matrix, pairs: Indices, other: Matrix | None = None) -> Vector:
    """The squared Euclidean distance between the two rows of `Z` in each pair.

    If `other` is given, the second number of each pair is a row of that.
    """
    first = np.ascontiguousarray(Z)
    second = first if other is None else np.ascontiguousarray(other)
    pairs, out = as_pairs(pairs), np.empty(len(pairs), np.result_type(first, second))
    is_uniform = first.dtype == second.dtype and first.dtype.kind == "f"
    compute = _compute_distances if is_uniform else _compute_mixed_distances
    parts = chunks(len(pairs), 1 + BLOCK_ENTRIES // max(1, Z.shape[1]))
    in_threads(lambda part: compute(first, second, pairs[part], out[part]), parts)
    return out


def pair_scatter(X: Matrix, pairs: Indices, weights: Vector) -> Matrix:
    """`Σ w (xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ` in float64. `X` should be centred."""
    X, degrees, contributions = (
        np.ascontiguousarray(X),
        np.zeros(len(X)),
        np.zeros(X.shape, X.dtype),
    )
    _accumulate_weighted_rows(
        X, as_pairs(pairs), np.ascontiguousarray(weights, X.dtype), degrees, contributions
    )
    return laplacian_form(X, degrees, contributions)


def laplacian_form(X: Matrix, degrees: Vector, contributions: Matrix) -> Matrix:
    """The scatter of weighted pairs (i, j), from each row's total weight and its `Σ w xⱼ`."""

    def product(rows: slice) -> Matrix:
        moments = X[rows] * (degrees[rows] / 2).astype(X.dtype)[:, None]
        moments -= contributions[rows]
        return X[rows].T @ moments

    half = sum(stream(product, _partition_rows(X)), np.zeros((X.shape[1], X.shape[1])))
    return half + half.T


def pair_pulls(Z: Matrix, pairs: Indices, weights: Vector) -> Matrix:
    """For each row, `Σ w (zᵢ − zⱼ)` over its pairs: half the gradient of `Σ w D` in `Z`."""
    Z, contributions = np.ascontiguousarray(Z), aligned_empty(Z.shape, Z.dtype)
    contributions.fill(0)
    _accumulate_differences(
        Z, as_pairs(pairs), np.ascontiguousarray(weights, Z.dtype), contributions
    )
    return contributions


def cross_product(first: Matrix, X: Matrix) -> Matrix:
    """`firstᵀ X`, for two matrices of many rows, in float64."""
    parts = stream(lambda rows: first[rows].T @ X[rows], _partition_rows(X))
    return sum(parts, np.zeros((first.shape[1], X.shape[1])))


@compiled
def _compute_mixed_distances(first: Matrix, second: Matrix, pairs: Indices, out: Vector) -> None:
    for p in range(len(pairs)):
        i, j, total = pairs[p, 0], pairs[p, 1], 0.0
        for c in range(first.shape[1]):
            total += (first[i, c] - second[j, c]) ** 2
        out[p] = total


@compiled
def _compute_distances(first: Matrix, second: Matrix, pairs: Indices, out: Vector) -> None:
    size, last = vector_size(out), len(pairs) - 1
    vectorized = first.shape[1] // size * size

    def add_squares(sums: Vector, pair: int, column: int) -> Vector:
        offsets = load(first, pairs[pair, 0], column) - load(second, pairs[pair, 1], column)
        return sums + offsets * offsets

    def square_offset(pair: int, column: int) -> float:
        return (first[pairs[pair, 0], column] - second[pairs[pair, 1], column]) ** 2

    # Four pairs at a time hide the latency of each sum. The last pair pads the last four.
    for p in range(0, len(pairs), 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        p_sums = q_sums = r_sums = s_sums = repeated(out.dtype.type(0))
        for c in range(0, vectorized, size):
            p_sums, q_sums = add_squares(p_sums, p, c), add_squares(q_sums, q, c)
            r_sums, s_sums = add_squares(r_sums, r, c), add_squares(s_sums, s, c)
        p_sum, q_sum = sum_lanes(p_sums), sum_lanes(q_sums)
        r_sum, s_sum = sum_lanes(r_sums), sum_lanes(s_sums)
        for c in range(vectorized, first.shape[1]):
            p_sum, q_sum = p_sum + square_offset(p, c), q_sum + square_offset(q, c)
            r_sum, s_sum = r_sum + square_offset(r, c), s_sum + square_offset(s, c)
        out[p], out[q], out[r], out[s] = p_sum, q_sum, r_sum, s_sum


@compiled
def _accumulate_weighted_rows(
    X: Matrix, pairs: Indices, weights: Vector, degrees: Vector, out: Matrix
) -> None:
    for p in range(len(pairs)):
        weight = weights[p]
        if weight != 0:
            i, j = pairs[p, 0], pairs[p, 1]
            degrees[i] += weight
            degrees[j] += weight
            for c in range(X.shape[1]):
                out[i, c] += weight * X[j, c]


@compiled
def _accumulate_differences(Z: Matrix, pairs: Indices, weights: Vector, out: Matrix) -> None:
    size = vector_size(Z)
    whole = Z.shape[1] // size * size
    for start in range(0, len(pairs), WORD_BITS):
        active = pack_bits(weights[start : start + WORD_BITS])
        while active:
            offset, active = pop_bit(active)
            p = np.uint64(start + offset)
            i, j, weight = pairs[p, 0], pairs[p, 1], weights[p]
            # Left to itself, numba tests for each pair whether the rows overlap.
            for c in range(0, whole, size):
                contributions = repeated(weight) * (load(Z, i, c) - load(Z, j, c))
                store(out, i, c, load(out, i, c) + contributions)
                store(out, j, c, load(out, j, c) - contributions)
            for c in range(whole, Z.shape[1]):
                contribution = weight * (Z[i, c] - Z[j, c])
                out[i, c] += contribution
                out[j, c] -= contribution
