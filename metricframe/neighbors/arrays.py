"""Appending and removing the rows of arrays in amortized time proportional to the rows changed."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from metricframe.kernel import Indices

GROWTH_FACTOR = 1.5
"""The capacity of a new buffer, relative to the rows that it must hold."""


class _Buffer(np.ndarray):
    """Memory allocated by this module, and therefore safe to modify in place."""


def ensure_writable(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array`, or a copy if it may be shared with the caller or read-only."""
    return _resize(array, len(array), array.dtype)


def append_rows(array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """Return `array` followed by `rows`, using the spare capacity of its buffer if it has any."""
    extended = _resize(array, len(array) + len(rows), np.promote_types(array.dtype, rows.dtype))
    extended[len(array) :] = rows
    return extended


class Removal(NamedTuple):
    """A deletion that moves the last rows into the vacated indices, so that no other row moves."""

    removed: Indices
    """The deleted indices, sorted."""
    sources: Indices
    destinations: Indices
    """The row at `sources[i]` moves to `destinations[i]`."""
    remaining_count: int

    @classmethod
    def from_indices(cls, removed: Indices, row_count: int) -> Self:
        """Plan the deletion of the sorted, unique indices `removed` from `row_count` rows."""
        remaining_count = row_count - len(removed)
        sources = np.setdiff1d(np.arange(remaining_count, row_count), removed)
        return cls(removed, sources, removed[removed < remaining_count], remaining_count)

    def apply(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return `array` without the removed rows, which are also erased from its buffer."""
        array = ensure_writable(array)
        array[self.destinations] = array[self.sources]
        array[self.remaining_count :] = 0
        return _resize(array, self.remaining_count, array.dtype)


def _resize(array: NDArray[Any], row_count: int, dtype: np.dtype) -> NDArray[Any]:
    shape, buffer = (row_count, *array.shape[1:]), array.base
    if not (isinstance(buffer, _Buffer) and buffer.dtype == dtype and len(buffer) >= row_count):
        buffer = _Buffer((int(GROWTH_FACTOR * row_count), *shape[1:]), dtype)
        buffer[: len(array)] = array
    return np.ndarray(shape, dtype, buffer)
