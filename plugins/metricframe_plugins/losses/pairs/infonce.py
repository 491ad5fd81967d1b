"""InfoNCE (van den Oord, Li & Vinyals, 2018) on cosines in the metric."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from metricframe.geometry import (
    LastResult,
    chunks,
    cross_product,
    linked_groups,
    pair_pulls,
    precision,
    stream,
)
from metricframe.kernel import DataError, Indices, Loss, Matrix, Pairs, Term, Vector, check_number
from metricframe_plugins.losses._softmax import MIN_LOGIT, SoftmaxTerm

BLOCK_ROWS = 256
"""Anchors that meet every row at once: enough for a matrix product to run at its peak."""
NEGLIGIBLE = {np.float32: 1e-4, np.float64: 1e-14}
"""The gradient skips a negative that has less than this fraction of an average anchor's weight."""
MIN_LENGTH = 1e-3
"""This fraction of the mean squared length is added to each: a cosine is discontinuous at 0."""


@dataclass
class InfoNCE(Loss):
    """`−mean ln` of a match's probability in a softmax of cosines with all rows not linked to it.

    Attributes:
        scale: The cosines' multiplier. The higher, the more only the max_cosines negatives count.
    """

    scale: float = 30.0

    supervision = ("pairs",)
    takes_weights = True
    uses_cosine = True
    prior_mean = "identity"
    max_dim = 512  # An embedding's low-variance directions separate hard negatives.
    max_rows = 10_000  # The time of a step grows as their square.
    strengths = (3e-2, 2e-3, 2e-4)  # Few, since each step of a solve scans all the rows.

    def validate(self) -> None:
        check_number("scale", self.scale, ends="()")

    def bind(self, data: Pairs) -> Term:
        if not data.similar.any():
            raise DataError("The infonce loss learns from similar pairs, and there are none.")
        weights = np.ones(len(data.pairs)) if data.weights is None else data.weights
        return InfoNCETerm(data.X, data.pairs[data.similar], weights[data.similar], self.scale)


class InfoNCETerm(SoftmaxTerm):
    """Each match counts both ways. A further term holds the scale, which cosines ignore."""

    least_size = 1.0  # In nats. Below that, it only sharpens matches that already rank first.

    def __init__(self, X: Matrix, matches: Indices, weights: Vector, scale: float) -> None:
        super().__init__(X)
        directed = np.r_[matches, matches[:, ::-1]]
        order = np.argsort(directed[:, 0], kind="stable")
        self.scale, self.matches = scale, directed[order]
        self.fractions = np.tile(weights, 2)[order] / (2 * weights.sum())
        self.anchors, self.owners = np.unique(self.matches[:, 0], return_inverse=True)
        """The distinct first rows of `matches`, and which of them each match has."""
        self.groups = linked_groups(matches, len(X))
        self.euclidean_length = float(np.vdot(X, X)) / len(X) or 1.0

    def start(self) -> Matrix:
        return np.eye(self.X.shape[1])

    def scatter(self) -> Matrix:
        # The loss's curvature follows the second moments, and the penalty's is isotropic.
        moments = cross_product(self.X, self.X) / len(self.X)
        return moments + self.start() * (self.euclidean_length / len(moments))

    def floor_and_force(self) -> tuple[Matrix, Matrix]:
        return self.start(), -self._float32_term.on_factor(self.start())[1]

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        return self._float32_term if precision(tol) is np.float32 else self

    @cached_property
    def _float32_term(self) -> Self:
        """The same loss in float32, on rows in units that it can hold."""
        term = copy(self)
        term.X = (self.X / np.sqrt(self.euclidean_length)).astype(np.float32)
        term.euclidean_length, term._gradient = 1.0, LastResult()
        return term

    def value(self, factor: Matrix) -> float:
        return self.factor_gradient(factor)[0]

    def _sweep(self, Z: Matrix, points: Matrix) -> tuple[float, Matrix]:
        squares = np.einsum("ij,ij->i", Z, Z)
        mean_square = float(squares.mean())
        if not 0 < mean_square < np.inf:
            return np.inf, np.zeros_like(points)
        lengths = np.sqrt(squares + MIN_LENGTH * self.euclidean_length)[:, None]
        units, shrunk = Z / lengths, points / lengths

        def sweep(row_block: slice) -> tuple[float, Matrix, Vector]:
            # A cosine's derivative in a row is (uⱼ − c uᵢ) / length, which is a pull and a stretch.
            cost, pairs, cosines, derivatives = self._compute_cosine_derivatives(units, row_block)
            stretches = np.bincount(pairs.ravel(), (derivatives * (1 - cosines)).repeat(2), len(Z))
            return cost, pair_pulls(shrunk, pairs, -derivatives / 2), stretches / 2

        value, contributions, stretches = 0.0, np.zeros_like(points), np.zeros(len(Z))
        for cost, block_contributions, block_stretches in stream(
            sweep, chunks(len(self.anchors), BLOCK_ROWS)
        ):
            value += cost
            contributions += block_contributions
            stretches += block_stretches
        contributions = (contributions + stretches[:, None].astype(Z.dtype) * shrunk) / lengths
        drift = float(np.log(mean_square / self.euclidean_length))
        return value + drift**2, contributions + 2 * drift / (mean_square * len(Z)) * points

    def _compute_cosine_derivatives(
        self, units: Matrix, row_block: slice
    ) -> tuple[float, Indices, Vector, Vector]:
        """These anchors' cost, the pairs that it depends on, their cosines and its derivatives."""
        anchors = self.anchors[row_block]
        own = slice(*np.searchsorted(self.owners, [row_block.start, row_block.stop]))
        matches, fractions, owners = (
            self.matches[own],
            self.fractions[own],
            self.owners[own] - row_block.start,
        )

        cosines = units[anchors] @ units.T
        # Linked rows get a cosine so far under any real one that their softmax weight is zero.
        is_linked = self.groups[anchors, None] == self.groups
        is_linked[owners, matches[:, 1]] = True
        cosines[is_linked] = MIN_LOGIT / self.scale - 1
        max_cosines = cosines.max(axis=1)
        odds = cosines - max_cosines[:, None]
        odds *= self.scale
        np.exp(np.maximum(odds, MIN_LOGIT, out=odds), out=odds)
        totals = odds.sum(axis=1)

        matched = np.einsum("ij,ij->i", units[matches[:, 0]], units[matches[:, 1]])
        log_odds = np.log(totals)[owners] + self.scale * (max_cosines[owners] - matched)
        costs = np.logaddexp(0, log_odds.astype(float))
        contributions = self.scale * fractions * -np.expm1(-costs)
        odds *= (np.bincount(owners, contributions) / totals)[:, None].astype(odds.dtype)
        minimum = NEGLIGIBLE[odds.dtype.type] * self.scale / len(self.anchors)
        hard = np.divmod(np.flatnonzero(odds > minimum), len(units))
        pairs = np.r_[matches, np.c_[anchors[hard[0]], hard[1]]]
        return (
            float(fractions @ costs),
            pairs,
            np.r_[matched, cosines[hard]],
            np.r_[-contributions, odds[hard]],
        )
