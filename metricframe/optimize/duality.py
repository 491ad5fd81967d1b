"""How far a fit can be from the optimum, proved by a lower bound and with no second solver."""

import numpy as np

from metricframe.kernel import Conjugable, Matrix, Minorisable, Problem, Term, evaluate

MAX_GAP = 0.25
"""A larger gap reflects a weak regularizer, and not the accuracy of the fit."""


def optimality_gap(problem: Problem, factor: Matrix, objective: float, tol: float) -> float | None:
    """An upper bound on `(objective − optimum) / |objective|`, or `None` if it is loose or costly.

    One regularizer is minimised exactly against a plane under all the other terms.
    """
    penalties = [penalty for penalty in problem.penalties if penalty.weight]
    if not (problem.loss.convex and isinstance(problem.loss, Minorisable) and penalties):
        return None
    if not all(isinstance(term, Conjugable) for _, term in penalties):
        return None
    constant, loss_gradient = problem.loss.minorant(factor, tol)
    planes = [linearize(term, factor) for _, term in penalties]
    lower_bounds = []
    for exact, (weight, term) in enumerate(penalties):
        others = [(penalties[i].weight, plane) for i, plane in enumerate(planes) if i != exact]
        assert isinstance(term, Conjugable)
        lower_bounds.append(
            term.lower_bound(
                constant + sum(w * offset for w, (offset, _) in others),
                loss_gradient + sum(w * gradient for w, (_, gradient) in others),
                weight,
            )
        )
    gap = max(objective - max(lower_bounds), 0.0) / abs(objective) if objective else 0.0
    return gap if gap <= MAX_GAP else None


def linearize(term: Term, factor: Matrix) -> tuple[float, Matrix]:
    """`(c, G)` such that the plane `c + ⟨G, M⟩` touches `term` at `factorᵀ factor`.

    A convex term never falls below it, so a smooth convex loss can use this as its `minorant`.
    """
    value, gradient = evaluate(term, factor)
    return value - float(np.vdot(factor @ gradient, factor)), gradient
