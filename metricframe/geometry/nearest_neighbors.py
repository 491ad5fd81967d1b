"""Exact nearest neighbours, by tiles."""

from collections.abc import Callable

import numpy as np

from metricframe.geometry.compiling import compiled
from metricframe.geometry.pairs import pair_distances
from metricframe.geometry.proximity import find_closest_rows
from metricframe.geometry.scan import Scan
from metricframe.geometry.threads import chunks, in_threads
from metricframe.kernel import Indices, Matrix, Vector

HEIGHT, WIDTH = 128, 4096
"""Tiles are wide here, because each row of a tile ends in a sort."""
MIN_BAND_HEIGHT, BAND_ENTRIES = 16, 1 << 23
"""A tile that spans all rows is lower, to keep to about this many entries."""
RUN_LENGTH = 32
"""Columns that are tested at once, with vector instructions, before any is looked at alone."""
MAX_INSERTION_COUNT = 5
"""Up to this many neighbours, inserting them one by one is faster than sorting a tile."""
FLOAT32_RESOLUTION = 3e-4
"""Below this fraction of a row's squared length, float32 no longer ranks distances from it."""

type BandVisitor = Callable[[slice, Matrix, Vector], None]
"""It takes a range of queries, their squared distances to all rows, and the minimum of each."""


def nearest(
    gallery: Matrix,
    count: int,
    queries: Matrix | None = None,
    groups: tuple[Indices, Indices] | None = None,
    visit: BandVisitor | None = None,
) -> tuple[Matrix, Indices]:
    """The squared distances to the `count` nearest `gallery` rows, and their indices, in order.

    Without `queries`, each reference row is a query and is not its own neighbour. With `groups`,
    those of the queries and those of `gallery`, a query's own group is infinitely far from it.
    `count` is capped at the number of candidates, and ties go to the lower index.
    The rows should be centred. The search runs in the precision of `gallery`, and again in float64
    for queries where that was too coarse. `visit` is called with the distances of the first pass.
    """
    is_small = queries is None and groups is None and not visit and len(gallery) <= WIDTH
    if queries is None:
        queries, count = gallery, min(count, len(gallery) - 1)
        groups = groups or (np.arange(len(gallery)), np.arange(len(gallery)))
    count = min(count, len(gallery))
    with np.errstate(over="ignore", invalid="ignore"):
        if is_small and 0 < count <= MAX_INSERTION_COUNT:
            found, indices = find_closest_rows(gallery, count)
        else:
            cast_queries = queries.astype(gallery.dtype, copy=False)
            found, indices = _search_tiles(gallery, cast_queries, groups, count, visit)
        distances = found.astype(np.float64)
        if count and gallery.dtype != np.float64:
            last, lengths = distances[:, -1], np.einsum("ij,ij->i", queries, queries)
            if len(
                retry_rows := np.flatnonzero(
                    ~(last > FLOAT32_RESOLUTION * lengths) | np.isinf(last)
                )
            ):
                precise = gallery.astype(np.float64), queries[retry_rows].astype(np.float64)
                groups = groups and (groups[0][retry_rows], groups[1])
                distances[retry_rows], indices[retry_rows] = _search_tiles(*precise, groups, count)
    return np.maximum(distances, 0, out=distances), indices


def kneighbors(
    gallery: Matrix, count: int, queries: Matrix | None = None
) -> tuple[Matrix, Indices]:
    """`nearest`, with distances that are not squared, and are 0 for equal rows."""
    indices = nearest(gallery, count, queries)[1]
    distances = exact_distances(gallery, gallery if queries is None else queries, indices)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def exact_distances(reference: Matrix, queries: Matrix, indices: Indices) -> Matrix:
    """From each query to these reference rows, by differences: a scan is inexact near zero."""
    pairs = np.c_[np.arange(len(queries)).repeat(indices.shape[1]), indices.ravel()]
    squared = pair_distances(queries, pairs, reference)
    return np.sqrt(squared, dtype=np.float64).reshape(indices.shape)


def _search_tiles(
    reference: Matrix,
    queries: Matrix,
    groups: tuple[Indices, Indices] | None,
    count: int,
    visit: BandVisitor | None = None,
) -> tuple[Matrix, Indices]:
    distances = np.full((len(queries), count), np.inf, reference.dtype)
    indices = np.zeros((len(queries), count), np.intp)
    scan, width = Scan(queries, reference), len(reference) if visit else WIDTH

    def search(rows: slice) -> None:
        for column, tile in scan.tiles(rows, width=width):
            if groups is not None:
                _hide_own_groups(tile, groups[0][rows], groups[1][column:])
            _keep_nearest(tile, column, distances[rows], indices[rows])
            if visit:
                visit(rows, tile, np.ascontiguousarray(distances[rows, 0]))

    if count:
        height = min(HEIGHT, max(MIN_BAND_HEIGHT, BAND_ENTRIES // width))
        in_threads(search, chunks(len(queries), height))
    return distances, indices


def _hide_own_groups(tile: Matrix, of_rows: Indices, of_columns: Indices) -> None:
    """Write infinity to each entry of a tile whose row and column are in the same group."""
    columns = of_columns[: tile.shape[1]].astype(np.int32)
    _mask_entries(tile, of_rows.astype(np.int32), columns, tile.dtype.type(np.inf))


@compiled
def _mask_entries(tile: Matrix, of_rows: Indices, of_columns: Indices, far: float) -> None:
    for row in range(len(tile)):
        line, own = tile[row], of_rows[row]
        for c in range(len(line)):
            line[c] = far if of_columns[c] == own else line[c]


@compiled
def _keep_nearest(tile: Matrix, column: int, best: Matrix, indices: Indices) -> None:
    """Merge a tile into each row's sorted list.

    Inserting one by one mispredicts too many branches, so this gathers the entries under a
    bound and then sorts them by counting.
    """
    count, width = best.shape[1], tile.shape[1]
    # With twice as many minima as neighbours, the upper bound lets few other entries through.
    minima = np.empty(RUN_LENGTH * (1 + count // 16), tile.dtype)
    values = np.empty(3 * count + 2 * RUN_LENGTH, tile.dtype)
    candidates = np.empty(len(values), np.intp)
    for row in range(len(tile)):
        line = tile[row]
        upper_bound = best[row, count - 1]
        if width >= 2 * len(minima):
            upper_bound = min(upper_bound, _find_upper_bound(line, minima, count))
        for rank in range(count):
            values[rank], candidates[rank] = best[row, rank], indices[row, rank]
        kept = found = np.uint64(count if column else 0)
        for start in range(0, width, RUN_LENGTH):
            run = line[start : start + RUN_LENGTH]
            any_nearer = False
            for c in range(len(run)):
                any_nearer |= run[c] <= upper_bound
            if any_nearer:
                for c in range(len(run)):
                    values[found], candidates[found] = run[c], column + start + c
                    found += np.uint64(run[c] <= upper_bound)
            if found > len(values) - RUN_LENGTH - 1 or (
                start + RUN_LENGTH >= width and found > kept
            ):
                _select_lowest(values[:found], candidates, best[row], indices[row])
                for rank in range(count):
                    values[rank], candidates[rank] = best[row, rank], indices[row, rank]
                kept = found = np.uint64(count)
                upper_bound = min(upper_bound, best[row, count - 1])


@compiled
def _find_upper_bound(line: Vector, minima: Vector, count: int) -> np.floating:
    """A value that at least `count` entries do not exceed: from the minima of interleaved runs."""
    for c in range(len(minima)):
        minima[c] = line[c]
    for start in range(len(minima), len(line), len(minima)):
        run = line[start : start + len(minima)]
        for c in range(len(run)):
            minima[c] = run[c] if run[c] < minima[c] else minima[c]
    low, high = line.dtype.type(-np.inf), line.dtype.type(np.inf)
    for value in minima:
        if low < value < high:
            under = np.int32(0)
            for c in range(len(minima)):
                under = np.int32(under + (minima[c] <= value))
            low, high = (value, high) if under < count else (low, value)
    return high


@compiled
def _select_lowest(values: Vector, candidates: Indices, best: Vector, indices: Indices) -> None:
    """Write the lowest values in order, and their indices; of equals, the earlier comes first."""
    for rank in range(min(len(values), len(best))):
        indices[rank] = -1
    for i in range(len(values)):
        below = np.int32(0)
        for j in range(len(values)):
            below = np.int32(below + (values[j] < values[i]))
        rank = int(below)
        while rank < len(best) and indices[rank] >= 0:
            rank += 1
        if rank < len(best):
            best[rank], indices[rank] = values[i], candidates[i]
