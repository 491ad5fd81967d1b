"""Sampling error of a score that is a weighted mean over held-out rows."""

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector

BLOCK_COUNT = 16
"""Two folds then give a standard error to about an eighth of itself."""


def create_block_weights(weights: Vector, peers: Indices) -> Matrix:
    """`values @ result` has a term for each block of peers. Their mean is that of `values`."""
    blocks = np.unique(peers, return_inverse=True)[1] % BLOCK_COUNT
    block_count = blocks.max() + 1
    return np.eye(block_count)[blocks] * (block_count * weights / weights.sum())[:, None]


def compute_standard_error(values: Vector, weights: Vector, peers: Indices) -> float:
    """That of the weighted mean of `values`. Peers are dependent, so they are summed first."""
    deviations = weights * (values - np.average(values, weights=weights)) / weights.sum()
    totals = np.bincount(np.unique(peers, return_inverse=True)[1], deviations)
    clustered = np.square(totals).sum() * len(totals) / max(1, len(totals) - 1)
    # A few large groups can understate it by chance, but dependence seldom lowers it.
    return float(np.sqrt(max(clustered, np.square(deviations).sum())))
