"""Dimensionality reduction before the metric is solved."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, issparse

from metricframe.geometry import add_factors
from metricframe.kernel import Matrix, Vector
from metricframe.preprocessing.outliers import clip_outlier_rows
from metricframe.preprocessing.sparse import to_dense

MIN_VARIANCE = 1e-12
"""An eigenvalue below this fraction of the largest is rounding error."""
SIGNAL_FRACTION = 1 / 8
"""The fraction of the axes that low-variance discriminant directions may replace."""
SIGNAL_Z_SCORE = 3
"""A direction is discriminant if its correlation exceeds the null maximum by this z-score."""
MAX_EXACT_RESIDUAL_WIDTH = 1024
"""Up to this many columns, the residual is kept exactly; beyond it, as a random projection."""
SKETCH_ROWS = 384
"""A random projection of this width preserves distances to about 4%."""
NONZEROS_PER_COLUMN = 16
"""With fewer nonzeros per column, two words of short texts could collide."""


@dataclass(frozen=True, eq=False)
class Reducer:
    """The map `X @ basis × gain`, on scaled rows."""

    basis: Any
    """Its columns are orthonormal. It is sparse for a screen."""
    gain: float
    kind: str
    """One of "span" (lossless on the training rows), "pca", "sketch" and "screen" (a subset)."""
    n_supervised: int = 0
    """The number of trailing directions that were fitted to the targets."""
    projection: Any = None
    """For sparse rows, whose residuals would be dense: a sparse random projection of those."""

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    def transform(self, X: Matrix) -> Matrix:
        return to_dense(X @ self.basis) * self.gain

    def residuals(self, X: Matrix) -> Matrix:
        """Return the component of each row orthogonal to the basis, after any `projection`."""
        if self.projection is None:
            return (X - X @ self.basis @ self.basis.T) * self.gain
        inside = X @ self.basis @ (self.basis.T @ self.projection)
        return (to_dense(X @ self.projection) - to_dense(inside)) * self.gain

    def to_input_space(self, factor: Matrix, residual_gain: float = 0.0) -> Matrix:
        """Convert a factor on the reduced columns to one on the scaled, with weighted residuals."""
        factor, column_count = factor @ self.basis.T * self.gain, self.basis.shape[0]
        if not residual_gain:
            return factor
        if self.projection is not None:
            return np.r_[factor, residual_gain * self.residuals(eye_array(column_count)).T]
        if column_count <= MAX_EXACT_RESIDUAL_WIDTH:
            return add_factors(factor, residual_gain * self.residuals(np.eye(column_count)))
        sketch = draw_random_projection(column_count, SKETCH_ROWS).T.toarray()
        return np.r_[factor, residual_gain * self.residuals(sketch)]


def draw_random_projection(column_count: int, width: int) -> Any:
    """Return a sparse map to at most `width` near-isometric columns (Kane & Nelson, 2014)."""
    if column_count <= width:
        return eye_array(column_count, format="csr")
    generator, shape = np.random.default_rng(0), (column_count, NONZEROS_PER_COLUMN)
    edges = np.linspace(0, width, NONZEROS_PER_COLUMN + 1).astype(int)
    indices = generator.integers(edges[:-1], edges[1:], shape)
    signs = generator.choice([-1.0, 1.0], shape) / np.sqrt(NONZEROS_PER_COLUMN)
    starts = np.arange(column_count + 1) * NONZEROS_PER_COLUMN
    return csr_array((signs.ravel(), indices.ravel(), starts), (column_count, width))


def compute_explained_fractions(targets: Any, X: Any) -> Vector:
    """Return the fraction of each column's variance along these orthonormal target rows."""
    X = X.astype(float) if issparse(X) else X - X.mean(axis=0, dtype=float)
    mean = X.mean(axis=0)  # Sparse rows are centered after the products.
    projections = to_dense(targets @ X) - np.outer(targets.sum(axis=1), mean)
    total = (X**2).sum(axis=0) - X.shape[0] * mean**2
    return np.square(projections).sum(axis=0) / total.clip(np.finfo(float).tiny)


def fit_screen(scores: Vector, width: int) -> Reducer:
    """Keep the columns that score highest."""
    best = np.sort(np.argsort(-scores, kind="stable")[:width])
    return Reducer(eye_array(len(scores), format="csr")[:, best], 1.0, "screen")


def fit_pca(
    scaled: Matrix,
    width: int,
    *,
    rescale: bool,
    drop_outliers: bool,
    signal_directions: Callable[[Matrix], Matrix] | None = None,
) -> Reducer:
    """Keep the leading principal axes. With `rescale`, their mean variance becomes 1.

    `signal_directions` receives the whitened rows along the remaining axes. It returns directions
    that predict the targets, best first, and these replace the last axes.
    """
    if drop_outliers:
        scaled = clip_outlier_rows(scaled)
    variances, axes = compute_principal_axes(scaled, scaled.shape[1])
    gain = 1 / np.sqrt(variances[:width].mean()) if rescale else 1.0
    if len(variances) <= width:
        return Reducer(axes, gain, "span")
    basis, kept_count = axes[:, :width], width - int(SIGNAL_FRACTION * width)
    if signal_directions and kept_count < width:
        whitener = axes[:, kept_count:] / np.sqrt(variances[kept_count:])
        directions = signal_directions(scaled @ whitener)[: width - kept_count]
        if len(directions):
            replacements = np.c_[
                whitener @ directions.T, axes[:, kept_count : width - len(directions)]
            ]
            basis = np.c_[axes[:, :kept_count], np.linalg.qr(replacements)[0]]
    return Reducer(np.ascontiguousarray(basis), gain, "pca")


def find_discriminant_directions(products: Matrix, row_count: int) -> Matrix:
    """Return the canonical directions that correlate significantly with the targets, best first.

    `products` are those of orthonormal targets (one per row) with whitened columns.
    """
    _, correlations, directions = np.linalg.svd(products / np.sqrt(row_count), full_matrices=False)
    # Between unrelated sets of p and q columns, correlations reach sin(asin √(p/n) + asin √(q/n)).
    angles = np.arcsin(np.sqrt(np.minimum(np.array(products.shape) / row_count, 1)))
    null_maximum = np.sin(min(angles.sum() + SIGNAL_Z_SCORE / np.sqrt(2 * row_count), np.pi / 2))
    return directions[correlations > null_maximum]


def compute_principal_axes(centered: Matrix, count: int) -> tuple[Vector, Matrix]:
    """Return the largest variances and their axes, from the smaller Gram matrix."""
    is_wide = centered.shape[1] > len(centered)
    values, vectors = np.linalg.eigh(centered @ centered.T if is_wide else centered.T @ centered)
    kept = np.flatnonzero(values > MIN_VARIANCE * values[-1])[::-1][:count]
    values, vectors = values[kept], vectors[:, kept]
    axes = centered.T @ vectors / np.sqrt(values) if is_wide else vectors
    return values / len(centered), axes
