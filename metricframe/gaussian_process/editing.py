"""Updating a posterior after a few rows were added or removed, in the blocks that hold them.

The inducing rows' weights are held fixed. Each update measures how far the edits would have moved
them, and gives up once that exceeds their own uncertainty.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from metricframe.gaussian_process.cholesky import invert_cholesky
from metricframe.gaussian_process.inference import BLOCK_ROWS, ROUNDING
from metricframe.gaussian_process.likelihoods import Moments, Sites
from metricframe.gaussian_process.process import GaussianProcess
from metricframe.kernel import Indices, Matrix, Vector

MAX_DRIFT = 1.0
"""The posterior standard deviations by which the neglected change may move any prediction."""
MAX_CHANGED_BLOCK_FRACTION = 0.25
"""Past this, conditioning on all rows again costs little more."""
MAX_BLOCK_GROWTH = 2
"""A block's size, relative to the largest that a fit makes, at which it must be split again."""


class Edit(NamedTuple):
    """A change of the rows, which are numbered as before it, and then on for the added ones."""

    embedding: Matrix
    """Of all those rows, the removed ones included."""
    kept: Indices
    """The rows that remain, in their new order."""
    added_targets: Matrix
    """As the likelihood takes them."""
    added_weights: Vector


def update_process(process: GaussianProcess, edit: Edit) -> GaussianProcess | None:
    """Return the process on the rows that are kept, or `None` if it must be conditioned again."""
    prior, old = process.prior, process.posterior
    added = np.arange(len(old.noise), len(edit.embedding))
    indices = np.full(len(edit.embedding), -1)
    indices[edit.kept] = np.arange(len(edit.kept))
    blocks = list(old.layout.blocks)
    block_of_added = old.layout.partition.find_blocks(prior.get_coordinates(edit.embedding[added]))
    is_stale = np.array([(indices[rows] < 0).any() for rows in blocks])
    is_stale[block_of_added] = True
    stale = np.flatnonzero(is_stale).tolist()
    for block in stale:
        rows = np.r_[blocks[block], added[block_of_added == block]]
        blocks[block] = rows[indices[rows] >= 0]
    sizes, max_size = list(map(len, blocks)), MAX_BLOCK_GROWTH * prior.block_scale * BLOCK_ROWS
    has_valid_blocks = min(sizes) > 0 and max(sizes) <= max_size
    has_inducing_rows = (indices[old.layout.inducing] >= 0).all()
    if is_stale.mean() > MAX_CHANGED_BLOCK_FRACTION or not (has_valid_blocks and has_inducing_rows):
        return None
    if (observed := _compute_added_sites(process, edit, added)) is None:
        return None

    predicted, sites = observed
    dual, noise = np.r_[old.dual, sites.values], np.r_[old.noise, sites.noise[:, 0]]
    block_weights = old.block_weights.copy()
    # `dual` holds each row's site, less the prior mean, until its block has been solved.
    for block in stale:
        rows = old.layout.blocks[block]
        cross, covariance = _compute_covariances(process, edit.embedding, rows, noise)
        shared = old.block_weights[block] + _project_dual(process, cross, dual[rows])
        dual[rows] = covariance @ dual[rows] + cross.T @ shared
        rows = blocks[block]
        cross, covariance = _compute_covariances(process, edit.embedding, rows, noise)
        factor = invert_cholesky(covariance, np.zeros(len(rows)), prior.kernel.variance)
        dual[rows] = factor.T @ (factor @ (dual[rows] - cross.T @ shared))
        block_weights[block] = shared - _project_dual(process, cross, dual[rows])

    change = (old.block_weights[stale] - block_weights[stale]).sum(axis=0)
    gradient = solve_triangular(old.inducing_factor.astype(float), change, trans="T", lower=True)
    drift = old.precision_factor @ gradient + (0 if process.drift is None else process.drift)
    if not np.linalg.norm(drift, axis=0).max() <= MAX_DRIFT:
        return None
    blocks = [indices[rows] for rows in blocks]
    posterior = replace(
        old,
        layout=replace(old.layout, blocks=blocks, inducing=indices[old.layout.inducing]),
        dual=dual[edit.kept],
        noise=noise[edit.kept],
        block_weights=block_weights,
    )
    held_out = (np.r_[pair][edit.kept] for pair in zip(process.held_out, predicted, strict=True))
    return GaussianProcess(prior, posterior, Moments(*held_out), drift)


def _compute_added_sites(
    process: GaussianProcess, edit: Edit, added: Indices
) -> tuple[Moments, Sites] | None:
    """Return the added rows' predictions, and their sites less the additive part.

    Return `None` if a row contradicts the model: only full propagation can tell whether it is an
    outlier, or has the support of other rows.
    """
    prior, rows, targets = process.prior, edit.embedding[added], edit.added_targets
    if not len(added):
        empty = Moments(*(each[:0] for each in process.held_out))
        return empty, Sites(*empty)
    predicted, likelihood = process.predict_latent(edit.embedding, rows), prior.training_likelihood
    if not likelihood.find_inliers(targets, predicted).all():
        return None
    weights = edit.added_weights / prior.weight_unit
    values, noise = likelihood.compute_sites(targets, weights, predicted)
    return predicted, Sites(values - prior.compute_offsets(rows), noise)


def _compute_covariances(
    process: GaussianProcess, embedding: Matrix, rows: Indices, noise: Vector
) -> tuple[Matrix, Matrix]:
    """Return those of a block's `rows` with the inducing rows, and what these leave unexplained."""
    prior, posterior = process.prior, process.posterior
    inducing, coordinates = (
        prior.get_coordinates(embedding[each]).astype(float)
        for each in (posterior.layout.inducing, rows)
    )
    cross = prior.kernel(inducing, coordinates)
    features = posterior.inducing_factor @ cross
    diagonal = noise[rows] + 10 * ROUNDING * prior.kernel.variance
    return cross, prior.kernel(coordinates) - features.T @ features + np.diag(diagonal)


def _project_dual(process: GaussianProcess, cross: Matrix, dual: Matrix) -> Matrix:
    """Return the inducing rows' weights that a block's exact kernel replaces."""
    factor = process.posterior.inducing_factor
    return factor.T @ (factor @ (cross @ dual))
