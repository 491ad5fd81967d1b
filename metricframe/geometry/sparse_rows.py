"""Products with a matrix whose columns mostly hold one value each, as after one-hot encoding.

Scaling and centring make such a matrix dense, but `X − mode` is still sparse.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metricframe.geometry.compiling import compiled
from metricframe.geometry.simd import aligned_empty, load, repeated, store, vector_size
from metricframe.geometry.threads import chunks, in_threads, stream
from metricframe.kernel import Indices, Matrix, Vector

MAX_DENSITY = 0.3
"""The sparse loop runs at about half of BLAS's rate, so above this it gains little."""
MIN_COLUMNS = 64
"""With fewer, the products are too small a part of a solve."""
SAMPLE_ROWS = 63
"""The rows from which modes and density are estimated. An odd count has an exact median."""
BLOCK_ROWS = 256
"""A tile of this many rows of a gradient stays in the L1 cache."""
BLOCKS_PER_TASK = 16
"""Fewer would not justify a task on another thread."""

type CSR = tuple[Indices, Indices, Vector]


@dataclass(frozen=True, eq=False)
class SparseRows:
    """`X` as a row of modes, plus blocks of rows that are compressed in both orientations."""

    modes: Vector
    blocks: list[tuple[slice, CSR, CSR]]

    @classmethod
    def from_dense(cls, X: Matrix) -> Self | None:
        """Return `None` if the dense products are as fast."""
        if len(X) < BLOCK_ROWS or X.shape[1] < MIN_COLUMNS:
            return None
        sample = X[np.linspace(0, len(X) - 1, SAMPLE_ROWS).astype(int)]
        modes = np.median(sample, axis=0)  # The mode, wherever it is a majority.
        if np.mean(sample != modes) > MAX_DENSITY:
            return None
        blocks = []
        for rows in chunks(len(X), BLOCK_ROWS):
            offsets = X[rows] - modes
            blocks.append((rows, _compress(offsets), _compress(np.ascontiguousarray(offsets.T))))
        return cls(modes, blocks)

    def supports_rank(self, rank: int) -> bool:
        """Whether the embedding is as wide as the loop's tile of four vectors."""
        return rank >= 4 * vector_size(self.modes)

    def embed(self, factor: Matrix) -> Matrix:
        """Return `X Lᵀ`."""
        table = aligned_empty(factor.T.shape, self.modes.dtype)
        table[:] = factor.T
        initial = (factor @ self.modes).astype(table.dtype)[None]
        Z = aligned_empty((self.blocks[-1][0].stop, len(factor)), table.dtype)

        def multiply(task: slice) -> None:
            for rows, by_row, _ in self.blocks[task]:
                _multiply(*by_row, table, initial, Z[rows])

        in_threads(multiply, chunks(len(self.blocks), BLOCKS_PER_TASK))
        return Z

    def cross_product(self, gradient: Matrix) -> Matrix:
        """Return `gradientᵀ X` in float64, if each column of `gradient` sums to zero."""
        shape = len(self.modes), gradient.shape[1]

        def multiply(task: slice) -> Matrix:
            total, previous = np.zeros((2, *shape), gradient.dtype)
            for rows, _, by_column in self.blocks[task]:
                total, previous = previous, total
                _multiply(*by_column, gradient[rows], previous, total)
            return total

        return sum(stream(multiply, chunks(len(self.blocks), BLOCKS_PER_TASK)), np.zeros(shape)).T


@compiled
def _compress(A: Matrix) -> CSR:
    count = np.count_nonzero(A)
    row_starts = np.zeros(len(A) + 1, np.uint64)
    columns, values = np.empty(count + 1, np.uint32), np.empty(count + 1, A.dtype)
    end = np.uint64(0)
    for row in range(len(A)):
        for column in range(A.shape[1]):
            columns[end], values[end] = column, A[row, column]
            end += np.uint64(A[row, column] != 0)
        row_starts[row + 1] = end
    return row_starts, columns, values


@compiled
def _multiply(
    row_starts: Indices, columns: Indices, values: Vector, B: Matrix, initial: Matrix, out: Matrix
) -> None:
    """Write `initial + A B` for a CSR matrix `A`, summing a tile of `B`'s columns in registers.

    `initial` has a row for each row of `out`, or one for all.
    """
    size = vector_size(out)
    for tile in range(0, out.shape[1], 4 * size):
        a = min(tile, out.shape[1] - 4 * size)  # The last tile overlaps the one before it.
        b, c, d = a + size, a + 2 * size, a + 3 * size
        for row in range(len(out)):
            first = min(row, len(initial) - 1)
            sum_a, sum_b = load(initial, first, a), load(initial, first, b)
            sum_c, sum_d = load(initial, first, c), load(initial, first, d)
            for entry in range(row_starts[row], row_starts[row + 1]):
                j, value = columns[entry], repeated(values[entry])
                sum_a, sum_b = sum_a + value * load(B, j, a), sum_b + value * load(B, j, b)
                sum_c, sum_d = sum_c + value * load(B, j, c), sum_d + value * load(B, j, d)
            store(out, row, a, sum_a)
            store(out, row, b, sum_b)
            store(out, row, c, sum_c)
            store(out, row, d, sum_d)
