"""Gaussian inference under a covariance that is low rank plus block diagonal.

The low-rank part is the Nyström approximation on inducing rows, beside any additive features. The
rest of the kernel is kept within blocks of near neighbors. With one block and no inducing rows,
this is the exact Gaussian process.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from metricframe.gaussian_process.cholesky import invert_cholesky, multiply_lower
from metricframe.gaussian_process.likelihoods import Moments, Sites
from metricframe.gaussian_process.matern import Matern
from metricframe.gaussian_process.partition import Partition
from metricframe.gaussian_process.peers import PeerTerms, compute_peer_terms, predict_without_peers
from metricframe.geometry import in_threads
from metricframe.kernel import Indices, Matrix, Vector

MAX_EXACT_ROWS = 1500
BLOCK_ROWS, INDUCING_ROWS = 600, 400
MAX_CACHED_ROWS = 40_000
"""Up to this many rows, the blocks' matrices stay in memory. More rows are processed in segments of
this size, with blocks and inducing sets half as large."""
INDUCING_JITTER = 1e-4
"""The noise variance of an inducing value, as a fraction of the prior variance."""
ROUNDING = 1e-6
"""The relative error of a float32 product. A diagonal is raised by this fraction to cover it."""
MIN_VARIANCE = 1e-6


class RowSource(Protocol):
    """A matrix, or an object that computes its rows on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Matrix: ...


@dataclass(frozen=True, eq=False)
class Layout:
    """The division of rows into blocks, and the inducing rows."""

    partition: Partition
    blocks: list[Indices]
    inducing: Indices

    @classmethod
    def fit(cls, coordinates: Matrix, precisions: Vector, seed: int, block_scale: int = 1) -> Self:
        """Inducing rows are drawn in proportion to their sites' `precisions`."""
        generator, count = np.random.default_rng(seed), len(coordinates)
        if count <= block_scale * MAX_EXACT_ROWS:
            return cls(*Partition.fit(coordinates, count, generator), np.zeros(0, np.intp))
        factor = block_scale if count <= MAX_CACHED_ROWS / block_scale else 1
        divisor = 1 if count <= MAX_CACHED_ROWS else 2
        keys = generator.exponential(size=count) / precisions
        inducing = np.argsort(keys)[: factor * INDUCING_ROWS // divisor]
        return cls(*Partition.fit(coordinates, factor * BLOCK_ROWS // divisor, generator), inducing)


class Inference(NamedTuple):
    """The posterior for one set of sites."""

    dual: Matrix
    """`Σ⁻¹ y`, for each row."""
    weights: Matrix
    """The mean weights of the Nyström features, then of the additive features."""
    block_weights: Matrix
    """For each block, the Nyström weights less the part that the block's exact kernel replaces."""
    precision_factor: Matrix
    """The inverse Cholesky factor of the weights' precision."""
    cavity: Moments
    """Each row's latent values given all other rows."""
    held_out: Moments
    """The same given the rows that are not its peers."""


class _Whitened(NamedTuple):
    """A block, multiplied by the inverse Cholesky factor of its covariance."""

    factor: Matrix
    features: Matrix
    values: Matrix


class BlockCovariance:
    """The prior covariance of the latent values at a set of rows.

    `additive` are features whose weights have a standard normal prior.
    """

    def __init__(
        self, kernel: Matern, coordinates: Matrix, layout: Layout, additive: RowSource | None = None
    ) -> None:
        self.kernel, self.coordinates, self.layout = kernel, coordinates, layout
        self.additive = coordinates[:, :0] if additive is None else additive
        self.is_cached = len(coordinates) <= MAX_CACHED_ROWS
        self._inducing = coordinates[layout.inducing]
        self._priors: dict[int, tuple[Matrix, Matrix]] = {}

    @cached_property
    def inducing_factor(self) -> Matrix:
        """The inverse Cholesky factor of the inducing rows' covariance."""
        if not len(self._inducing):
            return np.zeros((0, 0), self.coordinates.dtype)
        jitter = np.full(len(self._inducing), INDUCING_JITTER * self.kernel.variance)
        return np.ascontiguousarray(invert_cholesky(self.kernel(self._inducing), jitter))

    def get_prior(self, block: int) -> tuple[Matrix, Matrix]:
        """A block's low-rank features, and the covariance that they leave unexplained."""
        if block in self._priors:
            return self._priors[block]
        rows = self.layout.blocks[block]
        coordinates, features = self.coordinates[rows], self.additive[rows]
        covariance = self.kernel(coordinates)
        if len(self._inducing):
            cross = self.kernel(self._inducing, coordinates)
            nystroem = multiply_lower(self.inducing_factor, cross).T
            covariance -= nystroem @ nystroem.T
            features = np.hstack([nystroem, features])
        if self.is_cached:
            self._priors[block] = features, covariance
        return features, covariance

    def _list_segments(self) -> Iterator[tuple[int, ...]]:
        blocks = self.layout.blocks
        size = len(blocks) if self.is_cached else MAX_CACHED_ROWS // max(map(len, blocks))
        return batched(range(len(blocks)), max(1, size), strict=False)

    def infer(
        self, sites: Sites, mean: Matrix | float = 0.0, peers: Indices | None = None
    ) -> Inference:
        """Condition on `sites`, about a prior `mean`. Equal `peers` are held out together."""
        blocks, dtype, values = self.layout.blocks, self.coordinates.dtype, sites.values - mean
        noise = sites.noise[:, 0] + 10 * ROUNDING * self.kernel.variance
        kept: dict[int, _Whitened] = {}

        def whiten(block: int) -> _Whitened:
            features, covariance = self.get_prior(block)
            factor = invert_cholesky(covariance, noise[blocks[block]], self.kernel.variance)
            targets = values[blocks[block]].astype(dtype)
            return _Whitened(factor, multiply_lower(factor, features), factor @ targets)

        def accumulate(block: int) -> tuple[Matrix, Matrix]:
            whitened = whiten(block)
            if self.is_cached:
                kept[block] = whitened
            return whitened.features.T @ whitened.features, whitened.features.T @ whitened.values

        inducing_count = len(self.inducing_factor)
        width = inducing_count + self.additive[:1].shape[1]
        gram, moments = np.zeros((width, width)), np.zeros((width, values.shape[1]))
        for segment in self._list_segments():
            for block_gram, block_moments in in_threads(accumulate, segment):
                gram += block_gram
                moments += block_moments
        exact_factor = invert_cholesky(gram, 1 + ROUNDING * gram.diagonal())
        weights = exact_factor.T @ (exact_factor @ moments)
        precision_factor = exact_factor.astype(dtype)

        dual, precisions = np.empty(values.shape), np.empty((len(values), 1))
        block_weights = np.empty((len(blocks), inducing_count, values.shape[1]))

        def solve(block: int) -> PeerTerms | None:
            rows = blocks[block]
            factor, features, targets = kept.pop(block) if self.is_cached else whiten(block)
            residuals = targets - features @ weights.astype(dtype)
            dual[rows] = factor.T @ residuals
            block_weights[block] = (weights - features.T @ residuals)[:inducing_count]
            whitened = multiply_lower(precision_factor, features.T).T
            leverage = multiply_lower(factor, whitened, transpose=True)
            own = np.einsum("ij,ij->j", factor, factor)
            precisions[rows, 0] = np.maximum(own - np.vecdot(leverage, leverage), ROUNDING * own)
            if peers is None or not has_peers[rows].any():
                return None
            return compute_peer_terms(rows, peers, has_peers, factor, leverage, dual)

        has_peers = np.zeros(0, bool) if peers is None else np.bincount(peers)[peers] > 1
        residuals, variances = np.empty_like(dual), np.empty_like(precisions)
        for segment in self._list_segments():
            terms = [each for each in in_threads(solve, segment) if each is not None]
            rows = np.concatenate([blocks[block] for block in segment])
            residuals[rows], variances[rows] = dual[rows] / precisions[rows], 1 / precisions[rows]
            if terms and peers is not None:
                predict_without_peers(terms, peers, residuals, variances)

        def to_moments(residuals: Matrix, variances: Matrix) -> Moments:
            return Moments(
                sites.values - residuals, (variances - noise[:, None]).clip(MIN_VARIANCE)
            )

        cavity = to_moments(dual / precisions, 1 / precisions)
        held_out = to_moments(residuals, variances)
        return Inference(dual, weights, block_weights, precision_factor, cavity, held_out)
