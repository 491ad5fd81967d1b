"""Retrieval scores of an embedding. They do not depend on its scale."""

import numpy as np
from numpy.typing import ArrayLike

from metricframe.geometry import chunks, in_threads, linked_groups, nearest, pair_distances
from metricframe.kernel import Indices, Matrix, Vector, check_integer

TILE_ENTRIES = 2**19
"""How many distances are held at once."""


def _center_rows(gallery: ArrayLike, queries: ArrayLike) -> tuple[Matrix, Matrix]:
    """Both in float64, about the gallery's median: unlike the mean, it keeps exact ties exact."""
    gallery, queries = np.asarray(gallery, float), np.asarray(queries, float)
    center = np.median(gallery, axis=0)
    return gallery - center, queries - center


def average_precisions(
    gallery: ArrayLike, gallery_labels: ArrayLike, queries: ArrayLike, query_labels: ArrayLike
) -> Vector:
    """For each query, the mean precision at the gallery rows of its class; NaN if there is none.

    Rows at the same distance enter the ranking together.
    """
    gallery_labels, query_labels = np.asarray(gallery_labels), np.asarray(query_labels)
    gallery, queries = _center_rows(gallery, queries)
    half_norms = np.einsum("ij,ij->i", gallery, gallery) / 2
    precisions = np.full(len(queries), np.nan)

    def rank(rows: slice) -> None:
        # A query's own norm would not change its ranking.
        for row, distances in enumerate(half_norms - queries[rows] @ gallery.T, rows.start):
            relevant = np.sort(distances[gallery_labels == query_labels[row]])
            if len(relevant):
                retrieved = np.sort(distances).searchsorted(relevant, "right")
                precisions[row] = np.mean(relevant.searchsorted(relevant, "right") / retrieved)

    in_threads(rank, chunks(len(queries), max(1, TILE_ENTRIES // len(gallery))))
    return precisions


def mean_average_precision(
    gallery: ArrayLike, gallery_labels: ArrayLike, queries: ArrayLike, query_labels: ArrayLike
) -> float:
    """The mean of `average_precisions` over the queries that have one; NaN if none does."""
    precisions = average_precisions(gallery, gallery_labels, queries, query_labels)
    return np.nan if np.isnan(precisions).all() else float(np.nanmean(precisions))


def rank_matches(rows: Matrix, matches: Indices, depth: int) -> Matrix:
    """For each member of each match, return its partner's rank among the rows not linked to it.

    Ties count against the partner, and a rank past `depth` is infinite.
    """
    rows = rows - rows.mean(axis=0, dtype=float)
    groups = linked_groups(matches, len(rows))
    queries, partners = matches.ravel(), matches[:, ::-1].ravel()
    found, indices = nearest(rows, depth + 1, rows[queries], (groups[queries], groups))
    # Measured again by differences, as the matches are, so that ties are exact.
    other_distances = pair_distances(rows, np.c_[queries.repeat(indices.shape[1]), indices.ravel()])
    is_ahead = (
        other_distances.reshape(found.shape) <= pair_distances(rows, matches).repeat(2)[:, None]
    )
    ranks = 1 + np.sum(is_ahead & np.isfinite(found) & (indices != partners[:, None]), axis=1)
    return np.where(ranks <= depth, ranks, np.inf).reshape(-1, 2)


def knn_accuracy(
    gallery: ArrayLike,
    gallery_labels: ArrayLike,
    queries: ArrayLike,
    query_labels: ArrayLike,
    n_neighbors: int = 3,
    weights: Vector | None = None,
) -> float:
    """The fraction of queries whose label is the most frequent among their nearest `gallery` rows.

    Ties in distance go to the earlier row, and ties in frequency to the lowest label.
    """
    from scipy.stats import mode  # Slow to import, and a default fit does not need it.

    check_integer("n_neighbors", n_neighbors)
    classes, codes = np.unique(gallery_labels, return_inverse=True)
    gallery, queries = _center_rows(gallery, queries)
    _, neighbors = nearest(gallery, n_neighbors, queries)
    return float(
        np.average(classes[mode(codes[neighbors], axis=1).mode] == query_labels, weights=weights)
    )
