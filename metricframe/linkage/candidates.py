"""Candidate pairs: neighbors in the embedding, and rows that share rare keys. Never all pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from metricframe.geometry import chunks
from metricframe.kernel import Indices, Matrix
from metricframe.neighbors.index import ApproximateIndex, build_index

NEIGHBOR_COUNT, KEY_NEIGHBOR_COUNT = 5, 3
"""The candidates of each row, from the embedding and from shared keys."""
MAX_KEY_ROWS = 100
"""A key in more rows than this is not looked up, which bounds the work per row."""
MAX_EXACT_DISTANCES = 200_000_000
"""Past this product of queries and targets, the index is approximate."""
MAX_PROBE_COUNT = 8
"""The index would scan more cells to find all neighbors, but a match is far nearer than those."""
BLOCK_ROWS = 4096


def find_candidates(
    embedding: Matrix,
    keys: Any,
    queries: Indices,
    targets: slice,
    neighbor_count: int = NEIGHBOR_COUNT,
    on_progress: Callable[[int], object] | None = None,
) -> Indices:
    """Return distinct pairs of a row of `queries` and a row of `targets`, the lower index first.

    `keys` is a CSR array of row by blocking key, or `None` to use `embedding` alone.
    """
    vectors = embedding[targets]
    is_exact = len(queries) * len(vectors) <= MAX_EXACT_DISTANCES
    index = build_index(vectors, "exact" if is_exact else "approximate")
    if isinstance(index, ApproximateIndex):
        index.probe_counts = [min(count, MAX_PROBE_COUNT) for count in index.probe_counts]
    postings = None if keys is None else _build_postings(keys[targets])
    found = []
    for block in chunks(len(queries), BLOCK_ROWS):
        rows = queries[block]
        finds_itself = int(targets.start <= rows[0] < targets.stop)
        neighbors = index.search(embedding[rows], neighbor_count + finds_itself)[1]
        found.append(np.c_[rows.repeat(neighbors.shape[1]), targets.start + neighbors.ravel()])
        if postings is not None:
            scores = csr_array(keys[rows] @ postings)
            sources, neighbors = select_largest(scores, KEY_NEIGHBOR_COUNT + finds_itself)
            found.append(np.c_[rows[sources], targets.start + neighbors])
        if on_progress:
            on_progress(len(rows))
    return deduplicate_pairs(np.concatenate(found), len(embedding))


def select_largest(scores: Any, count: int) -> tuple[Indices, Indices]:
    """Return the row and column indices of each row's `count` largest entries in a CSR array."""
    rows = np.arange(scores.shape[0]).repeat(np.diff(scores.indptr))
    order = np.lexsort((-scores.data, rows))
    is_kept = np.arange(len(rows)) - scores.indptr[rows] < count
    return rows[is_kept], scores.indices[order[is_kept]]


def encode_pairs(pairs: Indices, row_count: int) -> Indices:
    """Return one integer per pair, which its reverse shares."""
    first, second = pairs.astype(np.int64).T
    return np.minimum(first, second) * row_count + np.maximum(first, second)


def deduplicate_pairs(pairs: Indices, row_count: int) -> Indices:
    """Return the distinct pairs of two different rows, sorted, with the lower index first."""
    codes = np.sort(np.unique(encode_pairs(pairs[pairs[:, 0] != pairs[:, 1]], row_count)))
    return np.column_stack(np.divmod(codes, row_count))


def _build_postings(keys: Any) -> Any:
    """Return a CSR array of key by row that holds each rare key's IDF."""
    postings = csr_array(keys.T)
    counts = np.diff(postings.indptr)
    idf = np.log1p(keys.shape[0] / counts.clip(1)) * (counts <= MAX_KEY_ROWS)
    postings.data = idf.astype(np.float32).repeat(counts)
    postings.eliminate_zeros()
    return postings
