"""L-BFGS-B on the weights of a loss's fixed directions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from metricframe.geometry import factorise
from metricframe.kernel import (
    Majorisable,
    Matrix,
    Problem,
    Solution,
    Solver,
    Spanned,
    Stopping,
    Vector,
)
from metricframe.optimize import RoundResult, minimize_with_surrogates

WINDOW = 12
"""The steps over which progress is measured. It stalls for a few as weights leave their bound."""
FIRST_MOVE = 0.2
"""Without curvature, a step changes the weights by this fraction, which is rarely rejected."""
MATCHING_STEPS = 30
"""The steps spent on finding weights for a metric that is only a start."""
MIN_SPREAD = 1e-3
"""No direction's weight is scaled up by more than this over a typical one's."""
NO_TOLERANCES = {"ftol": 0, "gtol": 0}
"""SciPy's own are absolute, so they are switched off."""

Objective = Callable[[Vector], tuple[float, Vector]]


@dataclass
class Basis(Solver):
    """Minimises over `w ≥ 0` with `M = Σ w b bᵀ`, for a loss that gives the `b`. No options."""

    cost = 15
    keeps_to_basis = True

    def objections(self, problem: Problem) -> list[str]:
        if not isinstance(problem.loss, Spanned):
            return ["the loss has no basis"]
        if any(isinstance(term, Majorisable) for _, term in problem.terms):
            return ["a term is to be minimised through its convex bounds"]
        return []

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        stepper = _Stepper(cast(Spanned, problem.loss).basis(), problem.scatter)
        return minimize_with_surrogates(problem, stopping, stepper.take_steps)


class _Stepper:
    """The steps of one solve. Rounds hand on a factor, so the weights behind it are kept here."""

    def __init__(self, basis: Matrix, scatter: Matrix) -> None:
        # Scaled so that each direction adds about as much to the distances for the same weight.
        variances = _compute_quadratic_forms(basis, scatter)
        self.basis = basis / np.sqrt(variances.clip(MIN_SPREAD * variances.mean() or 1))[:, None]
        self.weights: Vector = np.empty(0)
        self.factor: Matrix | None = None

    def compose_metric(self, weights: Vector) -> Matrix:
        used = self.basis[weights > 0]
        return (used.T * weights[weights > 0]) @ used

    def fit_weights(self, M: Matrix) -> Vector:
        """Weights whose metric is near `M`."""

        def mismatch(weights: Vector) -> tuple[float, Vector]:
            offset = self.compose_metric(weights) - M
            return float(np.vdot(offset, offset)), 2 * _compute_quadratic_forms(self.basis, offset)

        lengths = np.einsum("ij,ij->i", self.basis, self.basis)
        guess = (
            _compute_quadratic_forms(self.basis, M).clip(0) / lengths**2
        )  # Exact for an orthogonal basis.
        guess *= np.trace(M) / (guess @ lengths or 1)
        return _descend(mismatch, guess, MATCHING_STEPS, lambda values: False)[0]

    def take_steps(self, model: Problem, factor: Matrix, stopping: Stopping) -> RoundResult:
        def objective(weights: Vector) -> tuple[float, Vector]:
            value, gradient = model.evaluate(factorise(self.compose_metric(weights)))
            return value, _compute_quadratic_forms(self.basis, gradient)

        def stalled(values: list[float]) -> bool:
            window = max(WINDOW, len(values) // 4)
            return len(values) > window and model.negligible(
                values[-1 - window] - values[-1], values[-1], stopping.tol
            )

        start = self.weights if factor is self.factor else self.fit_weights(factor.T @ factor)
        self.weights, values = _descend(objective, start, stopping.max_iter, stalled)
        self.factor = factorise(self.compose_metric(self.weights))
        return RoundResult(self.factor, values, len(values) <= stopping.max_iter)


def _compute_quadratic_forms(basis: Matrix, A: Matrix) -> Vector:
    """`bᵀ A b` for each row."""
    return np.einsum("ij,ij->i", basis @ A, basis)


def _descend(
    objective: Objective, start: Vector, max_iter: int, stalled: Callable[[list[float]], bool]
) -> tuple[Vector, list[float]]:
    """The weights where L-BFGS-B ends, and the values at its start and after each step."""
    from scipy.optimize import Bounds, minimize

    # SciPy's first step is at most the gradient, and of length 1 at most. In these units it is 1.
    value, gradient = objective(start)
    unit = FIRST_MOVE * float(np.linalg.norm(start)) or 1.0
    height = unit * float(np.linalg.norm(gradient[(start > 0) | (gradient < 0)])) or 1.0
    values = [value]

    def scaled(point: Vector) -> tuple[float, Vector]:
        value, gradient = objective(unit * point)
        return value / height, gradient * (unit / height)

    def record(intermediate_result: Any) -> None:  # SciPy goes by this parameter's name.
        values.append(height * intermediate_result.fun)
        if stalled(values):
            raise StopIteration

    result = minimize(
        scaled,
        start / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf),
        callback=record,
        options={"maxiter": max_iter, **NO_TOLERANCES},
    )
    return unit * result.x, values
