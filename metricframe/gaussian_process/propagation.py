"""Expectation propagation on all training rows: first within small blocks, then globally."""

import numpy as np

from metricframe.gaussian_process.evidence import BatchCovariance
from metricframe.gaussian_process.inference import BlockCovariance, Inference, Layout, RowSource
from metricframe.gaussian_process.likelihoods import Likelihood, Moments, Sites
from metricframe.gaussian_process.matern import Matern
from metricframe.gaussian_process.partition import Partition
from metricframe.geometry import in_threads
from metricframe.kernel import Indices, Matrix, Vector

LOCAL_ROWS = 256
"""Blocks of up to this size, each alone, give the first sites at a fraction of a sweep's cost."""
MAX_SWEEPS = 2
SITE_TOLERANCE = 0.1
"""EP stops when an update would change the sites' precisions by less than this fraction."""


def run_propagation(
    kernel: Matern,
    likelihood: Likelihood,
    coordinates: Matrix,
    targets: Matrix,
    weights: Vector,
    *,
    additive: RowSource | None = None,
    offsets: Matrix | None = None,
    peers: Indices | None = None,
    seed: int = 0,
    block_scale: int = 1,
) -> tuple[BlockCovariance, Sites, Inference]:
    """Fit the sites of `latent = offsets + Matérn + additive @ weights`.

    The moments in the result include `offsets`.
    """
    start = likelihood.get_prior_cavity(targets)
    offsets = np.broadcast_to(0.0, start.mean.shape) if offsets is None else offsets
    sites = likelihood.compute_sites(targets, weights, start)

    def fit_block(rows: Indices) -> None:
        features = coordinates[rows, :0] if additive is None else additive[rows]
        covariance = BatchCovariance(kernel, coordinates[rows], features, offsets[rows])
        cavity = Moments(offsets[rows], start.variance[rows])
        sweep_count = likelihood.sweep_count + 1
        fitted = covariance.propagate(likelihood, targets[rows], weights[rows], cavity, sweep_count)
        sites.values[rows], sites.noise[rows] = fitted[0]

    in_threads(fit_block, Partition.fit(coordinates, LOCAL_ROWS, np.random.default_rng(seed))[1])
    layout = Layout.fit(coordinates, 1 / sites.noise[:, 0], seed, block_scale)
    prior = BlockCovariance(kernel, coordinates, layout, additive)
    for remaining in reversed(range(MAX_SWEEPS if prior.is_cached else 1)):
        inference = prior.infer(sites, offsets, peers)
        cavity = sites.include_duplicates(inference.cavity, weights)
        updated = likelihood.compute_sites(targets, weights, cavity)
        change = np.abs(1 / updated.noise - 1 / sites.noise).sum() / (1 / sites.noise).sum()
        if not remaining or change < SITE_TOLERANCE:
            break
        sites = sites.move_toward(updated)
    return prior, sites, inference
