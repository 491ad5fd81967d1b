"""Whether one candidate's lead over another is more than the noise between splits."""

import numpy as np

from metricframe.kernel import Vector

SCORE_DECIMALS = 10
"""Differences past this are rounding error."""


def compute_lead(scores: Vector, other: Vector) -> float:
    """By how many standard errors the first of two sets of paired scores is ahead."""
    if not (np.isfinite(scores).all() and np.isfinite(other).all()):
        return np.inf if scores.mean() > other.mean() else -np.inf
    gains = (scores - other).round(SCORE_DECIMALS)
    if not gains.mean():
        return 0.0
    with np.errstate(divide="ignore"):
        return float(gains.mean() * np.sqrt(max(len(gains) - 1, 1)) / gains.std())
