"""Reducing rows that are too wide to decompose, to principal axes and ridge directions."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import issparse, vstack

from metricframe.kernel import Matrix
from metricframe.preprocessing.iterative import (
    MIN_VARIANCE,
    CenteredRows,
    encode_targets,
    find_leading_axes,
    orthonormalize,
    solve_ridge,
)
from metricframe.preprocessing.outliers import clip_outlier_rows
from metricframe.preprocessing.reduction import Reducer

AXIS_ENTRIES, TARGET_ENTRIES = 1 << 21, 1 << 24
"""The basis, and so the model, has at most about this many entries per kind of direction."""
MIN_DIRECTIONS = 32
"""Of each kind, however many columns there are."""
MAX_AXES = 128
"""Half of the default `max_dim`, which leaves the other half to the ridge directions."""
AXES_PER_CLASS, MIN_CLASS_AXES = 4, 64
"""A few classes need fewer axes: more of them only slow the fit."""
GRAM_RIDGE = 1e-9
"""It makes duplicate rows factorizable, and separates them by less than float32 resolves."""


def fit_sketch(
    scaled: Any, y: Any, max_dim: int, min_dim: int, rescale: bool, seed: int
) -> Reducer:
    """Keep the leading principal axes, and the directions of a ridge regression of `y`.

    `y` holds class indices or regression targets, or is `None`. Only dense rows must be centered.
    """
    generator, column_count = np.random.default_rng(seed), scaled.shape[1]
    scaled = clip_outlier_rows(scaled)
    total = float(scaled.multiply(scaled).sum() if issparse(scaled) else np.vdot(scaled, scaled))
    # The ridge is the mean eigenvalue of the smaller Gram matrix, so dividing by it makes that 1.
    unit = np.sqrt(total / min(scaled.shape))
    centered = CenteredRows.from_rows((scaled / unit).astype(np.float32))

    max_targets = min(max(TARGET_ENTRIES // column_count, MIN_DIRECTIONS), max_dim // 2)
    targets: Matrix = np.empty((scaled.shape[0], 0), np.float32)
    max_axes = MAX_AXES
    if y is not None and max_targets:
        is_multiclass = y.ndim == 1 and y.dtype.kind != "f"
        if is_multiclass:
            classes, y = np.unique(y, return_inverse=True)
            max_axes = int(np.clip(AXES_PER_CLASS * len(classes), MIN_CLASS_AXES, MAX_AXES))
        targets = encode_targets(y, y.max() + 1, max_targets, generator)
    axis_count = max(min(AXIS_ENTRIES // column_count, max_axes), MIN_DIRECTIONS, min_dim)
    axis_count = min(axis_count, max_dim - targets.shape[1])
    values, axes = find_leading_axes(centered, axis_count, generator)
    basis = np.c_[axes, _orthogonalize(solve_ridge(centered, targets, values, axes), axes)]
    gain = 1 / (unit * centered.multiply(basis).std()) if rescale else 1.0
    supervised_count = basis.shape[1] - len(values)
    return Reducer(np.ascontiguousarray(basis, float), float(gain), "sketch", supervised_count)


def embed_in_query_span(reference: Any, queries: Any) -> tuple[Matrix, Matrix]:
    """Return dense forms of these sparse rows that keep every distance from a query.

    They are centered on `reference`, whose last column is its distance from the queries' span. The
    distances among reference rows are not kept: that would take a column for each of them.
    """
    from sklearn.utils.extmath import safe_sparse_dot

    rows, count = vstack([reference, queries], format="csr"), reference.shape[0]
    mean = np.asarray(reference.mean(axis=0)).ravel()
    norms, offsets = (rows * rows).sum(axis=1), rows @ mean - mean @ mean / 2
    products = safe_sparse_dot(rows, queries.T.tocsr(), dense_output=True)
    products -= offsets[:, None] + offsets[count:]
    ridge = GRAM_RIDGE * (norms[count:] + mean @ mean) + np.finfo(float).tiny
    factor = np.linalg.cholesky(products[count:] + np.diag(ridge))
    inside = solve_triangular(factor, products[:count].T, lower=True, check_finite=False).T
    outside = (norms - 2 * offsets)[:count] - np.vecdot(inside, inside)
    return np.c_[inside, np.sqrt(outside.clip(0))], np.pad(factor, [(0, 0), (0, 1)])


def _orthogonalize(directions: Matrix, axes: Matrix) -> Matrix:
    """Return an orthonormal basis for the part of `directions` that is orthogonal to `axes`."""
    directions = directions / np.linalg.norm(directions, axis=0).clip(np.finfo(np.float32).tiny)
    directions -= axes @ (axes.T @ directions)
    return orthonormalize(directions, MIN_VARIANCE)
