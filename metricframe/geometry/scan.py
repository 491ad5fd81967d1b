"""Squared distances between many rows, a cache-sized tile at a time, so never n × n."""

from collections.abc import Iterator

import numpy as np

from metricframe.geometry.pairs import laplacian_form
from metricframe.geometry.threads import chunks
from metricframe.kernel import Matrix

BLOCK_ENTRIES = 1 << 18
"""A float32 row block is then 1 MB, which stays in a core's cache."""
MIN_BLOCK_ROWS = 16
"""A matrix product with fewer rows runs far below the processor's peak."""
FLOAT64_ROWS = 2000
"""Up to this many rows, a scan in float64 takes only a few milliseconds more."""


def scan_precision(n_rows: int) -> type[np.floating]:
    """The float type for a sum over all pairs of rows, where no tolerance says what is needed.

    In float32 it takes half the time, and is right to about six digits.
    """
    return np.float64 if n_rows <= FLOAT64_ROWS else np.float32


class Scan:
    """The squared distances from each row of `queries` to each row of `gallery`.

    Both should be centred: `‖a − b‖²` is formed as `‖a‖² + ‖b‖² − 2 a·b`, in one matrix product.
    """

    def __init__(self, queries: Matrix, gallery: Matrix) -> None:
        self.left = _append_norms(queries, -2, norm_at=-2)
        self.right = _append_norms(gallery, 1, norm_at=-1)

    def tiles(self, rows: slice, width: int, start: int = 0) -> Iterator[tuple[int, Matrix]]:
        """For these queries and reference rows from `start`, each tile's first column and the tile.

        The next tile overwrites the last one.
        """
        left = self.left[rows]
        stop = len(self.right)
        buffer = np.empty(len(left) * min(width, max(stop - start, 0)), left.dtype)
        for column in range(start, stop, width):
            right = self.right[column : column + width]
            tile = buffer[: len(left) * len(right)].reshape(len(left), len(right))
            yield column, np.matmul(left, right.T, out=tile)

    def bands(self) -> list[slice]:
        """Blocks of queries, each small enough to compare with all reference rows at once."""
        return chunks(len(self.left), max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // len(self.right)))

    def band(self, rows: slice) -> Matrix:
        """The squared distances from these queries to all reference rows."""
        return self.left[rows] @ self.right.T


def _append_norms(Z: Matrix, scale: float, norm_at: int) -> Matrix:
    extended = np.empty((len(Z), Z.shape[1] + 2), Z.dtype)
    extended[:, -2:] = 1
    np.multiply(Z, scale, out=extended[:, :-2])
    extended[:, norm_at] = np.einsum("ij,ij->i", Z, Z)
    return extended


class TileScatter:
    """Sums `w (xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ` over tiles of weights between these rows of `X` and any."""

    def __init__(self, X: Matrix, rows: slice = slice(None)) -> None:
        self.X, self.rows = X, rows
        self.degrees = np.zeros(len(X))
        self.pulls = np.zeros_like(X[rows])

    def add(self, column: int, weights: Matrix) -> None:
        """Accumulate the weights of the tile that starts at this column."""
        columns = slice(column, column + weights.shape[1])
        self.degrees[self.rows] += weights @ np.ones(weights.shape[1], weights.dtype)
        self.degrees[columns] += np.ones(len(weights), weights.dtype) @ weights
        self.pulls += weights @ self.X[columns]

    def absorb(self, part: TileScatter) -> None:
        """Add the sum of some rows to this sum over all of them."""
        self.degrees += part.degrees
        self.pulls[part.rows] += part.pulls

    def total(self) -> Matrix:
        """The sum over all rows, in float64."""
        return laplacian_form(self.X, self.degrees, self.pulls)
