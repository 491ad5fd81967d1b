"""Nearest-neighbor search over the rows of an array, by Euclidean distance."""

from metricframe.kernel import Matrix
from metricframe.neighbors.index.approximate import ApproximateIndex
from metricframe.neighbors.index.base import NeighborIndex
from metricframe.neighbors.index.exact import ExactIndex

__all__ = ["ApproximateIndex", "ExactIndex", "NeighborIndex", "build_index", "is_approximate"]

MAX_EXACT_ROW_COUNT = 50_000
"""Up to this many rows, building an approximate index costs more than it is likely to save."""


def is_approximate(kind: str, row_count: int) -> bool:
    """Resolve the `index` parameter: "exact", "approximate", or "auto" to choose by size."""
    return kind == "approximate" or (kind == "auto" and row_count > MAX_EXACT_ROW_COUNT)


def build_index(
    vectors: Matrix, kind: str = "auto", seed: int = 0, allow_float16: bool = True
) -> NeighborIndex:
    """Index float32 `vectors`, which should be centered."""
    if is_approximate(kind, len(vectors)):
        return ApproximateIndex.build(vectors, seed, allow_float16)
    return ExactIndex(vectors)
