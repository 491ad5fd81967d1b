"""Finding duplicate rows, pairs and tuples."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from metricframe.geometry import chunks, in_threads
from metricframe.kernel import Indices, Matrix

BLOCK_SIZE = 1 << 16
"""The values that are hashed at once, which then fit in the CPU cache."""


def find_first_duplicates(X: Matrix) -> Indices:
    """For each row, return the index of the first row that equals it."""
    hashes = _hash_sparse_rows(X) if issparse(X) else hash_rows(X)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return first[inverse]


def hash_rows(X: Matrix) -> Indices:
    """Return a 64-bit hash of each dense row. Sorting whole rows would copy them."""
    multipliers = _draw_multipliers(X.shape[1])

    def hash_block(rows: slice) -> Indices:
        return _mix_bits(X[rows], multipliers) @ multipliers

    return np.concatenate(in_threads(hash_block, chunks(len(X), max(1, BLOCK_SIZE // X.shape[1]))))


def _hash_sparse_rows(X: Any) -> Indices:
    """Hash the rows of a CSR matrix. A zero adds nothing to a hash, so only stored values count."""
    multipliers = _draw_multipliers(X.shape[1])[X.indices]
    totals = np.r_[np.uint64(0), np.cumsum(_mix_bits(X.data, multipliers) * multipliers)]
    return np.diff(totals[X.indptr])


def _draw_multipliers(count: int) -> Indices:
    return np.random.default_rng(0).integers(1 << 63, size=count, dtype=np.uint64) | 1


def _mix_bits(values: Matrix, multipliers: Indices) -> Indices:
    bits = np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64)  # It turns −0 into 0.
    bits ^= bits >> 32
    bits *= multipliers
    bits ^= bits >> 29
    return bits


def find_distinct_tuples(tuples: Indices) -> tuple[Indices, Indices]:
    """Return the sorted distinct pairs or tuples, and the index of each among them."""
    codes, base = tuples[:, 0].astype(np.int64), int(tuples.max(initial=0)) + 1
    for column in tuples.T[1:]:  # Many times faster than np.unique(axis=0).
        codes = np.unique(codes * base + column, return_inverse=True)[1]
    distinct = np.empty((codes.max(initial=-1) + 1, tuples.shape[1]), tuples.dtype)
    distinct[codes] = tuples
    return distinct, codes


def find_duplicate_sets(duplicate_ids: Indices, y: Any) -> tuple[Indices, Indices]:
    """Return the first of each set of equal rows with equal targets, and each row's set index.

    No rows are merged if that would leave every class a single row.
    """
    targets, codes = np.unique(y if y.ndim == 1 else hash_rows(y), return_inverse=True)
    _, first, inverse = np.unique(
        find_distinct_tuples(np.c_[duplicate_ids, codes])[1], return_index=True, return_inverse=True
    )
    if len(first) <= len(targets) and y.ndim == 1 and y.dtype.kind != "f":
        return np.arange(len(y)), np.arange(len(y))
    ordered = np.sort(first)
    return ordered, ordered.searchsorted(first[inverse])
