"""A method that is only a formula for the metric, as a loss that takes any regularizer."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.geometry.cone import factorise, symmetrise
from metricframe.kernel import Matrix, Proximable, Term
from metricframe.optimize.duality import linearize


class ClosedFormTerm(Term):
    """`‖M − K‖²`, where a subclass's `formula` gives `K`.

    Alone, or with one regularizer whose prox keeps to the cone, the `direct` solver takes it and
    nothing is iterated. With other regularizers it is an ordinary smooth, convex loss.
    """

    convex = True

    @abstractmethod
    def formula(self) -> Matrix:
        """`K`, computed once. Any negative eigenvalues are set to zero in the solution."""

    @cached_property
    def target(self) -> Matrix:
        """`K`, made symmetric."""
        return symmetrise(self.formula())

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        offset = M - self.target
        return float(np.vdot(offset, offset)), 2 * offset

    def has_minimiser(self, penalties: Sequence[tuple[float, Term]]) -> bool:
        exact = all(isinstance(term, Proximable) and term.exact_on_cone for _, term in penalties)
        return exact and len(penalties) <= 1

    def minimiser(self, penalties: Sequence[tuple[float, Term]], max_rank: int | None) -> Matrix:
        M = self.target
        if penalties:
            [(weight, term)] = penalties
            assert isinstance(term, Proximable)
            M = term.prox(M.copy(), weight / 2)  # A prox has ½‖M − K‖², which is half of this loss.
        return factorise(M)[:max_rank]

    def start(self) -> Matrix:
        factor = factorise(self.target)
        return factor if factor.any() else np.eye(len(factor))

    def scatter(self) -> Matrix:
        # The loss is already round in M, so there is nothing to whiten.
        return np.eye(len(self.target))

    def gradient_at_zero(self) -> Matrix:
        return -2 * self.target

    def minorant(self, factor: Matrix, tol: float) -> tuple[float, Matrix]:
        return linearize(self, factor)

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.sum_squares(M - self.target), []
