"""Majorise and minimise: one loop for every term that is not convex but has a convex bound."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from metricframe.kernel import (
    Majorisable,
    Matrix,
    Problem,
    Solution,
    Solver,
    Stopping,
    Term,
    Weighted,
    accepting,
    choose_solver,
    installed,
)
from metricframe.optimize import majorised, majorised_skeleton

INITIAL_TOL = 1e-3
"""The tolerance for the first bounds, which are soon replaced."""
GAIN_FRACTION = 0.1
"""A bound is solved to this fraction of the last round's gain, so that its error hides no gain."""
TIGHTENING = 0.01
"""A coarse solve that gains nothing is near the solution, so the next is this much tighter."""
LAST_TIGHTENING = 0.1
"""A solve at `tol` can raise the objective. If one this much tighter does too, em stops."""


@dataclass
class EM(Solver):
    """Replaces each such term by a bound that touches it, lowers that, and repeats.

    A solution that would raise the objective is not taken.

    Attributes:
        inner: The solver for the bounds, given as `solver` itself is. With "auto", the bound
            of a concave regularizer is renewed at every inner step.
    """

    inner: Any = "auto"

    cost = 20
    keeps_to_basis = True  # The bounds keep the loss, so the inner solver enforces it.

    def validate(self) -> None:
        if self.inner != "auto":
            installed().create("solver", self.inner)

    def objections(self, problem: Problem) -> list[str]:
        if not any(isinstance(term, Majorisable) for _, term in problem.terms):
            return ["no term needs a convex bound"]
        if self.inner == "auto":
            return (
                [] if accepting(majorised_skeleton(problem)) else ["no solver accepts the bounds"]
            )
        inner = installed().create("solver", self.inner)
        reasons = inner.all_objections(majorised_skeleton(problem))
        return [f"for its inner solver, {reason}" for reason in reasons]

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        factor, lowest = problem.start, problem.objective(problem.start)
        history, tol, warm, inner = [lowest], max(stopping.tol, INITIAL_TOL), problem.warm, None
        for n_iter in range(1, stopping.max_iter + 1):
            bound, offset = majorised(problem, factor)
            if self.inner == "auto":
                bound = _use_moving_tangents(problem, bound)
            inner = inner or choose_solver(self.inner, bound)
            step = inner.solve(replace(bound, start=factor, warm=warm), replace(stopping, tol=tol))
            value = problem.objective(step.factor)
            history.append(value)
            gain, size = lowest - value, lowest - offset
            level = problem.negligible(abs(gain), size, stopping.tol) and np.isfinite(gain)

            if gain > 0:
                settled = (
                    level and _compute_relative_change(factor, step.factor) ** 2 <= stopping.tol
                )
                factor, lowest, warm = step.factor, value, True
                if settled and tol <= stopping.tol:
                    return Solution(factor, step.converged, n_iter, tuple(history))
                # A bound need be solved only a little better than the last round's gain.
                required = GAIN_FRACTION * gain / (abs(value - offset) or 1)
                tol = min(tol, max(stopping.tol, required))
            elif level and tol <= stopping.tol:
                return Solution(factor, step.converged, n_iter, tuple(history))
            elif tol > stopping.tol:
                tol = max(stopping.tol, tol * TIGHTENING)
            elif tol == stopping.tol:
                tol *= LAST_TIGHTENING
            else:
                return Solution(factor, False, n_iter, tuple(history))
        return Solution(factor, False, stopping.max_iter, tuple(history))


@dataclass
class _MovingTangent(Term):
    """A concave term's tangent plane, recomputed wherever it is evaluated."""

    term: Term

    smooth = False

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return self.term.value_and_gradient(M)


def _use_moving_tangents(problem: Problem, bound: Problem) -> Problem:
    """Under a strong penalty, a fixed tangent lets `M` turn only a little in each round."""
    penalties = list(bound.penalties)
    for index, (weight, term) in enumerate(problem.penalties):
        if term.concave:
            penalties[index] = Weighted(weight, _MovingTangent(term))
    return replace(bound, penalties=tuple(penalties))


def _compute_relative_change(before: Matrix, after: Matrix) -> float:
    """`‖ΔM‖ / ‖M‖`."""
    old, new = before.T @ before, after.T @ after
    return float(np.linalg.norm(new - old) / (np.linalg.norm(old) or 1))
