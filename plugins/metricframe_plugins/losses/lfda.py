"""Local Fisher discriminant analysis (Sugiyama, 2007)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metricframe.geometry import ClassIndex, chunks, factorise, nearest, symmetrise, whitening
from metricframe.kernel import (
    Labels,
    Loss,
    Matrix,
    Term,
    Vector,
    check_choice,
    check_integer,
    check_number,
)
from metricframe.optimize import ClosedFormTerm
from metricframe_plugins.losses._paired import add_ridge

BLOCK_ENTRIES = 1 << 18
"""Affinities are made this many at a time, which fit in a processor's cache."""
MIN_EXPONENT = -60
"""Smaller affinities change nothing, and their products would be slow subnormal numbers."""
ZERO_DISTANCE_FRACTION = 1e-12
"""A squared distance under this fraction of the class's mean squared length is only rounding."""


@dataclass
class LFDA(Loss):
    """`‖M − S_w⁻¹ S_b S_w⁻¹‖²`, from the local within-class and between-class scatters.

    Attributes:
        n_neighbors: A row's affinity scale is its distance to this neighbour in its class.
        embedding: "weighted" lengthens each discriminant by the root of its Fisher ratio, and
            "plain" does not. "orthonormalized" is a projection onto them, for `n_components`.
        ridge: Added to the eigenvalues of the within-class scatter, as a multiple of their mean.
            If that is singular, at least 0.001 is added.
    """

    n_neighbors: int = 7
    embedding: str = "weighted"
    ridge: float = 0.0

    takes_weights = True

    def validate(self) -> None:
        check_integer("n_neighbors", self.n_neighbors)
        check_choice("embedding", self.embedding, "weighted", "plain", "orthonormalized")
        check_number("ridge", self.ridge)

    def bind(self, data: Labels) -> Term:
        return LFDATerm(data, self)


def compute_local_scatters(data: Labels, n_neighbors: int) -> tuple[Matrix, Matrix]:
    """The local within-class and between-class scatters, divided by the total weight."""
    X, classes = ClassIndex.sort(data)
    fractions = classes.counts / classes.counts.sum()
    X = X - fractions @ X
    within, between = np.zeros((X.shape[1],) * 2), (X.T * fractions) @ X
    for block in classes.blocks:
        class_fraction = fractions[block].sum()
        own_fractions = fractions[block] / class_fraction
        rows = X[block] - own_fractions @ X[block]
        local = class_fraction * _compute_affinity_scatter(rows, own_fractions, n_neighbors)
        within += local
        # The total scatter counted this class's own pairs in full. Swap in their local weights.
        between += (class_fraction - 1) * local - class_fraction**2 * (
            rows.T * own_fractions
        ) @ rows
    return symmetrise(within), symmetrise(between)


def _compute_affinity_scatter(X: Matrix, fractions: Vector, n_neighbors: int) -> Matrix:
    """`½ Σ pᵢ pⱼ Aᵢⱼ v vᵀ` over the centred rows of one class, whose fractions `p` add up to 1."""
    lengths, scatter = np.einsum("ij,ij->i", X, X), np.zeros((X.shape[1],) * 2)
    # A row's duplicates are not its neighbours, so that they act as a weight does.
    distinct, indices = np.unique(X, axis=0, return_inverse=True)
    if len(distinct) < 2:
        return scatter
    squared_radius = nearest(distinct, n_neighbors)[0][indices.ravel(), -1]
    radius = np.sqrt(squared_radius.clip(ZERO_DISTANCE_FRACTION * lengths.mean()))
    for row_block in chunks(len(X), 1 + BLOCK_ENTRIES // len(X)):
        exponents = 2 * X[row_block] @ X.T - lengths[row_block, None] - lengths
        exponents /= np.outer(radius[row_block], radius)
        affinities = np.exp(exponents.clip(MIN_EXPONENT, 0)) * fractions
        contributions = X[row_block] * affinities.sum(axis=1, keepdims=True) - affinities @ X
        scatter += (X[row_block].T * fractions[row_block]) @ contributions
    return scatter


class LFDATerm(ClosedFormTerm):
    """The squared distance from `M` to LFDA's metric."""

    def __init__(self, data: Labels, settings: LFDA) -> None:
        self.data, self.settings = data, settings

    @cached_property
    def discriminants(self) -> tuple[Matrix, Vector]:
        """A row for each direction, from the highest Fisher ratio down, and its weight."""
        within, between = compute_local_scatters(self.data, self.settings.n_neighbors)
        whitener = whitening(add_ridge(self.settings.ridge, within)[0])
        ratios, rotation = np.linalg.eigh(whitener @ between @ whitener)
        directions = rotation.T[::-1] @ whitener
        if self.settings.embedding == "weighted" and ratios[-1] > 0:
            return directions, ratios[::-1].clip(0)
        if self.settings.embedding == "orthonormalized":
            directions = np.linalg.qr(directions.T)[0].T
        return directions, np.ones(len(ratios))

    def formula(self) -> Matrix:
        directions, weights = self.discriminants
        return (directions.T * weights) @ directions

    def minimiser(self, penalties: Sequence[tuple[float, Term]], max_rank: int | None) -> Matrix:
        factor = super().minimiser(penalties, None)
        if max_rank is None:
            return factor
        # The longest directions are those of least variance. LFDA keeps those that separate best.
        directions = self.discriminants[0]
        on_leading = factor @ np.linalg.inv(directions)[:, :max_rank]
        return factorise(on_leading.T @ on_leading) @ directions[:max_rank]
