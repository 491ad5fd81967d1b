"""The hyperparameters of a Gaussian process with one length scale for all coordinates."""

from typing import NamedTuple

import numpy as np

from metricframe.gaussian_process.evidence import BatchCovariance
from metricframe.gaussian_process.likelihoods import Moments
from metricframe.gaussian_process.observations import Observations, differentiate_batch
from metricframe.kernel import Matrix, Vector

BATCH_ROWS = 256
STEP_COUNT = 30
LEARNING_RATE = 0.4
DECAY = 0.8
"""Of the mean squared gradient, by whose root a step is divided."""


class IsotropicFit(NamedTuple):
    """Hyperparameters, with scales in the inverse units of the coordinates."""

    scale: float
    """The inverse length scale."""
    linear_scale: float
    """The prior standard deviation of each linear coefficient."""
    parameters: Vector
    """Those of the kernel, then that of the likelihood."""


def fit_isotropic(
    coordinates: Matrix,
    observations: Observations,
    generator: np.random.Generator,
    has_linear_part: bool = False,
) -> IsotropicFit:
    """Maximize the marginal likelihood of random and local batches, by RMSProp.

    With `has_linear_part`, the `coordinates` must be centered.
    """
    count, norms = len(coordinates), np.vecdot(coordinates, coordinates)
    radius = np.median(np.linalg.norm(coordinates - coordinates.mean(axis=0), axis=1)) or 1.0
    parameters, squares = np.zeros((2, 6))
    linear_unit = has_linear_part * observations.amplitude / radius
    cavity = observations.build_likelihood(0).get_prior_cavity(observations.targets)
    for step in range(STEP_COUNT):
        keys = generator.random(count)
        if step % 2:
            keys = norms - 2 * coordinates @ coordinates[generator.integers(count)]
        rows = np.argpartition(keys, min(count, BATCH_ROWS) - 1)[:BATCH_ROWS]
        scaled = coordinates[rows] * np.float32(np.exp(parameters[0]) / radius)
        scaled -= scaled.mean(axis=0)
        kernel = observations.build_kernel(parameters[2:-1])
        linear = coordinates[rows] if has_linear_part else scaled[:, :0]
        linear *= np.exp(parameters[1]) * linear_unit
        covariance = BatchCovariance(kernel, scaled, linear)
        start = Moments(cavity.mean[rows], cavity.variance[rows])
        batch, derivative = differentiate_batch(
            covariance, observations, parameters[-1], rows, start
        )
        cavity.mean[rows], cavity.variance[rows] = batch.cavity
        in_scale = 2 * np.vdot(batch.laplacian @ scaled, scaled)
        in_linear_scale = np.vdot(batch.additive, linear)
        gradient = np.r_[in_scale, in_linear_scale, batch.variances * kernel.variances, derivative]
        gradient[:-1] += 0.1 * parameters[:-1] / count
        squares += (1 - DECAY) * (gradient**2 - squares)
        scale = np.sqrt(squares / (1 - DECAY ** (step + 1))) + 1e-9
        parameters -= LEARNING_RATE * (1 - step / STEP_COUNT) * gradient / scale
    scales = np.exp(parameters[:2]) * [1 / radius, linear_unit]
    return IsotropicFit(float(scales[0]), float(scales[1]), parameters[2:])
