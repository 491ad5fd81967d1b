"""What a solver is given, and what it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from metricframe.kernel.data import Matrix
from metricframe.kernel.terms import Term, evaluate, factor_gradient


class Weighted(NamedTuple):
    """A term and its multiplier in the objective."""

    weight: float
    term: Term


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize `loss(M) + Σ weight × penalty(M)` over positive semidefinite `M`."""

    loss: Term
    penalties: tuple[Weighted, ...]
    """The regularizers; each weight already includes `alpha`."""
    start: Matrix
    """A factor to start from."""
    scatter: Matrix
    """The scatter of the data's differences; whitening it makes the loss well conditioned."""
    max_rank: int | None = None
    """The rank that is requested or that suffices. A solver that can keep to it should."""
    warm: bool = False
    """Whether `start` already solves a nearby problem."""

    @property
    def terms(self) -> tuple[Weighted, ...]:
        """The loss, then the penalties."""
        return (Weighted(1.0, self.loss), *self.penalties)

    def with_terms(self, terms: Iterable[Term]) -> Self:
        """The same problem with a surrogate for each of `self.terms`."""
        loss, *others = terms
        pairs = zip(self.penalties, others, strict=True)
        return replace(self, loss=loss, penalties=tuple(Weighted(p.weight, t) for p, t in pairs))

    def objective(self, factor: Matrix) -> float:
        """The objective at `factorᵀ factor`."""
        return float(sum(weight * term.value(factor) for weight, term in self.terms))

    def evaluate(self, factor: Matrix) -> tuple[float, Matrix]:
        """The objective and its gradient in `M`, at `factorᵀ factor`."""
        return self._total(evaluate, factor)

    def factor_gradient(self, factor: Matrix) -> tuple[float, Matrix]:
        """The objective and its gradient with respect to `factor`."""
        return self._total(factor_gradient, factor)

    def _total(
        self, differentiate: Callable[[Term, Matrix], tuple[float, Matrix]], factor: Matrix
    ) -> tuple[float, Matrix]:
        value, gradient = differentiate(self.loss, factor)
        for weight, term in self.penalties:
            penalty, penalty_gradient = differentiate(term, factor)
            value, gradient = value + weight * penalty, gradient + weight * penalty_gradient
        return value, gradient

    def size(self, value: float) -> float:
        """What tolerances are relative to, at this value of the objective."""
        return max(abs(value), self.loss.least_size)

    def negligible(self, change: float, value: float, tol: float) -> bool:
        """Whether a change in the objective, at this value, is within `tol`."""
        return change <= tol * self.size(value)


@dataclass(frozen=True)
class Stopping:
    """When a solver should stop: at a relative accuracy of about `tol`, or at `max_iter` steps."""

    tol: float = 1e-3
    max_iter: int = 1000


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's result, `M = factorᵀ factor`, and how it got there."""

    factor: Matrix
    converged: bool
    n_iter: int
    history: tuple[float, ...] = ()
    """The objective at each point tried, as the solver saw it, whether or not it stayed there."""
    accuracy: float | None = None
    """The solver's own measure of its relative error, if it has one."""
