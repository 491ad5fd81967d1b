"""The likelihood of an error floor: the error rate that remains in the most confident rows.

Errors from class overlap vanish as confidence grows, and errors from random label flips do not.
Each curve here is one floor plus the overlap of one pair of Gaussian classes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from metricframe.kernel import Matrix, Vector

BIN_EDGES = np.array([0, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
"""Quantiles of confidence, from the most confident row. The first bins determine the floor."""
FLOORS = np.linspace(0.01, 0.8, 64) ** 2
"""The grid of floors. It is denser near zero, where a rate has a smaller standard error."""
SCALES = np.geomspace(0.15, 6, 20)
"""Standard deviations of the log-odds, from uninformative features to separated classes."""
MEANS = np.linspace(-1.5, 5, 20)
"""Means of the log-odds, in standard deviations. That of a rare class is negative."""
MIN_SCALE_RATIO = 0.7
"""Label errors only reduce the separation, so the scale is at least this fraction of it."""
CONFIDENT_OVERLAP = 0.01
"""The error rate from overlap up to which the first bin counts as a confident region."""
MIN_LOG_LIKELIHOOD = -150
"""Relative to the maximum, so that a product over the strata does not underflow."""


class FloorLikelihoods(NamedTuple):
    """Each has a row for all curves, then one for those with a confident region, by floor."""

    separate: Matrix
    """By stratum first, if each has its own curve."""
    shared: Matrix
    """Of all strata, if they have one curve. Its scale is that of the product of `separate`."""


def compute_floor_likelihoods(
    counts: Matrix, errors: Matrix, separations: Vector, class_count: int
) -> FloorLikelihoods:
    """The likelihood of each of `FLOORS`, from the rows and errors by stratum and bin.

    `separations` are the distances between the labeled classes, in standard deviations.
    """
    overlap, log_probabilities = _tabulate_curves(class_count)
    fits = np.tensordot(np.c_[errors, counts - errors].astype(np.float32), log_probabilities, 1)
    fits -= fits.max(axis=(1, 2, 3), keepdims=True)

    def average_curves(fit: Matrix, separation: float) -> Matrix:
        is_plausible = min(MIN_SCALE_RATIO * separation, SCALES[-1] / 2) <= SCALES
        likelihoods = np.exp(fit[:, is_plausible].clip(MIN_LOG_LIKELIHOOD), dtype=float)
        is_confident = overlap[0, is_plausible] < CONFIDENT_OVERLAP
        return np.array([likelihoods.mean(axis=(1, 2)), likelihoods[:, is_confident].mean(axis=1)])

    separate = np.array(list(map(average_curves, fits, separations, strict=True)))
    return FloorLikelihoods(separate, average_curves(fits.sum(axis=0), float(separations.mean())))


@lru_cache(maxsize=4)
def _tabulate_curves(class_count: int) -> tuple[Matrix, Matrix]:
    """The overlap by bin, scale and shape; and with each floor, the log-probability of outcomes."""
    quantiles = (BIN_EDGES[1:] + BIN_EDGES[:-1])[:, None, None] / 2
    # An uncertain row has between one and all other classes as alternatives.
    alternatives = np.geomspace(1, class_count - 1, min(class_count - 1, 3)).repeat(len(MEANS))
    means = np.resize(MEANS, len(alternatives))
    log_odds = SCALES[:, None] * (means - ndtri(quantiles * ndtr(means)))
    overlap, floors = alternatives / (alternatives + np.exp(log_odds)), FLOORS[:, None, None]
    # A wrong label may agree with a wrong prediction.
    curves = floors + (1 - floors * class_count / (class_count - 1)) * overlap[:, None]
    return overlap, np.log(np.r_[curves, 1 - curves]).astype(np.float32)
