"""Applying a learned map to rows of any number and precision."""

import numpy as np

from metricframe.geometry.threads import chunks, in_threads
from metricframe.kernel import Indices, Matrix, Vector

CHUNK_ENTRIES = 1 << 21
"""The entries that are centred at once: 16 MB in float64, so a memory map is never copied whole."""


def affine_transform(
    X: Matrix,
    mean: Vector,
    components: Matrix,
    dtype: type = np.float64,
    rows: Indices | None = None,
    normalize: bool = False,
) -> Matrix:
    """`(X[rows] − mean) @ components.T`, centred in float64 and a few rows at a time."""
    result: Matrix = np.empty((len(X if rows is None else rows), len(components)), dtype)

    def fill(part: slice) -> None:
        mapped = (X[part if rows is None else rows[part]] - mean) @ components.T
        result[part] = unit_length(mapped) if normalize else mapped

    in_threads(fill, chunks(len(result), max(1, CHUNK_ENTRIES // X.shape[1])))
    return result


def unit_length(rows: Matrix) -> Matrix:
    """Each row divided by its length. A row of zeros has no direction, and stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))
    lengths = np.where(lengths, lengths, 1).clip(max=np.finfo(rows.dtype).max)
    return rows / lengths.astype(rows.dtype)[:, None]


def median_radius(rows: Matrix) -> float:
    """How far the rows typically lie from their centre; 1 if most of them lie on it."""
    return float(np.median(np.linalg.norm(rows - np.median(rows, axis=0), axis=1))) or 1.0
