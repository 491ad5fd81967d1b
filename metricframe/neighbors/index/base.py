"""The interface of a neighbor index."""

from typing import Protocol

import numpy as np

from metricframe.geometry import chunks
from metricframe.geometry.nearest_neighbors import exact_distances
from metricframe.kernel import Indices, Matrix
from metricframe.neighbors.arrays import Removal

BLOCK_SIZE = 1 << 22
"""The number of stored values that are converted to float32 at once."""


class NeighborIndex(Protocol):
    """A searchable set of centered vectors. Any number of threads may search it at once."""

    vectors: Matrix
    """Shape `(row_count, width)`. It may be float16: call `get_vectors` to compute with rows."""

    def search(
        self, queries: Matrix, count: int, recall_depth: int | None = None
    ) -> tuple[Matrix, Indices]:
        """Return the distances to each query's `count` nearest vectors, and their indices.

        Both have shape `(len(queries), min(count, len(vectors)))`, nearest first. Distances are not
        squared, and have rounding errors near zero, which `search_precisely` avoids. An approximate
        index holds its recall for the first `recall_depth` neighbors, by default for all.
        """

    def add(self, vectors: Matrix) -> None:
        """Append vectors."""

    def remove(self, removal: Removal) -> None:
        """Delete vectors, and renumber the others as `removal` does."""

    def get_recall(self) -> float:
        """Return the measured fraction of the 10 nearest neighbors that a search finds."""

    def get_vectors(self, indices: Indices | slice = slice(None)) -> Matrix:
        """Return the vectors at `indices` in float32."""
        return self.vectors[indices].astype(np.float32, copy=False)

    def round_vectors(self, vectors: Matrix) -> Matrix:
        """Return `vectors` in float32, with the values that the index would store."""
        limit = np.finfo(self.vectors.dtype).max
        return vectors.clip(-limit, limit).astype(self.vectors.dtype).astype(np.float32, copy=False)

    def search_precisely(self, queries: Matrix, count: int) -> tuple[Matrix, Indices]:
        """`search`, with distances computed from differences, so that equal vectors give 0."""
        indices = self.search(queries, count)[1]
        distances = self.measure_distances(self.round_vectors(queries), indices)
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)

    def measure_distances(self, queries: Matrix, indices: Indices) -> Matrix:
        """Return the distance from query `i` to each vector of `indices[i]`."""
        if self.vectors.dtype != np.float16:
            return exact_distances(self.vectors, queries, indices)
        distances = np.empty(indices.shape)
        for rows in chunks(len(queries), 1 + BLOCK_SIZE // (indices.shape[1] * queries.shape[1])):
            vectors = self.get_vectors(indices[rows].ravel())
            positions = np.arange(len(vectors)).reshape(indices[rows].shape)
            distances[rows] = exact_distances(vectors, queries[rows], positions)
        return distances
