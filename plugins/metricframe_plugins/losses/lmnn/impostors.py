"""Scans over the pairs of different classes, among rows that are sorted by class."""

from collections.abc import Iterator

import numpy as np

from metricframe.geometry import ClassIndex, Scan, close_pairs
from metricframe.kernel import Indices, Matrix, Vector

TILE_ROWS, TILE_COLUMNS = 256, 1024
"""A float32 tile is then 1 MB, which stays in a core's cache."""
RESOLUTION = 0.02
"""The coarsest grid that float32 rows are rounded to. A squared distance near the margin then has a
standard error of 0.03, about a tenth of the least slack."""


def iterate_cross_class_tiles(
    classes: ClassIndex, scan: Scan, rows: slice
) -> Iterator[tuple[int, Matrix, Indices]]:
    """Tiles of these rows against later classes, and where those begin in each row."""
    for column, tile in scan.tiles(rows, TILE_COLUMNS, start=int(classes.ends[rows.start])):
        yield column, tile, np.maximum(classes.ends[rows] - column, 0)


def find_impostors(Z: Matrix, y: Indices, radius: Vector, stride: int = 1) -> Indices:
    """Each pair of different classes whose squared distance is within either row's `radius`.

    With a stride, only rows that are a multiple of it apart are compared: that fraction of pairs.
    """
    found = []
    for offset in range(stride):
        group = slice(offset, None, stride)
        pairs = close_pairs(Z[group], radius[group], ClassIndex(y[group]).ends, RESOLUTION)
        found.append(pairs * np.uint32(stride) + np.uint32(offset))
    return np.concatenate(found)
