"""Seeded corruption of training data. Each function returns new arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from metricframe.kernel import DataError, Indices, Matrix, check_choice, check_number

KINDS = ("flips", "confusions", "features", "outliers")
BOX_WIDENING = 3
"""Then most outliers lie outside the range of any one column."""


def flip_labels(y: ArrayLike, rate: float, seed: int = 0) -> NDArray[Any]:
    """Give exactly `round(rate × n)` rows a different class, drawn uniformly."""
    classes, codes = _encode_classes(y)
    random = np.random.default_rng(seed)
    rows = random.permutation(len(codes))[: _count_fraction(len(codes), rate)]
    codes[rows] += random.integers(1, len(classes), len(rows))
    return classes[codes % len(classes)]


def confuse_labels(X: ArrayLike, y: ArrayLike, rate: float, seed: int = 0) -> NDArray[Any]:
    """Give exactly `round(rate × n)` rows the class that looks most like their own.

    That is the class with the nearest mean, in standardised columns.
    """
    classes, codes = _encode_classes(y)
    X = np.asarray(X, float)
    deviation = X.std(axis=0)
    means = np.array([X[codes == code].mean(axis=0) for code in range(len(classes))])
    means /= np.where(deviation > 0, deviation, 1)
    distances = cdist(means, means)
    np.fill_diagonal(distances, np.inf)
    rows = np.random.default_rng(seed).permutation(len(codes))[: _count_fraction(len(codes), rate)]
    codes[rows] = distances.argmin(axis=1)[codes[rows]]
    return classes[codes]


def perturb_features(
    X: ArrayLike, sigma: float = 0.2, seed: int = 0, reference: ArrayLike | None = None
) -> Matrix:
    """Add Gaussian noise of `sigma` times each column's standard deviation.

    To corrupt test rows, pass the clean training rows as `reference`: the deviations are theirs.
    """
    check_number("sigma", sigma)
    X = np.asarray(X, float)
    deviation = np.asarray(X if reference is None else reference, float).std(axis=0)
    return X + sigma * deviation * np.random.default_rng(seed).normal(size=X.shape)


def add_outliers(
    X: ArrayLike, y: ArrayLike, rate: float, seed: int = 0, pool: ArrayLike | None = None
) -> tuple[Matrix, NDArray[Any]]:
    """Append `round(rate × n)` rows with labels drawn uniformly from the existing classes.

    They come from `pool`, or else from the bounding box of `X` widened threefold about its centre.
    """
    X = np.asarray(X, float)
    random = np.random.default_rng(seed)
    count = _count_fraction(len(X), rate)
    if pool is None:
        low, high = X.min(axis=0), X.max(axis=0)
        offsets = random.uniform(-0.5, 0.5, (count, X.shape[1]))
        outliers = (low + high) / 2 + BOX_WIDENING * (high - low) * offsets
    else:
        pool = np.asarray(pool, float)
        outliers = random.choice(pool, count, replace=count > len(pool))
    return np.r_[X, outliers], np.concatenate([y, random.choice(np.unique(y), count)])


def corrupt(
    kind: str, X: ArrayLike, y: ArrayLike, level: float, seed: int = 0
) -> tuple[Matrix, NDArray[Any]]:
    """`X` and `y` after the noise of this kind: "flips", "confusions", "features" or "outliers"."""
    check_choice("noise", kind, *KINDS)
    X, y = np.array(X, float), np.array(y)
    if kind == "flips":
        return X, flip_labels(y, level, seed)
    if kind == "confusions":
        return X, confuse_labels(X, y, level, seed)
    if kind == "features":
        return perturb_features(X, level, seed), y
    return add_outliers(X, y, level, seed)


def _count_fraction(total: int, rate: float) -> int:
    check_number("rate", rate, 0, 1, "[]")
    return round(rate * total)


def _encode_classes(y: ArrayLike) -> tuple[NDArray[Any], Indices]:
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise DataError("Labels can be flipped only if there are at least two classes.")
    return classes, codes
