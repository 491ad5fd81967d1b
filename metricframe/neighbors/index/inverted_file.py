"""The calls into FAISS, which is imported on first use.

Its index is always filled from validated arrays, and never deserialized.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from metricframe.geometry import chunks
from metricframe.geometry.threads import use_threads
from metricframe.kernel import Indices, Matrix
from metricframe.neighbors.index.base import BLOCK_SIZE

KMEANS_ITERATION_COUNT = 5


@contextmanager
def _use_faiss() -> Iterator[Any]:
    """Yield the module, with this thread's OpenMP limit set to the one of `use_threads`."""
    import faiss

    previous_count = faiss.omp_get_max_threads()
    with use_threads() as thread_count:
        faiss.omp_set_num_threads(thread_count)
        try:
            yield faiss
        finally:
            faiss.omp_set_num_threads(previous_count)


def fit_centroids(sample: Matrix, count: int, seed: int) -> Matrix:
    """Return `count` k-means centroids of the float32 rows `sample`."""
    with _use_faiss() as faiss:
        options = {"niter": KMEANS_ITERATION_COUNT, "min_points_per_centroid": 1}
        kmeans = faiss.Kmeans(sample.shape[1], count, seed=seed % 2**31, **options)
        kmeans.train(sample)
    return kmeans.centroids


def assign_cells(vectors: Matrix, centroids: Matrix) -> Indices:
    """Return the index of each vector's nearest centroid."""
    cells = np.empty(len(vectors), np.int32)
    with _use_faiss() as faiss:
        for block in chunks(len(vectors), 1 + BLOCK_SIZE // vectors.shape[1]):
            cells[block] = faiss.knn(vectors[block].astype(np.float32), centroids, 1)[1][:, 0]
    return cells.clip(0)  # FAISS returns -1 where every distance overflows.


class InvertedFile:
    """A FAISS index with a list of vectors for each centroid."""

    def __init__(self, centroids: Matrix, dtype: np.dtype) -> None:
        with _use_faiss() as faiss:
            quantizer = faiss.IndexFlatL2(centroids.shape[1])
            quantizer.add(centroids)
            shape = quantizer, centroids.shape[1], len(centroids)
            if dtype == np.float16:
                encoding = faiss.ScalarQuantizer.QT_fp16
                self._index = faiss.IndexIVFScalarQuantizer(
                    *shape, encoding, faiss.METRIC_L2, False
                )
            else:
                self._index = faiss.IndexIVFFlat(*shape)
        self._index.is_trained, self._faiss = True, faiss

    def append(self, vectors: Matrix, cells: Indices, indices: Indices) -> None:
        """Put `vectors[i]` in the list `cells[i]`, for each `i` of `indices`."""
        indices = indices[np.argsort(cells[indices], kind="stable")].astype(np.int64)
        unique_cells, starts = np.unique(cells[indices], return_index=True)
        for cell, members in zip(unique_cells.tolist(), np.split(indices, starts)[1:], strict=True):
            # In both encodings, a vector's code is its own bytes.
            codes = np.ascontiguousarray(vectors[members]).view(np.uint8)
            pointers = map(self._faiss.swig_ptr, (members, codes))
            self._index.invlists.add_entries(cell, len(members), *pointers)
        self._index.ntotal += len(indices)

    def clear(self, cells: Indices) -> Indices:
        """Empty the lists `cells`, and return the indices that they held."""
        lists, members = self._index.invlists, [np.empty(0, np.int64)]
        for cell in cells.tolist():
            if size := lists.list_size(cell):
                members.append(self._faiss.rev_swig_ptr(lists.get_ids(cell), size).copy())
                lists.resize(cell, 0)
                self._index.ntotal -= size
        return np.concatenate(members)

    def search(self, queries: Matrix, count: int, probe_count: int) -> tuple[Matrix, Indices]:
        """Return squared distances and indices, which are -1 where the lists had too few rows."""
        with _use_faiss() as faiss:
            parameters = faiss.SearchParametersIVF(nprobe=probe_count)
            return self._index.search(queries, count, params=parameters)
