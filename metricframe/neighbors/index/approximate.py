"""Approximate search in an inverted file: only the cells nearest to a query are scanned."""

from dataclasses import dataclass, field
from math import ceil, sqrt
from threading import Lock
from typing import Any, Self

import numpy as np

from metricframe.geometry import Scan
from metricframe.kernel import Indices, Matrix
from metricframe.neighbors.arrays import Removal, append_rows
from metricframe.neighbors.index.base import NeighborIndex
from metricframe.neighbors.index.exact import MAX_DIRECT_QUERY_COUNT, search_in_blocks
from metricframe.neighbors.index.inverted_file import InvertedFile, assign_cells, fit_centroids

CELLS_PER_ROOT_ROW = 4
"""The number of cells, relative to the square root of the number of rows."""
TRAINING_ROWS_PER_CELL, MIN_ROWS_PER_CELL = 32, 4
"""The size of the k-means sample. A centroid of fewer rows is dropped, as it would reveal them."""
CALIBRATION_QUERY_COUNT = 1000
RECALL_DEPTHS = (10, 100)
"""The numbers of neighbors for which the recall is measured."""
TARGET_RECALL = 0.994
"""99%, plus a margin for the sampling error and for rounding to float16."""
MIN_FLOAT16_RECALL = 0.997
"""Vectors are stored in float16 if that alone preserves this fraction of the neighbors."""
RECALIBRATION_FRACTION, RETRAINING_FRACTION = 0.1, 1.0
"""The number of added and removed rows after which each is due, relative to the rows indexed."""
MAX_PROBE_FRACTION = 1 / 6
"""For a batch, one matrix product with all the vectors is faster than scanning more cells."""

_loading_lock = Lock()


@dataclass(eq=False)
class ApproximateIndex(NeighborIndex):
    """Scans as many k-means cells as it measures to be necessary for a recall of 99%."""

    vectors: Matrix
    seed: int
    centroids: Matrix = field(default_factory=lambda: np.empty((0, 0), np.float32))
    cells: Indices = field(default_factory=lambda: np.empty(0, np.int32))
    """The nearest centroid of each vector."""
    probe_counts: list[int] = field(default_factory=list)
    """The number of cells to scan for each of `RECALL_DEPTHS`."""
    recall: float = 1.0
    edits_until_recalibration: int = 0
    edits_until_retraining: int = 0
    _inverted_file: InvertedFile | None = field(default=None, init=False, repr=False)

    @classmethod
    def build(cls, vectors: Matrix, seed: int, allow_float16: bool) -> Self:
        """Cluster float32 `vectors`, measure the recall, and choose the stored precision."""
        index = cls(vectors, seed)
        index._train()
        queries, neighbors = index._calibrate()
        if allow_float16:
            index._round_if_harmless(queries, neighbors)
        return index

    def search(
        self, queries: Matrix, count: int, recall_depth: int | None = None
    ) -> tuple[Matrix, Indices]:
        count, cell_count = min(count, len(self.vectors)), len(self.centroids)
        probe_count = max(
            self._get_probe_count(min(count, recall_depth or count)),
            ceil(2 * count * cell_count / len(self.vectors)),
        )
        # The selection of a scan is quadratic in `count`, unlike FAISS's heap.
        is_batch = len(queries) > MAX_DIRECT_QUERY_COUNT and count <= RECALL_DEPTHS[-1]
        if is_batch and probe_count > MAX_PROBE_FRACTION * cell_count:
            return search_in_blocks(self.vectors, queries, count)
        inverted_file = self._get_inverted_file()
        squared_distances, indices = inverted_file.search(queries, count, probe_count)
        while len(short := np.flatnonzero(indices[:, -1] < 0)) and probe_count < cell_count:
            probe_count *= 2
            squared_distances[short], indices[short] = inverted_file.search(
                queries[short], count, probe_count
            )
        return np.sqrt(squared_distances, dtype=float), indices

    def add(self, vectors: Matrix) -> None:
        rounded, start = self.round_vectors(vectors), len(self.vectors)
        self.vectors = append_rows(self.vectors, rounded.astype(self.vectors.dtype, copy=False))
        self.cells = append_rows(self.cells, assign_cells(rounded, self.centroids))
        if self._inverted_file is not None:
            self._inverted_file.append(self.vectors, self.cells, start + np.arange(len(vectors)))
        self._count_edits(len(vectors))

    def remove(self, removal: Removal) -> None:
        changed_cells = np.unique(self.cells[np.r_[removal.removed, removal.sources]])
        self.vectors, self.cells = removal.apply(self.vectors), removal.apply(self.cells)
        if self._inverted_file is not None:
            # Each destination was the index of a removed vector, so it is among the members.
            members = self._inverted_file.clear(changed_cells)
            members = members[members < removal.remaining_count]
            self._inverted_file.append(self.vectors, self.cells, members)
        self._count_edits(len(removal.removed))

    def get_recall(self) -> float:
        return self.recall

    def validate(self) -> None:
        """Check the values that were read from a model file, before FAISS sees them."""
        vectors, centroids, cells = self.vectors, self.centroids, self.cells
        if not (
            vectors.dtype in (np.float16, np.float32)
            and centroids.dtype == np.float32
            and vectors.ndim == centroids.ndim == 2
            and vectors.shape == (*cells.shape, centroids.shape[1])
            and np.isfinite(centroids).all()
            and 0 <= cells.min() <= cells.max() < len(centroids)
            and len(self.probe_counts) == len(RECALL_DEPTHS)
            and 1 <= min(self.probe_counts) <= max(self.probe_counts) <= len(centroids)
        ):
            raise ValueError("its approximate index is inconsistent")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inverted_file": None}

    def _get_inverted_file(self) -> InvertedFile:
        if self._inverted_file is None:
            with _loading_lock:
                if self._inverted_file is None:
                    inverted_file = InvertedFile(self.centroids, self.vectors.dtype)
                    inverted_file.append(self.vectors, self.cells, np.arange(len(self.cells)))
                    self._inverted_file = inverted_file
        return self._inverted_file

    def _get_probe_count(self, depth: int) -> int:
        """Interpolate on a log scale, and extrapolate in proportion to `depth`."""
        measured = float(np.interp(np.log(depth), np.log(RECALL_DEPTHS), self.probe_counts))
        return ceil(measured * max(1, depth / RECALL_DEPTHS[-1]))

    def _draw_indices(self, count: int) -> Indices:
        size = len(self.vectors)
        return np.random.default_rng(self.seed).choice(size, min(count, size), replace=False)

    def _train(self) -> None:
        size = len(self.vectors)
        cell_count = max(
            1, min(int(CELLS_PER_ROOT_ROW * sqrt(size)), size // TRAINING_ROWS_PER_CELL)
        )
        sample = self.get_vectors(self._draw_indices(TRAINING_ROWS_PER_CELL * cell_count))
        centroids = fit_centroids(sample, cell_count, self.seed)
        cell_sizes = np.bincount(assign_cells(sample, centroids), minlength=cell_count)
        self.centroids = centroids[cell_sizes >= min(MIN_ROWS_PER_CELL, int(cell_sizes.max()))]
        self.cells, self._inverted_file = assign_cells(self.vectors, self.centroids), None
        self.edits_until_retraining = ceil(RETRAINING_FRACTION * size)

    def _calibrate(self) -> tuple[Matrix, Indices]:
        """Set `probe_counts` and `recall`, and return the queries with their true neighbors.

        The queries are stored vectors, searched without their own cell. That cell holds their near
        duplicates, which are trivial to find and which a new row does not have.
        """
        chosen = self._draw_indices(CALIBRATION_QUERY_COUNT)
        queries, groups = self.get_vectors(chosen), (self.cells[chosen], self.cells)
        distances, neighbors = search_in_blocks(self.vectors, queries, RECALL_DEPTHS[-1], groups)
        cell_ranks = Scan(queries, self.centroids).band(slice(None)).argsort().argsort()
        needed = 1 + np.take_along_axis(cell_ranks, self.cells[neighbors], 1) * np.isfinite(
            distances
        )
        self.probe_counts = [
            int(np.quantile(needed[:, :depth], TARGET_RECALL, method="higher"))
            for depth in RECALL_DEPTHS
        ]
        self.recall = float(np.mean(needed[:, : RECALL_DEPTHS[0]] <= self.probe_counts[0]))
        self.edits_until_recalibration = ceil(RECALIBRATION_FRACTION * len(self.vectors))
        return queries, neighbors

    def _round_if_harmless(self, queries: Matrix, neighbors: Indices) -> None:
        if max(self.vectors.max(), -self.vectors.min()) > np.finfo(np.float16).max:
            return
        precise, distances = self.vectors, self.measure_distances(queries, neighbors)
        self.vectors = precise.astype(np.float16)
        order = self.measure_distances(queries, neighbors).argsort()
        found, expected = np.take_along_axis(distances, order, 1), np.sort(distances)
        depths = 1, min(RECALL_DEPTHS[0], neighbors.shape[1])
        recalls = [np.mean(found[:, :depth] <= expected[:, [depth - 1]]) for depth in depths]
        if np.mean(recalls) < MIN_FLOAT16_RECALL:
            self.vectors = precise

    def _count_edits(self, count: int) -> None:
        self.edits_until_retraining -= count
        self.edits_until_recalibration -= count
        if self.edits_until_retraining <= 0:
            self._train()
            self._calibrate()
        elif self.edits_until_recalibration <= 0:
            self._calibrate()
