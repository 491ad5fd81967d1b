"""Checking with cvxpy whether a metric can be improved."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metricframe.kernel import (
    Conic,
    Majorisable,
    Matrix,
    Problem,
    Stopping,
    Term,
    choose_solver,
    evaluate,
)
from metricframe.optimize.duality import linearize
from metricframe.optimize.majorization import majorised

ACCURACY = 1e-4
"""The gap that a solver is held to, unless it states its own `accuracy`."""
GRADIENT_TOLERANCE = 1e-4
"""Well above the error of central differences, and well below that of a wrong formula."""


class Examination(NamedTuple):
    """An objective beside the least value of a convex problem that touches it."""

    kind: str
    objective: float
    reference: float
    gap: float
    """Their difference, relative to the part of the objective that depends on `M`."""
    gradient_error: float
    """The largest among the gradients that the check relied on."""
    reference_accuracy: float
    """cvxpy's own measure of its relative error."""

    def within(self, tolerance: float) -> bool:
        """Whether the check is passed."""
        close = abs(self.gap) <= tolerance and self.reference_accuracy <= tolerance
        return close and self.gradient_error <= GRADIENT_TOLERANCE


@dataclass(eq=False)
class ProximalModel(Term):
    """`constant + ⟨derivative, M⟩ + (stiffness / 2) ‖M − anchor‖²`."""

    constant: float
    derivative: Matrix
    anchor: Matrix
    stiffness: float

    convex = True

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        proximal_gradient = self.stiffness * (M - self.anchor)
        value = (
            self.constant
            + np.vdot(self.derivative, M)
            + np.vdot(proximal_gradient, M - self.anchor) / 2
        )
        return float(value), self.derivative + proximal_gradient

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        proximity = cvxpy.sum_squares(np.sqrt(self.stiffness / 2) * (M - self.anchor))
        return self.constant + cvxpy.trace(self.derivative @ M) + proximity, []


def examine(problem: Problem, factor: Matrix) -> Examination:
    """Check `factorᵀ factor` against cvxpy, in the strongest way that the terms allow.

    A: the problem itself is solved. B: its convex bound at this point is. C: a term that cvxpy
    cannot express is replaced by its tangent plane, plus a proximal term at this point.
    """
    bound, offset = majorised(problem, factor)
    value, M = bound.objective(factor), factor.T @ factor
    size = bound.size(value)
    # So stiff that to move by the metric's own size costs half of the objective.
    stiffness = size / float(np.vdot(M, M) or 1)
    terms, errors = [], []
    for weight, term in bound.terms:
        if not (term.convex and isinstance(term, Conic)):
            errors.append(gradient_error(term, factor))
            term = ProximalModel(*linearize(term, factor), M, stiffness / (weight or 1))
        terms.append(term)
    convex = replace(bound.with_terms(terms), start=factor)
    solution = choose_solver("cvxpy", convex).solve(convex, Stopping(max_iter=500))
    minimum = convex.objective(solution.factor)
    bounded = any(isinstance(term, Majorisable) for _, term in problem.terms)
    kind = "C" if errors else "B" if bounded else "A"
    gap = (value - minimum) / size
    assert solution.accuracy is not None
    max_error = max(errors, default=0.0)
    return Examination(kind, value + offset, minimum + offset, gap, max_error, solution.accuracy)


def gradient_error(term: Term, factor: Matrix, seed: int = 0) -> float:
    """How far the gradient is from central differences along a few random lines, relatively."""
    value, gradient = evaluate(term, factor)
    # Near the cube root of float64's precision, where rounding and truncation errors balance.
    size = 1e-6 * float(np.linalg.norm(factor) or 1) / np.sqrt(factor.size)
    steps = np.random.default_rng(seed).normal(scale=size, size=(5, *factor.shape))
    measured = np.array([term.value(factor + step) - term.value(factor - step) for step in steps])
    analytic = np.array([4 * np.vdot(factor @ gradient, step) for step in steps])
    # Where the term is flat, differences hold nothing but rounding.
    rounding_error = 1e-8 * max(abs(value), term.least_size)
    return float(
        np.linalg.norm(measured - analytic) / np.hypot(np.linalg.norm(measured), rounding_error)
    )
