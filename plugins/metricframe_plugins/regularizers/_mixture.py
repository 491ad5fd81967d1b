"""A mixture of matrix-variate Gaussians over the blocks of a square matrix.

Blocks are held in one array of shape (p, p, b, b), though some rows and columns of blocks may
be short. Their absent entries are stored as zeros, but never counted as data.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from metricframe.kernel import Indices, Mask, Matrix, Vector

EMPTY = 1e-10
"""The weight under which a component is dropped."""


def compute_block_sides(sources: Indices, size: int) -> Indices:
    """The blocks' sides: one for each run of equal `sources`, or several if it is over `size`."""
    starts = np.flatnonzero(np.r_[True, np.diff(sources) != 0, True])
    return np.concatenate([np.minimum(size, np.arange(run, 0, -size)) for run in np.diff(starts)])


def get_row_mask(sides: Indices) -> Mask:
    """For each row of blocks, which of a full block's rows it has."""
    return np.arange(sides.max()) < sides[:, None]


def to_blocks(M: Matrix, sides: Indices) -> Matrix:
    """`M` as a (p, p, b, b) array of blocks."""
    rows = get_row_mask(sides)
    indices, padded = np.flatnonzero(rows), np.zeros((rows.size, rows.size))
    padded[np.ix_(indices, indices)] = M
    return padded.reshape(*rows.shape, *rows.shape).swapaxes(1, 2)


def from_blocks(blocks: Matrix, sides: Indices) -> Matrix:
    """The inverse of `to_blocks`."""
    rows = get_row_mask(sides).ravel()
    return blocks.swapaxes(1, 2).reshape(len(rows), len(rows))[rows][:, rows]


@dataclass(frozen=True, eq=False)
class Mixture:
    """Under component `k`, each column of a block is drawn from `N(0, covariances[k])`."""

    weights: Vector
    covariances: Matrix
    sides: Indices
    """The height of each row of blocks, which is also the width of each column of them."""
    ridge: float
    """`ξ`, which keeps the covariances from vanishing."""
    prior: float
    """`ν`, the number of pseudo-observations behind the ridge."""

    @classmethod
    def around(cls, M: Matrix, sides: Indices, count: int, ridge: float, prior: float) -> Self:
        """A first guess: the blocks of `M` sorted by magnitude, and cut into `count` groups."""
        squares = (to_blocks(M, sides) ** 2).sum(axis=(2, 3)) / np.outer(sides, sides)
        groups = np.array_split(np.sort(squares, axis=None), min(count, squares.size))
        weights = np.array([len(group) for group in groups]) / squares.size
        offset = ridge / max(prior, 1)
        covariances = np.array([(group.mean() + offset) * np.eye(sides.max()) for group in groups])
        return cls(weights, covariances, sides, ridge, prior)

    @property
    def size(self) -> int:
        """The side of a full block."""
        return self.covariances.shape[-1]

    @cached_property
    def inverses(self) -> tuple[Matrix, Matrix]:
        """For each row of blocks `u` and component `k`: `Σ_k[u]⁻¹`, and `ln det Σ_k[u]`."""
        # The Cholesky factor of a leading part is the leading part of the Cholesky factor.
        lower = np.linalg.cholesky(self.covariances)
        rows = get_row_mask(self.sides)
        roots = np.linalg.inv(lower) * rows[:, None, :, None]
        return roots.mT @ roots, 2 * rows @ np.log(lower.diagonal(0, 1, 2)).T

    def expect(self, M: Matrix) -> tuple[float, Matrix]:
        """The E-step: `Ω(M)`, and the (p, p, components) responsibilities."""
        precisions, log_dets = self.inverses
        blocks = to_blocks(M, self.sides)
        quadratic_forms = _flatten(blocks @ blocks.mT) @ _flatten(precisions).mT
        normalisers = self.sides[:, None] * np.log(2 * np.pi) + log_dets
        with np.errstate(divide="ignore"):
            logs = (
                np.log(self.weights)
                - (quadratic_forms + self.sides[:, None] * normalisers[:, None]) / 2
            )
        totals = np.logaddexp.reduce(logs, axis=-1, keepdims=True)
        full = self.sides.argmax()
        guard = self.ridge * precisions[full].trace(0, 1, 2).sum()
        guard += self.prior * log_dets[full].sum()
        return float(guard / 2 - totals.sum()), np.exp(logs - totals)

    def updated(self, M: Matrix) -> Self:
        """One round of EM, which never raises `Ω(M)`."""
        responsibilities = self.expect(M)[1]
        blocks = to_blocks(M, self.sides)
        scatters = responsibilities.mT @ _flatten(blocks @ blocks.mT)
        counts = (self.sides @ responsibilities)[..., None, None]
        # The absent rows of a short block are missing data, regressed on those that are present.
        short = self.sides < self.size
        regression = self.covariances @ self.inverses[0][short]
        scatters = scatters.reshape(-1, *self.covariances.shape)
        unexplained = self.covariances - regression @ self.covariances
        scatters[short] = regression @ scatters[short] @ regression.mT + counts[short] * unexplained
        weights = responsibilities.mean(axis=(0, 1))
        # With no prior, an empty component's covariance would grow without limit.
        kept = (weights > EMPTY) | (self.prior > 0)
        total = scatters.sum(axis=0)[kept] + self.ridge * np.eye(self.size)
        covariances = (total + total.mT) / 2 / (counts.sum(axis=0)[kept] + self.prior)
        return replace(self, weights=weights[kept] / weights[kept].sum(), covariances=covariances)

    def precisions(self, responsibilities: Matrix) -> Matrix:
        """`P_uv = Σ_k z_uvk Σ_k[u]⁻¹` for each block."""
        mixed = responsibilities @ _flatten(self.inverses[0])
        return mixed.reshape(*mixed.shape[:2], self.size, self.size)


def _flatten(matrices: Matrix) -> Matrix:
    return matrices.reshape(*matrices.shape[:-2], -1)
