"""Accelerated proximal gradient steps on the metric itself."""

from dataclasses import dataclass, replace

import numpy as np

from metricframe.geometry import factorise
from metricframe.kernel import Approximable, Matrix, Problem, Solution, Solver, Stopping, Weighted
from metricframe.optimize import RoundResult, minimize_with_surrogates
from metricframe_plugins.solvers._splitting import ProxSum, list_majorization_objections, split

WINDOW = 10
"""The minimum number of steps over which progress is measured."""
MAX_FAILURES = 2
"""The steps in a row that may fail to descend before the momentum is dropped."""
BACKTRACKS = 60
"""Doublings of the curvature that take a step below float64's precision."""
RELAXATION = 0.9
"""The curvature falls by this factor at each step, so that steps can lengthen again."""
ROUNDING = 1e-3
"""The fraction of the tolerance that rounding errors in a value may take."""


@dataclass
class Proximal(Solver):
    """Gradient steps on the loss and prox steps on the regularizers. It has no options.

    It uses Auslender and Teboulle's acceleration, in which every point that is evaluated lies on
    the cone.
    """

    cost = 30

    def objections(self, problem: Problem) -> list[str]:
        terms = [term for _, term in split(problem)[0].terms]
        if reasons := list_majorization_objections(problem, "proximal"):
            return reasons
        if not all(term.smooth or isinstance(term, Approximable) for term in terms):
            return ["a term that is not smooth has neither a prox nor a smooth surrogate"]
        return []

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        smooth, prox_sum = split(problem)
        whole = replace(smooth, penalties=(*smooth.penalties, Weighted(1.0, prox_sum)))
        return minimize_with_surrogates(whole, stopping, _Stepper(prox_sum).take_steps)


@dataclass
class _Stepper:
    """The steps of one solve. Their length follows an estimate of the smooth part's curvature."""

    prox_sum: ProxSum
    curvature: float = 0.0
    taken: int = 0

    def take_steps(self, model: Problem, factor: Matrix, stopping: Stopping) -> RoundResult:
        smooth = replace(model, penalties=model.penalties[:-1])
        M: Matrix = factor.T @ factor
        ahead = M
        lowest = [model.objective(factor)]
        fraction, failures, values = 1.0, 0, lowest.copy()
        self.curvature = 0.0
        while len(values) <= stopping.max_iter:
            trial, ahead, value = self.take_step(smooth, M, ahead, fraction, stopping.tol)
            # Iterates are averages, so they lag behind the prox's own solution and lack its zeros.
            if fraction < 1 and (leading := model.objective(factorise(ahead))) < value:
                trial, value = ahead, leading
            M, failures = (trial, 0) if value < lowest[-1] else (M, failures + 1)
            fraction = (np.sqrt(fraction**4 + 4 * fraction**2) - fraction**2) / 2
            if failures > MAX_FAILURES:  # The momentum overshot: start it again.
                ahead, fraction, failures = M, 1.0, 0
            values.append(value)
            lowest.append(min(lowest[-1], value))
            self.taken += 1
            # Momentum takes longer to build on a problem that has needed many steps. So progress
            # is measured over half of this round, and at least an eighth of the whole solve.
            window = max(WINDOW, len(values) // 2, self.taken // 8)
            if len(values) > window and smooth.negligible(
                lowest[-1 - window] - lowest[-1], lowest[-1], stopping.tol
            ):
                has_step = bool(np.isfinite(values[-window:]).any())
                return RoundResult(factorise(M), values, has_step)
        return RoundResult(factorise(M), values, False)

    def take_step(
        self, smooth: Problem, M: Matrix, ahead: Matrix, fraction: float, tol: float
    ) -> tuple[Matrix, Matrix, float]:
        """The next iterate, the auxiliary point, and its objective."""
        between = M + fraction * (ahead - M)
        base, gradient = smooth.evaluate(factorise(between))
        # The minimum curvature worth assuming: that of a quadratic as deep as the tolerance.
        # It is no narrower than a metric at the scale of the data, so that M can leave zero.
        width = max(np.linalg.norm(M).item(), 1 / (np.trace(smooth.scatter) or 1))
        minimum = tol * smooth.size(base) / width**2
        self.curvature = (
            max(RELAXATION * self.curvature, minimum) if self.curvature else minimum / tol
        )
        for _ in range(BACKTRACKS if np.isfinite(base) else 0):
            length = 1 / (fraction * self.curvature)
            further = self.prox_sum.prox(ahead - length * gradient, length, near=ahead)
            trial = M + fraction * (further - M)
            value, move = smooth.objective(factorise(trial)), trial - between
            allowed = base + float(np.vdot(gradient + self.curvature / 2 * move, move))
            if smooth.negligible(value - allowed, base, ROUNDING * tol):
                return trial, further, value + self.prox_sum.value_and_gradient(trial)[0]
            self.curvature *= 2
        self.curvature = 0.0
        return M, M, np.inf
