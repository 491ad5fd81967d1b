"""The values of the discrete columns of each sample, and the search within equal values."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metricframe.kernel import Indices, Mask, Matrix
from metricframe.neighbors.arrays import Removal, append_rows
from metricframe.neighbors.index import NeighborIndex, build_index

SAMPLE_SIZE = 1000
"""The number of rows from which a column is classified as discrete."""
NOT_FOUND = -1
"""The index that pads the neighbors of a query whose group has too few samples."""


@dataclass(eq=False)
class _Group:
    """The samples with one combination of values, and their index once it has been searched."""

    samples: Indices
    index: NeighborIndex | None = None


@dataclass(eq=False)
class KeyColumns:
    """Category codes, integers and other repeated values."""

    columns: Indices
    """The matrix columns, in increasing order."""
    values: Matrix
    """Shape `(samples, len(columns))`, in float32 where that is lossless."""
    _groups: dict[tuple[int, ...], dict[bytes, _Group]] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def from_rows(cls, X: Matrix, rows: Indices, is_eligible: Mask) -> Self:
        """Store the discrete columns of `X[rows]`, among those that are eligible."""
        sample = np.sort(X[rows[:: 1 + len(rows) // SAMPLE_SIZE]], axis=0)
        is_integer = ~(sample % 1 > 0).any(axis=0)
        is_repeated = 2 * (np.diff(sample, axis=0) == 0).sum(axis=0) >= len(sample)
        columns = np.flatnonzero(is_eligible & (is_integer | is_repeated))
        return cls(columns, _narrow_losslessly(X[np.ix_(rows, columns)]))

    def get_column(self, column: int) -> Matrix:
        """Return each sample's value in a matrix column that is stored."""
        return self.values[:, self.columns.searchsorted(column)]

    def add(self, X: Matrix) -> None:
        """Append the values of new samples."""
        self.values = append_rows(self.values, _narrow_losslessly(X[:, self.columns]))
        self._groups = {}

    def remove(self, removal: Removal) -> None:
        """Erase the values of removed samples."""
        self.values, self._groups = removal.apply(self.values), {}

    def search_within(
        self,
        index: NeighborIndex,
        index_kind: str,
        X: Matrix,
        queries: Matrix,
        columns: Indices,
        count: int,
    ) -> tuple[Matrix, Indices]:
        """Search the samples of `index` that equal each row of `X` in `columns`.

        Each group of equal samples gets its own index on first use, so recall holds within it.
        """
        key = tuple(columns.tolist())
        if key not in self._groups:
            members = _group_rows(self.values[:, self.columns.searchsorted(columns)])
            self._groups[key] = {values: _Group(samples) for values, samples in members.items()}
        shape = len(queries), min(count, len(self.values))
        distances, samples = np.full(shape, np.inf), np.full(shape, NOT_FOUND)
        queries = index.round_vectors(queries)
        for values, rows in _group_rows(X[:, columns]).items():
            if (group := self._groups[key].get(values)) is not None:
                if group.index is None:
                    group.index = build_index(index.get_vectors(group.samples), index_kind)
                found_distances, found = group.index.search_precisely(queries[rows], count)
                distances[rows, : found.shape[1]] = found_distances
                samples[rows, : found.shape[1]] = group.samples[found]
        return distances, samples

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_groups": {}}


def _narrow_losslessly(values: Matrix) -> Matrix:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if np.array_equal(narrow, values, equal_nan=True) else values.astype(float)


def _group_rows(values: Matrix) -> dict[bytes, Indices]:
    """Return the indices of the rows that have each combination of values. NaN equals NaN."""
    canonical = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0), float)
    keys: NDArray[np.void] = canonical.view(f"V{canonical[0].nbytes}").ravel()
    order = np.argsort(keys, kind="stable")
    unique_keys, starts = np.unique(keys[order], return_index=True)
    return dict(zip(unique_keys.tolist(), np.split(order, starts)[1:], strict=True))
