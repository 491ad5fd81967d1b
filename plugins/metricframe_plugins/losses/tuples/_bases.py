"""The directions from which SCML composes its metric."""

import numpy as np

from metricframe.geometry import ClassIndex, nearest, pair_scatter
from metricframe.kernel import Labels, Matrix, Tuples

REGION_SIZES = (10, 20, 50)
"""The rows of each class that make up a region, as in the paper: three scales about each centre."""
CENTRE_ROUNDS = 3
"""Rounds of k-means. The centres need only cover the rows, and need not converge."""
REGION_RIDGE = 0.01
"""Of the mean eigenvalue, as a region has few rows. More would suppress correlated columns."""
NEGLIGIBLE = 1e-9
"""An eigenvalue under this fraction of the largest is only rounding error."""


def find_local_discriminants(data: Labels, count: int) -> Matrix:
    """Up to `count` Fisher discriminants, of regions about the centres of a k-means clustering."""
    X, classes = ClassIndex.sort(data)
    per_centre = len(REGION_SIZES) * max(1, min(len(classes.blocks) - 1, X.shape[1]))
    random = np.random.default_rng(data.seed)
    centres = _find_centres(X, min(-(-count // per_centre), len(X)), random)
    members = [
        block.start + nearest(X[block], max(REGION_SIZES), centres)[1] for block in classes.blocks
    ]
    found = [
        _compute_discriminants([X[rows[centre, :size]] for rows in members])
        for centre in range(len(centres))
        for size in REGION_SIZES
    ]
    return random.permutation(np.concatenate(found))[:count]


def _find_centres(X: Matrix, count: int, random: np.random.Generator) -> Matrix:
    centres = X[random.choice(len(X), count, replace=False)]
    for _ in range(CENTRE_ROUNDS):
        owners = nearest(centres, 1, X)[1][:, 0]
        # Each centre counts as a row of its own cluster, so that none is ever empty.
        np.add.at(centres, owners, X)
        centres /= 1 + np.bincount(owners, minlength=count)[:, None]
    return centres


def _compute_discriminants(groups: list[Matrix]) -> Matrix:
    """Fisher's directions for these groups of rows: at most one fewer than the groups."""
    means = np.array([rows.mean(axis=0) for rows in groups])
    residuals = np.concatenate([rows - mean for rows, mean in zip(groups, means, strict=True)])
    within = residuals.T @ residuals
    within[np.diag_indices_from(within)] += REGION_RIDGE * within.diagonal().mean() or 1
    means -= means.mean(axis=0)
    # The directions lie in the span of these, which leaves an eigenproblem the size of the classes.
    spanning = np.linalg.solve(within, means.T)
    ratios, mixtures = np.linalg.eigh(means @ spanning)
    return (spanning @ mixtures[:, ratios > NEGLIGIBLE * abs(ratios[-1])]).T


def find_separating_directions(data: Tuples, count: int) -> Matrix:
    """Up to `count` directions, along each of which a few random tuples come out right in sum."""
    random, width = np.random.default_rng(data.seed), data.X.shape[1]
    # As many tuples as columns give a scatter of full rank, but each draw must differ.
    size = max(1, min(width, len(data.tuples) // 2))
    found = np.empty((0, width))
    for _ in range(count):
        rows = data.X[random.choice(data.tuples, size, replace=False).ravel()]
        pairs, signs = np.arange(len(rows)).reshape(-1, 2), np.tile([-1.0, 1.0], size)
        gains, directions = np.linalg.eigh(pair_scatter(rows - rows[0], pairs, signs))
        found = np.r_[found, directions.T[gains > NEGLIGIBLE * np.abs(gains).max()]]
        if len(found) >= count:
            break
    return found[:count]
