"""Helpers shared by the built-in feature maps."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from metricframe.geometry import chunks
from metricframe.kernel import DataError, FeatureData, Indices, Matrix, Vector

type Target = Indices | Vector | None
"""See `FeatureData.target`."""

BLOCK_ROWS = 1024
"""Rows per block: with a few hundred features, a block fits in the CPU cache."""


def select_weighted_rows(data: FeatureData) -> tuple[Matrix, Target, Vector]:
    """Return the rows of positive weight, their targets, and their frequency weights."""
    X, target, weights = data.X, data.target, data.weights
    if weights is None:
        return X, target, np.ones(len(X))
    if not (kept := weights > 0).all():
        X, weights, target = X[kept], weights[kept], None if target is None else target[kept]
    # Weights that sum to 1 must not make every category infrequent.
    return X, target, weights / min(float(weights.mean()), 1.0)


def transform_in_blocks(
    transform: Callable[[Matrix], Matrix], X: Matrix, width: int, dtype: DTypeLike = float
) -> Matrix:
    """Apply `transform` to one row block at a time, which bounds its temporary memory."""
    features = np.empty((len(X), width), dtype)
    for rows in chunks(len(X), BLOCK_ROWS):
        features[rows] = transform(X[rows])
    return features


def check_column_count(X: Matrix, expected: int) -> None:
    """Reject a matrix whose width differs from the training matrix's."""
    if X.shape[1] != expected:
        raise DataError(f"X has {X.shape[1]} columns, but the model expects {expected}.")
