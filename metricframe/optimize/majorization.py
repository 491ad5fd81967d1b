"""The convex problem that lies above a non-convex one and touches it at a point."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metricframe.kernel import Majorisable, Matrix, Problem, Term, Weighted


@dataclass
class Constant(Term):
    """A term that every solver accepts, and that moves no minimiser."""

    level: float = 0.0
    conic_size: int = 0

    convex = True
    exact_on_cone = False

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return self.level, np.zeros_like(M)

    def prox(self, V: Matrix, step: float) -> Matrix:
        return V

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.Constant(self.level), []


def majorised(problem: Problem, factor: Matrix) -> tuple[Problem, float]:
    """Each term that has a bound replaced by it, and the offset that was taken off the total.

    A penalty's bound can carry a large constant of either sign, beside which a relative tolerance
    means nothing. Without the offset, each of them is zero at `M = 0`.
    """
    bound = problem.with_terms(
        term.majorise(factor) if isinstance(term, Majorisable) else term
        for _, term in problem.terms
    )
    offset = sum(
        weight * new.value(np.zeros_like(factor))
        for (weight, new), (_, old) in zip(bound.penalties, problem.penalties, strict=True)
        if isinstance(old, Majorisable)
    )
    shift = (Weighted(1.0, Constant(-offset)),) if offset else ()
    return replace(bound, penalties=bound.penalties + shift), offset


def majorised_skeleton(problem: Problem) -> Problem:
    """The shape of `majorised(problem)` with nothing evaluated, to put before solvers."""
    return problem.with_terms(
        Constant(conic_size=term.conic_size) if isinstance(term, Majorisable) else term
        for _, term in problem.terms
    )
