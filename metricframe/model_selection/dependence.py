"""Finding rows that are not independent: duplicates and near duplicates.

A new row will have no near duplicate among the training rows. Validation is unbiased only if its
held-out rows have none either.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from metricframe.geometry import chunks, in_threads, nearest
from metricframe.geometry.classes import graph_components
from metricframe.kernel import Indices, Matrix
from metricframe.preprocessing.imputation import compute_medians
from metricframe.preprocessing.sparse import to_dense

SAMPLE_ROWS = 2000
"""The rows from which the columns' frequencies are taken."""
SAMPLE_DUPLICATES = 200
"""The repeated rows from which it is decided whether chance explains the repeats."""
CHANCE_SLACK = 50
"""Correlated columns repeat this many times more often than independent ones would."""
COMMON_COLUMNS = 2000
"""Of a sparse matrix, the columns from which that is decided."""
MAX_DUPLICATES = 16
"""The most near duplicates that a row can have. A larger group is a cluster."""
SKETCH_COLUMNS = 32
"""A random projection of this width keeps distances to about an eighth."""
SKETCH_ROWS = 300
"""The rows that set its center and scales, which need not be exact."""
CHUNK_VALUES = 1 << 18
"""The values that are projected at once, so that a memory map is never copied whole."""
FAR = 1e4
"""It is clipped at this many scales, so that one outlier does not move its center far."""
BLOCK_ROWS = 4096
"""Near duplicates are looked for within blocks of this many rows, so that the time is linear."""
FALSE_DUPLICATES = 0.01
"""How many rows of a block may seem to have a near duplicate by chance."""
LARGEST_GAP_RATIO = 0.35
"""However many columns there are, a near duplicate is about three times nearer than the rest."""
GROWTH_NEIGHBORS, GROWTH_ROWS = 64, 100
"""The dimension is estimated from this many neighbors of this many rows."""
PAIRED_RATIO = 0.7
"""Rows have coarse duplicates if the median ratio of their two least distances is under this."""
MOST_STACKED = 5
"""A file may have been stacked on itself up to this many times by mistake."""


def repeats_by_chance(X: Matrix, duplicates: Indices) -> bool:
    """Whether rows repeat because the columns take few values, so that new rows will too.

    `duplicates` gives, for each row, the first row that equals it.
    """
    counts = np.bincount(duplicates)
    repeated = np.flatnonzero(counts[duplicates] > 1)
    # Chance leaves counts of every size, and stacking a file on itself only multiples of one.
    if not len(repeated) or 1 < np.gcd.reduce(counts) <= MOST_STACKED:
        return False
    X = _select_common_columns(X)
    rows = _sample_evenly(repeated, SAMPLE_DUPLICATES)
    sample = _sample_dense_rows(X, np.arange(len(duplicates)), SAMPLE_ROWS)
    columns = sample.T.copy()
    columns.sort()
    equal_counts = [
        column.searchsorted(values, "right") - column.searchsorted(values)
        for column, values in zip(columns, to_dense(X[rows]).T, strict=True)
    ]
    log_probabilities = np.log(np.maximum(equal_counts, 1) / len(sample)).sum(axis=0)
    log_excess = np.log(counts[duplicates[rows]] / len(duplicates)) - log_probabilities
    return bool(np.median(log_excess) < np.log(CHANCE_SLACK))


def find_near_duplicates(X: Matrix, rows: Indices) -> Indices:
    """A number for each of these rows, which it shares with any that nearly equal it."""
    sketch = _compute_sketch(X, rows)
    links = [block[_link_near_duplicates(sketch[block])] for block in _partition_rows(sketch)]
    return graph_components(len(rows), *np.concatenate(links).T)


def _sample_evenly(rows: Indices, count: int) -> Indices:
    return rows[:: max(1, len(rows) // count)]


def _sample_dense_rows(X: Matrix, rows: Indices, count: int) -> Matrix:
    return np.asarray(to_dense(X[_sample_evenly(rows, count)]), float)


def _select_common_columns(X: Any) -> Any:
    """Of a sparse matrix, as many columns as can be made dense. Any other is left whole."""
    if not issparse(X):
        return X
    counts = np.bincount(X.indices, minlength=X.shape[1])
    return X[:, np.argsort(-counts, kind="stable")[:COMMON_COLUMNS]]


def _compute_sketch(X: Matrix, rows: Indices) -> Matrix:
    """Project the rows to a few columns, with equal scales and with missing values imputed."""
    if issparse(X):
        return _compute_sparse_sketch(X[rows])
    sample = _sample_dense_rows(X, rows, SKETCH_ROWS)
    center = compute_medians(sample)
    deviations = np.sort(np.nan_to_num(np.abs(sample - center)), axis=0)
    # The ninth decile ignores outliers. A column that is mostly constant has only its largest.
    scale = deviations[int(0.9 * len(sample))]
    scale = np.where(scale > 0, scale, deviations[-1])
    mixing: Matrix = np.random.default_rng(0).normal(size=(SKETCH_COLUMNS, X.shape[1]))
    if X.shape[1] <= SKETCH_COLUMNS:
        mixing = np.eye(X.shape[1])
    mixing = mixing / np.where(scale > 0, scale, np.inf)
    sketch = np.empty((len(rows), len(mixing)), np.float32)

    def project(part: slice) -> None:
        centered = X[rows[part]].astype(np.result_type(X, np.float32), copy=False)
        centered -= center.astype(centered.dtype)
        centered[np.isnan(centered)] = 0
        with np.errstate(over="ignore", invalid="ignore"):
            projected = centered @ mixing.T.astype(centered.dtype)
        sketch[part] = np.nan_to_num(projected).clip(-FAR, FAR)

    in_threads(project, chunks(len(rows), 1 + CHUNK_VALUES // X.shape[1]))
    return sketch


def _compute_sparse_sketch(X: Any) -> Matrix:
    """The same, with the mean size of its stored values as each column's scale."""
    counts = np.bincount(X.indices, minlength=X.shape[1])
    sizes = np.bincount(X.indices, np.abs(X.data), X.shape[1]) / counts.clip(1)
    occurring = np.flatnonzero(sizes)
    mixing = np.random.default_rng(0).normal(size=(len(occurring), SKETCH_COLUMNS))
    return (X[:, occurring] @ (mixing / sizes[occurring, None])).astype(np.float32)


def _partition_rows(sketch: Matrix) -> list[Indices]:
    """The rows, halved along random directions until they are few. Near duplicates seldom part."""
    random = np.random.default_rng(0)
    blocks: list[Indices] = [np.arange(len(sketch))]
    while len(blocks[0]) > BLOCK_ROWS:
        heights = sketch @ np.asarray(random.normal(size=sketch.shape[1]), sketch.dtype)
        blocks = [
            half for rows in blocks for half in np.array_split(rows[heights[rows].argsort()], 2)
        ]
    return blocks


def _link_near_duplicates(sketch: Matrix) -> Indices:
    """Each row with the neighbors that come before the last wide gap in its distances."""
    count = min(MAX_DUPLICATES + 1, len(sketch) // 2)
    if count < 2:
        return np.empty((0, 2), np.intp)
    sketch = sketch - sketch.mean(axis=0)
    squared, neighbors = nearest(sketch, count)
    distances = np.sqrt(squared).clip(np.finfo(float).tiny)
    # Among independent rows in d dimensions, the first neighbor is under a fraction r of the
    # second's distance with probability r^d, and twice as many rows lie 2^(1/d) times as far.
    growth = _measure_growth(sketch)
    gap_ratio = min((FALSE_DUPLICATES / len(sketch)) ** np.log2(growth), LARGEST_GAP_RATIO)
    gaps = distances[:, :-1] < gap_ratio * distances[:, 1:]
    # Coarser duplicates show only in the median ratio, which would otherwise be 1 / growth.
    if np.median(distances[:, 0] / distances[:, 1]) < min(growth**-2, PAIRED_RATIO):
        gaps[:, 0] |= neighbors[neighbors[:, 0], 0] == np.arange(len(sketch))
    before_a_gap = np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]
    row, rank = np.nonzero(before_a_gap)
    return np.c_[row, neighbors[row, rank]]


def _measure_growth(sketch: Matrix) -> float:
    """How much further from a row twice as many rows lie."""
    queries = sketch[:: 1 + len(sketch) // GROWTH_ROWS]
    squared = nearest(sketch, min(GROWTH_NEIGHBORS, len(sketch) // 2), queries)[0]
    ratios = squared[:, -1] / squared[:, squared.shape[1] // 2].clip(np.finfo(np.float32).tiny)
    return float(np.sqrt(max(np.median(ratios), 1)))
