"""Principal axes and ridge regression from matrix products alone, in float32.

The rows may be sparse, so they are never centered or copied into a dense array.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from metricframe.kernel import Matrix, Vector
from metricframe.preprocessing.reduction import compute_principal_axes

POWER_STEPS = 2
"""The axes need not be exact: they only have to capture most of the leading variance."""
RIDGE_STEPS = 12
"""Conjugate gradient steps. With the leading axes deflated, few are needed."""
MIN_VARIANCE = 1e-6
"""In float32, a variance below this fraction of the largest is rounding error."""
TARGET_QUANTILES = (0.005, 0.995)
"""Regression targets are clipped to these, so that no outlier determines a direction."""


@dataclass(frozen=True, eq=False)
class CenteredRows:
    """Products with `rows − mean`."""

    rows: Any
    mean: Vector

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        return cls(rows, rows.T @ np.full(rows.shape[0], 1 / rows.shape[0], np.float32))

    def multiply(self, matrix: Matrix) -> Matrix:
        return self.rows @ matrix - self.mean @ matrix

    def multiply_transposed(self, matrix: Matrix) -> Matrix:
        return self.rows.T @ (matrix - matrix.mean(axis=0))


def encode_targets(
    y: Any, class_count: int, max_count: int, generator: np.random.Generator
) -> Matrix:
    """Return standardized regression targets, or class indicators; at most `max_count` columns."""
    if y.dtype.kind == "f" or y.ndim == 2:
        targets = y.reshape(len(y), -1).astype(float)
        if y.dtype.kind == "f":
            targets = targets.clip(*np.quantile(targets, TARGET_QUANTILES, axis=0))
            targets -= targets.mean(axis=0)
            targets /= np.where(targets.any(axis=0), targets.std(axis=0), 1)
        if targets.shape[1] > max_count:
            targets = targets @ generator.standard_normal((targets.shape[1], max_count))
        return targets.astype(np.float32)
    if class_count > max_count:
        return generator.standard_normal((class_count, max_count), np.float32)[y]
    return np.eye(class_count, dtype=np.float32)[y, int(class_count == 2) :]


def find_leading_axes(
    centered: CenteredRows, count: int, generator: np.random.Generator
) -> tuple[Vector, Matrix]:
    """Approximate the Gram matrix's leading eigenvalues and axes, by subspace iteration."""
    row_count, column_count = centered.rows.shape
    scores: Matrix = generator.standard_normal((row_count, min(count, row_count)), np.float32)
    for _ in range(POWER_STEPS):
        scores = _decorrelate(centered.multiply(centered.multiply_transposed(scores)))
    axes = orthonormalize(centered.multiply_transposed(scores))
    if not axes.size:
        return np.empty(0, np.float32), np.empty((column_count, 0), np.float32)
    variances, rotation = compute_principal_axes(centered.multiply(axes), count)
    return variances * row_count, axes @ rotation


def solve_ridge(
    centered: CenteredRows,
    targets: Matrix,
    values: Vector,
    axes: Matrix,
    ridge: Any = 1.0,
    weights: Vector | None = None,
    tolerance: float = 0.0,
) -> Matrix:
    """Solve a weighted ridge regression for all targets at once, by conjugate gradients.

    `values` and `axes` come from `find_leading_axes`, and precondition the solve. `ridge` is one
    penalty, or one per target. The iteration stops early once every squared residual norm is
    below `tolerance` times its initial value.
    """
    row_weights = np.float32(1) if weights is None else weights[:, None]
    shrinkage = (values[-1:, None] + ridge) / (values[:, None] + ridge) - 1
    residual = centered.multiply_transposed(row_weights * targets)
    coefficients, step = np.zeros_like(residual), np.zeros_like(residual)
    tiny, previous = np.finfo(np.float32).tiny, np.ones(targets.shape[1], np.float32)
    for iteration in range(RIDGE_STEPS):
        preconditioned = residual + axes @ (shrinkage * (axes.T @ residual))
        size = np.einsum("ij,ij->j", residual, preconditioned)
        if not iteration:
            threshold = tolerance * size
        elif (size < threshold).all():
            break
        step = preconditioned + step * (size / previous)
        product = centered.multiply_transposed(row_weights * centered.multiply(step))
        product += ridge * step
        length = size / np.einsum("ij,ij->j", step, product).clip(tiny)
        coefficients += length * step
        residual -= length * product
        previous = size.clip(tiny)
    return coefficients


def orthonormalize(columns: Matrix, min_variance: float = 0.0) -> Matrix:
    """Return a basis for the column span, without directions of less than `min_variance`."""
    # The second pass corrects the rounding error of the first.
    return _decorrelate(_decorrelate(columns, min_variance), min_variance)


def _decorrelate(columns: Matrix, min_variance: float = 0.0) -> Matrix:
    values, vectors = np.linalg.eigh((columns.T @ columns).astype(float))
    kept = values > max(MIN_VARIANCE * values.max(initial=0), min_variance)
    return columns @ (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
