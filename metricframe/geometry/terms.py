"""Base classes for terms that are functions of the embedding, or of listed pairs' distances."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from metricframe.geometry.caching import LastResult
from metricframe.geometry.cone import decompose_spectrum, factorise
from metricframe.geometry.pairs import (
    as_pairs,
    cross_product,
    embed,
    pair_distances,
    pair_pulls,
    pair_scatter,
)
from metricframe.kernel import Indices, Matrix, Term, Vector

MIN_RANK, RANK_STEP = 32, 16
"""Loops over a multiple of 16 entries run in whole vectors, and under 32 they get no faster."""
MAX_KEPT_FRACTION = 0.85
"""Dropping directions costs about a step, which dropping fewer than the rest would not justify."""
MAX_DROPPED_FRACTION = 0.015
"""The fraction of a mean distance that may be dropped, however loose `tol` is."""


class FactorTerm(Term):
    """A term that is written on the factor, as functions of distances are."""

    @abstractmethod
    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        """The value, and the gradient with respect to `M`, at `factorᵀ factor`."""

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return self.on_factor(factorise(M))

    def value(self, factor: Matrix) -> float:
        return self.on_factor(factor)[0]


class PairTerm(FactorTerm):
    """A function of the squared distances of listed pairs. Subclasses write `on_distances`."""

    def __init__(self, X: Matrix, pairs: Indices) -> None:
        self.X, self.pairs = X, as_pairs(pairs)
        self._embedding, self._distances = LastResult[Matrix](), LastResult[Vector]()

    def __copy__(self) -> Self:
        """A copy that keeps none of this term's results, so that its rows may be changed."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self), _embedding=LastResult(), _distances=LastResult())
        return duplicate

    @abstractmethod
    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        """The value, and its derivative in each squared distance."""

    def distances(self, factor: Matrix) -> Vector:
        """The squared distance of each pair. The last result is cached."""
        return self._distances(factor, lambda: pair_distances(self.embedded(factor), self.pairs))

    def embedded(self, factor: Matrix) -> Matrix:
        """`X Lᵀ`."""
        return self._embedding(factor, lambda: embed(self.X, factor))

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        value, derivatives = self._evaluate_pairs(factor)
        return value, pair_scatter(self.X, self.pairs, derivatives)

    @property
    def _depends_only_on_distances(self) -> bool:
        """False if a subclass has added to `on_factor` a term of its own, such as a barrier."""
        return type(self).on_factor is PairTerm.on_factor

    def factor_gradient(self, factor: Matrix) -> tuple[float, Matrix]:
        """The value, and the gradient with respect to `factor`."""
        if not self._depends_only_on_distances:
            value, gradient = self.on_factor(factor)
            return value, 2 * factor @ gradient
        value, derivatives = self._evaluate_pairs(factor)
        contributions = pair_pulls(self.embedded(factor), self.pairs, derivatives)
        return value, 2 * self._backpropagate(contributions)

    def _backpropagate(self, gradient: Matrix) -> Matrix:
        """Convert a gradient in the embedding to one in the factor."""
        return cross_product(gradient, self.X)

    def needed_directions(self, factor: Matrix, tol: float) -> Matrix | None:
        """The principal axes of the embedding, but for the last, which barely add to a distance."""
        if len(factor) <= MIN_RANK or not self._depends_only_on_distances:
            return None
        Z = self.embedded(factor)
        variances, axes = decompose_spectrum(cross_product(Z, Z) / len(Z), Z.dtype.type)
        spare = min(tol, MAX_DROPPED_FRACTION) * self.distances(factor).mean()
        needed = int(np.count_nonzero(2 * np.cumsum(variances) >= spare))
        rank = max(MIN_RANK, RANK_STEP * -(-needed // RANK_STEP))
        return None if rank > MAX_KEPT_FRACTION * len(factor) else axes.T[::-1][:rank]

    def value(self, factor: Matrix) -> float:
        return self._evaluate_pairs(factor)[0]

    def _evaluate_pairs(self, factor: Matrix) -> tuple[float, Vector]:
        value, derivatives = self.on_distances(self.distances(factor))
        return float(value), derivatives

    def cvxpy_distances(self, M: Any) -> Any:
        """The squared distances as an affine expression in the cvxpy variable `M`."""
        import cvxpy

        differences = self.X[self.pairs[:, 0]] - self.X[self.pairs[:, 1]]
        return cvxpy.sum(cvxpy.multiply(differences @ M, differences), axis=1)
