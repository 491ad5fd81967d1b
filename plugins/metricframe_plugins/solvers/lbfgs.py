"""Limited-memory BFGS on a factor of the metric."""

from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from metricframe.geometry import add_factors, factorise, nonzero_rows, precision
from metricframe.kernel import (
    Majorisable,
    Matrix,
    Problem,
    Solution,
    Solver,
    Stopping,
    check_integer,
)
from metricframe.optimize import RoundResult, minimize_with_surrogates
from metricframe_plugins.solvers._curvature import Curvature, is_convex

FIRST_CONVEX_STEPS, FIRST_OTHER_STEPS = 4, 6
"""The first round. Steps on a convex problem go further, so its surrogates are stale sooner."""
WINDOW = 3
"""The steps over which progress is measured, at a loose tolerance."""
WINDOW_PER_DECADE, LOOSE_TOL = 5, 1e-3
"""Near the corners of a barely rounded hinge, progress is irregular. So the window
grows by this many steps for each factor of ten by which `tol` is under the loose one."""
FASTEST_DECAY = 0.4
"""However fast the gains fell, two steps are expected to gain this fraction of the last two's."""
SUFFICIENT_DECREASE, CURVATURE = 1e-4, 0.9
"""The usual constants of the Wolfe conditions for quasi-Newton steps."""
LINE_SEARCH_TRIES = 25
"""Enough to change a step's length by seven orders of magnitude or more."""
LENGTHENING = 3
"""A step that is too short grows by this factor: fast, and rarely far past the minimum."""
MIN_GAIN = 1e-4
"""A step that promises less than this fraction of the tolerance is not worth an evaluation."""
FIRST_REGROWTH = 0.1
"""The fraction of the objective that the first try at regrowing sets out to gain."""
SATURATED_FRACTION = 0.15
"""A factor has too few rows if even its narrowest axis has this fraction of the mean variance."""
IMMEDIATE_GAIN = 0.05
"""Rows that are added to such a factor gain as little as this fraction at once, and the rest when
later steps adapt the other rows to them."""
COMPRESSION_STEPS = 4
"""The minimum number of steps between rank reductions, since one costs about a step."""


@dataclass
class LBFGS(Solver):
    """Minimises over `L` with `M = LᵀL`, so that no step needs a projection.

    Attributes:
        memory: How many past steps shape the next one.
    """

    memory: int = 8

    cost = 10

    def validate(self) -> None:
        check_integer("memory", self.memory)

    def objections(self, problem: Problem) -> list[str]:
        if any(isinstance(term, Majorisable) for _, term in problem.terms):
            return ["a term is to be minimised through its convex bounds"]
        return []

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        first = self._descend(problem, stopping)
        # A penalty bounds the scale, and a warm start has chosen the minimum.
        restart_scale = getattr(problem.loss, "restart_scale", None)
        if restart_scale is None or problem.penalties or problem.warm or not first.converged:
            return first
        remaining = replace(stopping, max_iter=stopping.max_iter - first.n_iter)
        value = first.history[-1]  # On surrogates that were built at the solution.
        if remaining.max_iter < 1 or problem.negligible(value, value, stopping.tol):
            return first
        second = self._descend(replace(problem, start=restart_scale * first.factor), remaining)
        is_better = second.converged and second.history[-1] < value
        return replace(second if is_better else first, n_iter=first.n_iter + second.n_iter)

    def _descend(self, problem: Problem, stopping: Stopping) -> Solution:
        # Zero rows cost time and never move. They are restored, so that the shape is kept.
        start = nonzero_rows(problem.start)
        steps = _Stepper(problem, self.memory, stopping.tol).take_steps
        first_steps = FIRST_CONVEX_STEPS if is_convex(problem) else FIRST_OTHER_STEPS
        solution = minimize_with_surrogates(
            replace(problem, start=start), stopping, steps, first_steps
        )
        padding = max(0, len(problem.start) - len(solution.factor))
        return replace(solution, factor=np.pad(solution.factor, ((0, padding), (0, 0))))


class _Point(NamedTuple):
    factor: Matrix
    value: float
    whitened_gradient: Matrix
    """The gradient with respect to the whitened factor."""


class _Stepper:
    """The steps of one solve. Curvature learned on one surrogate is kept for the next."""

    def __init__(self, problem: Problem, memory: int, tol: float) -> None:
        self.curvature = Curvature(memory, precision(tol))
        self.tol, self.max_rank = tol, problem.max_rank
        self.warm = self.fresh_from_warm = problem.warm
        self.n_steps = 0
        self.next_compression: float = COMPRESSION_STEPS

    def evaluate_point(self, model: Problem, factor: Matrix) -> _Point:
        value, gradient = model.factor_gradient(factor)
        return _Point(factor, value, self.curvature.whiten_gradient(gradient))

    def take_steps(self, model: Problem, factor: Matrix, stopping: Stopping) -> RoundResult:
        self.curvature.whiten_columns(model, factor)
        self.curvature.balance_rows(model, factor)
        point = self.evaluate_point(model, factor)
        values = [point.value]
        if self.fresh_from_warm:
            self.fresh_from_warm = False
            point = self.regrow(model, point, self.tol) or point
        while len(values) <= stopping.max_iter:
            moved = self.search_line(model, point)
            if moved is None and self.curvature.pairs:
                self.curvature.pairs.clear()
                continue
            point, self.n_steps = moved or point, self.n_steps + 1
            point = self.compress(model, point, stopping.tol)
            values.append(point.value)
            if moved is None or _has_stalled(model, values, stopping.tol):
                grown = self.restore_rank(model, point) if stopping.tol == self.tol else None
                if grown is None:
                    return RoundResult(point.factor, values, True)
                point = grown
                values[-1] = point.value
        return RoundResult(point.factor, values, False)

    def search_line(self, model: Problem, point: _Point) -> _Point | None:
        """A point along the step that meets the weak Wolfe conditions, or at least is lower."""
        step = self.curvature.compute_step(point.factor, point.whitened_gradient, model.scatter)
        descent, move = np.vdot(point.whitened_gradient, step), self.curvature.unwhiten_step(step)
        length, shortened, best, taken = 1.0, False, None, 0.0
        for _ in range(LINE_SEARCH_TRIES):
            if model.negligible(-length * descent, point.value, MIN_GAIN * self.tol):
                break
            trial = self.evaluate_point(model, point.factor + length * move)
            if not trial.value <= point.value + SUFFICIENT_DECREASE * length * descent:
                if best:
                    break
                length *= _interpolate_step(
                    -length * descent, point.value - trial.value, minimum=0.1
                )
                shortened = True
                continue
            best, taken = trial, length
            if shortened or np.vdot(trial.whitened_gradient, step) >= CURVATURE * descent:
                break
            length *= LENGTHENING
        if best:
            self.curvature.store_pair(
                taken * step, best.whitened_gradient - point.whitened_gradient
            )
        return best

    def compress(self, model: Problem, point: _Point, tol: float) -> _Point:
        """Drop the directions that the loss does not need, so that steps cost less."""
        if self.n_steps < self.next_compression or not hasattr(model.loss, "needed_directions"):
            return point
        self.next_compression = 2 * self.n_steps  # If this try fails, they are soon rare.
        kept = model.loss.needed_directions(point.factor, tol)
        if kept is None:
            return point
        factor = kept @ point.factor
        value = model.objective(factor)
        if not model.negligible(value - point.value, point.value, tol):
            return point
        self.next_compression = self.n_steps + COMPRESSION_STEPS
        # `M` has barely changed, so the gradient `2 L G` is projected with `L`.
        kept = kept.astype(self.curvature.dtype)
        self.curvature.project(kept)
        self.curvature.balance_rows(model, factor)
        return _Point(factor, value, kept @ point.whitened_gradient)

    def restore_rank(self, model: Problem, point: _Point) -> _Point | None:
        """Regrow a factor that may have stalled for lack of a direction.

        From a fresh start to a loose tolerance, only a saturated one may have: steps could have
        rotated an unused row to any direction.
        """
        if self.warm or self.tol < LOOSE_TOL:
            return self.regrow(model, point, self.tol)
        if not _is_saturated(model, point.factor):
            return None
        self.next_compression = inf  # It could undo more than the growth gains, in a cycle.
        return self.regrow(model, point, IMMEDIATE_GAIN * self.tol)

    def regrow(self, model: Problem, point: _Point, tol: float) -> _Point | None:
        """Add the gradient's negative eigenvectors to `M`: a factor cannot regain lost rank."""
        free_rank = None if self.max_rank is None else self.max_rank - len(point.factor)
        if free_rank is not None and free_rank <= 0:
            return None
        gradient, whitener = model.evaluate(point.factor)[1], self.curvature.whitener
        required = nonzero_rows(factorise(-whitener @ gradient @ whitener.T)[:free_rank])
        growth, gain = required @ whitener, float(np.square(np.square(required).sum(axis=1)).sum())
        if gain == 0:
            return None
        # At its lowest point, a parabola has gained half of what its derivative promised.
        # So if the step that promises twice the tolerance does not gain it once, none does.
        shortest = 2 * tol * model.size(point.value) / gain
        value = model.objective(np.r_[point.factor, shortest**0.5 * growth])
        if model.negligible(point.value - value, point.value, tol):
            return None
        length = FIRST_REGROWTH * model.size(point.value) / gain
        while not model.negligible(length * gain, point.value, 2 * tol):
            trial = self.evaluate_point(model, add_factors(point.factor, length**0.5 * growth))
            if not model.negligible(point.value - trial.value, point.value, tol):
                self.curvature.pairs.clear()
                self.curvature.balance_rows(model, trial.factor)
                return trial
            length *= _interpolate_step(length * gain, point.value - trial.value, minimum=0.02)
        return None


def _is_saturated(model: Problem, factor: Matrix) -> bool:
    """Whether the factor has fewer rows than columns, and makes use of them all."""
    if len(factor) == factor.shape[1]:
        return False
    variances = np.linalg.eigvalsh(factor @ model.scatter @ factor.T)
    return not variances[0] < SATURATED_FRACTION * variances.mean()


def _has_stalled(model: Problem, values: list[float], tol: float) -> bool:
    """Whether the last steps gained less than `tol`, or all the steps to come will."""
    window = WINDOW + WINDOW_PER_DECADE * max(0, round(np.log10(LOOSE_TOL / tol)))
    if len(values) > window and model.negligible(values[-1 - window] - values[-1], values[-1], tol):
        return True
    # Gains fall steadily on a convex problem, away from corners. A forecast gets half of `tol`.
    is_steady = is_convex(model) and window == WINDOW
    return is_steady and model.negligible(_extrapolate_gain(values), values[-1], tol / 2)


def _extrapolate_gain(values: list[float]) -> float:
    """What is left to gain if each two steps gain the same fraction of what the two before did."""
    if len(values) < 5:
        return inf
    earlier, later = values[-5] - values[-3], values[-3] - values[-1]
    if not 0 <= later < earlier:
        return inf
    decay = max(later / earlier, FASTEST_DECAY)
    return later * decay / (1 - decay)


def _interpolate_step(promised: float, gained: float, minimum: float) -> float:
    """The fraction of a failed step at which the parabola through what is known is lowest.

    It is at most a half, so that the search ends, and at least `minimum`, since a parabola is a
    poor guide past a kink or a barrier.
    """
    fraction = promised / (2 * (promised - gained)) if gained < promised else minimum
    return min(max(fraction, minimum), 0.5)
