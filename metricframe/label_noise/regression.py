"""Outliers among regression targets: a quick screening, and a graded trust."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import beta, softmax, stdtrit

from metricframe.gaussian_process.targets import TargetTransform
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.neighbors.averaging import Neighbors

NEIGHBOR_COUNT = 21
"""Their median is reliable even if a third of them are outliers."""
MAX_DEVIATIONS = 9
"""Screening rejects residuals past this many median deviations, or six standard deviations."""
SCALE_QUANTILE, MIN_SCALE = 0.8, 0.02
"""The quantile of the absolute residuals that is their scale, and its lower bound as a fraction of
the targets' own scale."""
MIN_BIN_ROWS, MAX_BIN_COUNT = 100, 20
"""The scale is estimated in bins of the prediction."""
DEGREES_OF_FREEDOM, OUTLIER_RATES = (1, 2, 4), (0.002, 0.02)
"""The hypotheses on the tails of the correct targets' residuals, and on the fraction of errors."""
OUTLIER_DEGREES, OUTLIER_SCALE = 0.25, 10.0
"""The Student-t distribution of the wrong targets' scaled residuals, of any magnitude."""
COVERAGE = 0.95


class TargetAudit(NamedTuple):
    """The result for each row."""

    trust: Vector
    expected: Matrix
    """The columns are the prediction, and the bounds that hold `COVERAGE` of correct targets."""


def screen_targets(X: Matrix, y: Vector, groups: Indices) -> Vector:
    """Return 1 for each target that is consistent with those of its neighbors, and else 0."""
    neighbor_targets = find_neighbor_targets(X, y, groups)
    expected = np.median(neighbor_targets, axis=1)
    residuals = np.abs(y - expected)
    # The noise often grows with the target, so its scale is local too.
    local = np.median(np.abs(neighbor_targets - expected[:, None]), axis=1)
    overall = np.median(residuals[residuals > 0]) if residuals.any() else 1
    return (residuals <= MAX_DEVIATIONS * np.maximum(local, overall)).astype(float)


def find_neighbor_targets(X: Matrix, y: Vector, groups: Indices) -> Matrix:
    """The targets of each row's neighbors in other groups, or its own if those are too few."""
    distances, rows = Neighbors(X, X, (groups, groups)).find_nearest(NEIGHBOR_COUNT)
    return y[:, None] if len(y) <= NEIGHBOR_COUNT or np.isinf(distances).any() else y[rows]


def audit_targets(y: Vector, predicted: Vector) -> TargetAudit:
    """Bayes' rule for a mixture of Student-t residuals and gross errors.

    `predicted` holds predictions that did not use the row's own target.
    """
    transform = TargetTransform.fit(y[:, None])
    centers = transform.apply(predicted.clip(y.min(), y.max())[:, None])[:, 0]
    latent = transform.apply(y[:, None])[:, 0]
    residuals, deviations = latent - centers, np.abs(latent - np.median(latent))
    target_scale = np.quantile(deviations[deviations > 0], SCALE_QUANTILE) if np.ptp(y) else 1
    scales = _estimate_scales(centers, residuals).clip(MIN_SCALE * target_scale)
    scores = (residuals / scales).clip(-1e12, 1e12)
    outlier_densities = _compute_t_density(scores, OUTLIER_DEGREES, scale=OUTLIER_SCALE)
    densities = [
        _compute_t_density(scores, df, scale=1 / stdtrit(df, (1 + SCALE_QUANTILE) / 2))
        for df in DEGREES_OF_FREEDOM
    ]
    trusts, evidences = [], []
    for inlier_densities, rate in product(densities, OUTLIER_RATES):
        marginals = (1 - rate) * inlier_densities + rate * outlier_densities
        trusts.append((1 - rate) * inlier_densities / marginals)
        evidences.append(np.log(marginals).sum())
    trust = (softmax(evidences) @ np.array(trusts)).clip(0, 1)
    levels = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    quantiles = np.quantile(scores, levels, weights=trust, method="inverted_cdf")
    bounds = transform.invert(centers[:, None] + scales[:, None] * quantiles)
    return TargetAudit(trust, np.c_[predicted, bounds])


def _estimate_scales(centers: Vector, residuals: Vector) -> Vector:
    """Each row's scale, interpolated between those of rows with similar predictions."""
    bin_count = np.clip(len(centers) // MIN_BIN_ROWS, 1, MAX_BIN_COUNT)
    bins = np.array_split(np.argsort(centers, kind="stable"), bin_count)
    knots = [np.median(centers[rows]) for rows in bins]
    scales = [np.quantile(np.abs(residuals[rows]), SCALE_QUANTILE) for rows in bins]
    return np.interp(centers, knots, scales)


def _compute_t_density(values: Vector, degrees: float, scale: float) -> Vector:
    """Student's t. Importing `scipy.stats` for it would add half a second to a command."""
    kernel = (1 + np.square(values / scale) / degrees) ** (-(degrees + 1) / 2)
    return kernel / (scale * np.sqrt(degrees) * beta(0.5, degrees / 2))
