"""Shared by plugins: neighbour scans, pair distances and their gradient, the cone."""

from metricframe.geometry.caching import LastResult
from metricframe.geometry.classes import (
    ClassIndex,
    class_means,
    draw_classmates,
    draw_from_other_classes,
    linked_groups,
    within_scatter,
)
from metricframe.geometry.compiling import compiled
from metricframe.geometry.cone import (
    add_factors,
    balanced_whitening,
    decompose_spectrum,
    factorise,
    leading_axes,
    map_spectrum,
    nonzero_rows,
    project_psd,
    symmetrise,
    triangular_whitening,
    whitening,
)
from metricframe.geometry.hinges import Hinge, smoothed_hinge
from metricframe.geometry.nearest_neighbors import nearest
from metricframe.geometry.pairs import (
    as_pairs,
    cross_product,
    embed,
    pair_distances,
    pair_pulls,
    pair_scatter,
    precision,
)
from metricframe.geometry.proximity import close_pairs
from metricframe.geometry.scan import Scan, TileScatter, scan_precision
from metricframe.geometry.simd import WORD_BITS, pack_bits, pop_bit
from metricframe.geometry.sparse_rows import SparseRows
from metricframe.geometry.terms import FactorTerm, PairTerm
from metricframe.geometry.threads import chunks, in_threads, stream

__all__ = [
    "WORD_BITS",
    "ClassIndex",
    "FactorTerm",
    "Hinge",
    "LastResult",
    "PairTerm",
    "Scan",
    "SparseRows",
    "TileScatter",
    "add_factors",
    "as_pairs",
    "balanced_whitening",
    "chunks",
    "class_means",
    "close_pairs",
    "compiled",
    "cross_product",
    "decompose_spectrum",
    "draw_classmates",
    "draw_from_other_classes",
    "embed",
    "factorise",
    "in_threads",
    "leading_axes",
    "linked_groups",
    "map_spectrum",
    "nearest",
    "nonzero_rows",
    "pack_bits",
    "pair_distances",
    "pair_pulls",
    "pair_scatter",
    "pop_bit",
    "precision",
    "project_psd",
    "scan_precision",
    "smoothed_hinge",
    "stream",
    "symmetrise",
    "triangular_whitening",
    "whitening",
    "within_scatter",
]
