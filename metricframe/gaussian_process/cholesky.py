"""Inverse Cholesky factors of covariance matrices.

Below about 600 rows, LAPACK's `potrf` and `trtri` reach a fraction of the processor's peak and hold
the GIL. The compiled loops here are float32, register-blocked and release it.
"""

import numpy as np

from metricframe.geometry import chunks, compiled
from metricframe.geometry.simd import aligned_empty, block_product, load, store, vector_size
from metricframe.kernel import Matrix, Vector

MAX_COMPILED_ROWS = 640
"""Larger matrices do not fit in the L2 cache, and go to LAPACK."""
ALIGNMENT = 16
"""The float32 entries in the widest vector register, and in a cache line."""
JITTERS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
"""Fractions of the diagonal that are added in turn if rounding makes a matrix indefinite."""
PANEL_ROWS = 128
"""Triangular products skip the zeros to the right of each panel of this many rows."""


def invert_cholesky(matrix: Matrix, diagonal: Vector, magnitude: float = 0.0) -> Matrix:
    """The lower triangular `W` with `WᵀW = (matrix + diag(diagonal))⁻¹`.

    If `matrix` is a difference, `magnitude` is that of its terms, which sets its rounding error.
    """
    return _invert_padded(matrix, diagonal, magnitude)[: len(matrix), : len(matrix)]


def invert_covariance(matrix: Matrix, diagonal: Vector) -> tuple[Matrix, float]:
    """The inverse of `matrix + diag(diagonal)`, and the log determinant of that sum."""
    factor = _invert_padded(matrix, diagonal)
    log_determinant = -2 * float(np.log(factor.diagonal(), dtype=float).sum())
    if not _is_compiled(matrix):
        return factor.T @ factor, log_determinant
    inverse = aligned_empty(factor.shape, factor.dtype)
    _multiply_transposed(factor, inverse)
    return inverse[: len(matrix), : len(matrix)], log_determinant


def multiply_lower(lower: Matrix, right: Matrix, transpose: bool = False) -> Matrix:
    """`lower @ right`, or `lower.T @ right`, for a lower triangular matrix."""
    product = np.empty((len(lower), right.shape[1]), np.result_type(lower, right))
    for rows in chunks(len(lower), PANEL_ROWS):
        if transpose:
            np.matmul(lower[rows.start :, rows].T, right[rows.start :], out=product[rows])
        else:
            np.matmul(lower[rows, : rows.stop], right[: rows.stop], out=product[rows])
    return product


def _is_compiled(matrix: Matrix) -> bool:
    return matrix.dtype == np.float32 and len(matrix) <= MAX_COMPILED_ROWS


def _invert_padded(matrix: Matrix, diagonal: Vector, magnitude: float = 0.0) -> Matrix:
    invert = _invert_compiled if _is_compiled(matrix) else _invert_lapack
    for jitter in (0.0, *JITTERS):
        factor = invert(matrix, diagonal + (1 + jitter) * matrix.diagonal() + jitter * magnitude)
        if factor is not None:
            return factor
    raise np.linalg.LinAlgError(f"A covariance of {len(matrix)} rows is not positive definite.")


def _invert_lapack(matrix: Matrix, diagonal: Vector) -> Matrix | None:
    from scipy.linalg import get_lapack_funcs

    if not len(matrix):
        return matrix
    factorize, invert = get_lapack_funcs(("potrf", "trtri"), (matrix,))
    work = matrix.copy()
    np.fill_diagonal(work, diagonal)
    upper, status = factorize(work.T, overwrite_a=True)
    return None if status else invert(upper, overwrite_c=True)[0].T


def _invert_compiled(matrix: Matrix, diagonal: Vector) -> Matrix | None:
    count = len(matrix)
    size = ALIGNMENT * -(-count // ALIGNMENT)
    # An odd number of cache lines per row spreads a column over all cache sets.
    work, factor = aligned_empty((2, size, size | ALIGNMENT), np.float32)
    work[:count, :count], work[:count, count:], work[count:] = matrix, 0, 0
    np.fill_diagonal(work, 1)
    np.fill_diagonal(work[:count], diagonal)
    factor[:] = 0
    return factor if _invert_blocks(work, factor) else None


@compiled
def _invert_blocks(upper: Matrix, factor: Matrix) -> bool:
    """Overwrite `upper` with its Cholesky factor `U`, and write `U⁻ᵀ`, a block row at a time."""
    size = vector_size(upper)
    tile, pivot = np.empty((size, size), upper.dtype), np.zeros((size, size), upper.dtype)
    for top in range(0, len(upper), size):
        above = upper[:top]
        for left in range(top, len(upper), size):
            products = block_product(above, top, above, left)
            for r in range(size):
                store(tile, r, 0, load(upper, top + r, left) - products[r])
            if left == top and not _invert_tile(tile, pivot):
                return False
            solved = block_product(pivot, 0, tile, 0)
            for r in range(size):
                store(upper, top + r, left, solved[r])
        for r in range(size):
            for c in range(size):
                factor[top + c, top + r] = pivot[r, c]
                pivot[r, c] = -pivot[r, c]
        for left in range(0, top, size):
            products = block_product(upper[left:top], top, factor[left:top], left)
            for r in range(size):
                store(tile, r, 0, products[r])
            solved = block_product(pivot, 0, tile, 0)
            for r in range(size):
                store(factor, top + r, left, solved[r])
    return True


@compiled
def _invert_tile(tile: Matrix, inverse: Matrix) -> bool:
    """Write the `U⁻¹` of a tile `UᵀU`, by Gram-Schmidt in the tile's inner product."""
    products = np.empty(len(tile), tile.dtype)
    for column in range(len(tile)):
        remainder = tile[column, column]
        for earlier in range(column):
            total = tile.dtype.type(0)
            for k in range(earlier + 1):
                total += inverse[k, earlier] * tile[k, column]
            products[earlier] = total
            remainder -= total * total
        if not remainder > 0:
            return False
        inverse[column, column] = scale = 1 / np.sqrt(remainder)
        for row in range(column):
            total = tile.dtype.type(0)
            for k in range(row, column):
                total += inverse[row, k] * products[k]
            inverse[row, column] = -scale * total
    return True


@compiled
def _multiply_transposed(factor: Matrix, out: Matrix) -> None:
    size = vector_size(factor)
    for top in range(0, len(factor), size):
        below = factor[top:]
        for left in range(0, top + size, size):
            products = block_product(below, top, below, left)
            for r in range(size):
                store(out, top + r, left, products[r])
            if left < top:
                for c in range(size):
                    for r in range(size):
                        out[left + c, top + r] = out[top + r, left + c]
