"""Brute-force search."""

from dataclasses import dataclass

import numpy as np

from metricframe.geometry import chunks, nearest
from metricframe.geometry.nearest_neighbors import exact_distances
from metricframe.kernel import Indices, Matrix
from metricframe.neighbors.arrays import Removal, append_rows
from metricframe.neighbors.index.base import BLOCK_SIZE, NeighborIndex

MAX_DIRECT_QUERY_COUNT, MIN_DIRECT_SIZE = 4, 1 << 16
"""For so few queries on so many values, preparing a matrix product costs more than it saves."""


@dataclass(eq=False)
class ExactIndex(NeighborIndex):
    """Compares each query with every vector."""

    vectors: Matrix

    def search(
        self, queries: Matrix, count: int, recall_depth: int | None = None
    ) -> tuple[Matrix, Indices]:
        if not self.searches_directly(queries):
            squared_distances, indices = nearest(self.vectors, count, queries)
            return np.sqrt(squared_distances), indices
        indices = np.broadcast_to(np.arange(len(self.vectors)), (len(queries), len(self.vectors)))
        return select_nearest(exact_distances(self.vectors, queries, indices), indices, count)

    def searches_directly(self, queries: Matrix) -> bool:
        """Return whether a search takes one pass over the vectors per query, for any `count`."""
        return len(queries) <= MAX_DIRECT_QUERY_COUNT and self.vectors.size >= MIN_DIRECT_SIZE

    def add(self, vectors: Matrix) -> None:
        self.vectors = append_rows(self.vectors, vectors)

    def remove(self, removal: Removal) -> None:
        self.vectors = removal.apply(self.vectors)

    def get_recall(self) -> float:
        return 1.0

    def validate(self) -> None:
        """Check the values that were read from a model file."""
        if self.vectors.dtype == np.float16:
            raise ValueError("its exact index is in float16")


def search_in_blocks(
    vectors: Matrix, queries: Matrix, count: int, groups: tuple[Indices, Indices] | None = None
) -> tuple[Matrix, Indices]:
    """`nearest` for vectors of any precision, without copying them all. It returns distances."""
    distances: Matrix = np.empty((len(queries), 0))
    indices: Indices = np.empty((len(queries), 0), np.intp)
    for block in chunks(len(vectors), 1 + BLOCK_SIZE // vectors.shape[1]):
        block_groups = groups and (groups[0], groups[1][block])
        squared, found = nearest(vectors[block].astype(np.float32), count, queries, block_groups)
        distances, indices = select_nearest(
            np.c_[distances, np.sqrt(squared)], np.c_[indices, block.start + found], count
        )
    return distances, indices


def select_nearest(distances: Matrix, indices: Indices, count: int) -> tuple[Matrix, Indices]:
    """Return the `count` smallest distances of each row, with ties going to the earlier column."""
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)
