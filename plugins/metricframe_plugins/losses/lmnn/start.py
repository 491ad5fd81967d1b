"""Where LMNN's solvers start: at a formula for the metric, scaled on a sample of the triplets."""

from math import ceil

import numpy as np

from metricframe.geometry import (
    Hinge,
    cross_product,
    decompose_spectrum,
    nonzero_rows,
    pair_distances,
)
from metricframe.kernel import Matrix
from metricframe_plugins.losses.lmnn._kernels import get_max_margins
from metricframe_plugins.losses.lmnn.triplets import Triplets
from metricframe_plugins.losses.lmnn.working_set import LMNNWorkingSet

NARROW = 32
"""Up to this many columns, a start at the contrast saves no steps."""
ROWS_PER_COLUMN = 5
"""With fewer, much of the contrast is noise, and a fit that starts there predicts worse."""
START_SCALES = (1.0, 1.3, 1.7, 2.2, 2.8, 3.6, 4.6, 6.0, 7.5)
"""The mean squared distances to targets that the start tries. The wider the data, the higher."""
MIN_GAIN = 0.01
"""The weight that a direction with no contrast starts at: little, but enough to grow from."""
GAIN_POWER = 1.5
"""At 1, the gains are KISSME's against random pairs. LMNN's solution favors contrast more."""
MIN_CONTRAST, MEDIAN_FRACTION = 1.1, 0.9
"""The solution's rank is rarely above the number of axes whose contrast is over both the first and
this fraction of the median contrast."""
RANK_STEP = 16
"""Loops over a multiple of 16 entries run in whole vectors, so a rank is rounded up to one."""


def compute_start_factor(triplets: Triplets, hinge: Hinge) -> Matrix:
    """The contrast at its best scale. With few columns or rows, the whitening replaces it."""
    rows, columns = triplets.X.shape
    if rows < ROWS_PER_COLUMN * columns:
        return triplets.whitened
    factor = triplets.whitened
    if columns > NARROW:
        factor = triplets.scale_to_margin(_compute_contrast_factor(triplets))
    Z, margins = triplets.embedded(nonzero_rows(factor), triplets.dtype)
    # Stretching the metric brings no new impostor within a margin, so one list serves.
    found, step = triplets.probe_impostors(Z, get_max_margins(margins))
    listed = LMNNWorkingSet(triplets, found, hinge, triplets.dtype, step**2)
    distances = pair_distances(Z, listed.pairs)
    scale = min(START_SCALES, key=lambda scale: listed.on_distances(scale * distances)[0])
    return factor * scale**0.5


def _compute_contrast_factor(triplets: Triplets) -> Matrix:
    """The whitening, shrunk along axes where random pairs differ barely more than targets do.

    The axes with the least contrast are rows of zeros, which cost a solver's steps nothing.
    """
    whitener, X = triplets.whitener, triplets.get_rows(triplets.dtype)
    random_scatter = whitener @ (2 * cross_product(X, X) / len(X)) @ whitener.T
    ratios, rotation = decompose_spectrum(random_scatter, triplets.dtype)
    axes = rotation.T @ whitener
    gains = (1 - 1 / ratios.clip(1) + MIN_GAIN) ** GAIN_POWER
    # The whitening's ridge lowers the ratio along a narrow axis, which may yet be needed.
    near = np.einsum("ij,ij->i", axes @ triplets.scatter, axes)
    contrasts = np.divide(ratios, near, out=np.zeros_like(near), where=near > 0)
    minimum = max(MIN_CONTRAST, MEDIAN_FRACTION * float(np.median(contrasts)))
    rank = RANK_STEP * ceil(np.count_nonzero(contrasts > minimum) / RANK_STEP)
    gains[np.argsort(-contrasts)[max(rank, NARROW) :]] = 0
    return np.sqrt(gains)[:, None] * axes
