"""The loop that first-order solvers share: step on cheap surrogates, then renew and tighten them.

A round takes some steps on the surrogates, and builds new ones where the steps end. Then it is

- the last, if the steps settled at the final tolerance and the new surrogates agree with the old;
- rejected, if the new ones show that the steps raised the objective: the solver backtracks;
- accepted otherwise, and the next round may be twice as long.

If rounds keep being rejected, the surrogates are tightened further. If that does not help either,
the solver stops, and reports that it has not converged.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

from metricframe.kernel import Approximable, Matrix, Problem, Solution, Stopping

INITIAL_TOL = 3e-2
"""The tolerance of the first surrogates: far from the solution, a coarse direction suffices."""
TIGHTENING = 0.2
"""Each tolerance is this fraction of the last, so that each solution warm-starts the next."""
FIRST_STEPS = 6
"""The first round is short, since the metric moves fast and its surrogates soon go stale."""
MAX_FAILURES = 4
"""Rejected rounds with no gain, after which the surrogates are tightened."""
RETRIES = 2
"""How often they are then tightened past the solver's tolerance. Each time costs about double."""
HALVINGS = 11
"""A rejected round is cut back to 1/2048 of its way at most, before it is undone altogether."""


class RoundResult(NamedTuple):
    """Where a round of steps ended."""

    factor: Matrix
    """The point of the lowest of `values`."""
    values: list[float]
    """The surrogate objective at the start, and after each step."""
    settled: bool
    """Whether the steps stopped because no more was to be gained."""


Stepper = Callable[[Problem, Matrix, Stopping], RoundResult]
"""Takes at most `stopping.max_iter` steps on a smooth problem, from a factor."""


def minimize_with_surrogates(
    problem: Problem, stopping: Stopping, take_steps: Stepper, first_steps: int = FIRST_STEPS
) -> Solution:
    """Minimise `problem` by rounds of steps, until new surrogates agree with the last ones.

    `take_steps(smooth_problem, factor, stopping)` returns a `RoundResult`. From a fresh start, the
    first round has `first_steps` steps.
    """
    if not any(isinstance(term, Approximable) for _, term in problem.terms):
        factor, values, settled = take_steps(problem, problem.start, stopping)
        return Solution(factor, settled, len(values) - 1, tuple(values))

    tols = _list_tolerances(problem, stopping.tol)
    n_steps = 2 * FIRST_STEPS if problem.warm else first_steps
    factor, history, best = problem.start, list[float](), _Incumbent(problem.start)
    model, n_retries = _build_surrogates(problem, factor, tols[0], None), 0
    while len(history) < stopping.max_iter:
        tol, at_final_tol = max(tols[0], stopping.tol), len(tols) == 1
        n_steps_left = stopping.max_iter - len(history)
        result = take_steps(model, factor, Stopping(tol, min(n_steps, n_steps_left)))
        before, after = result.values[0], min(result.values)
        history += result.values[1:] or [before]  # A round with no step still counts as one.
        if at_final_tol:
            best.update(problem, factor, before, tol)
        elif result.settled:
            tols = tols[1:]

        renewed = _build_surrogates(problem, result.factor, tols[0], model)
        value = renewed.objective(result.factor)
        if at_final_tol and result.settled and problem.negligible(abs(value - after), value, tol):
            return Solution(result.factor, True, len(history), (*history[:-1], value))

        has_decreased = value <= before or not _is_surrogate_inaccurate(model, renewed, result, tol)
        if not has_decreased and result.settled and not at_final_tol:
            # The coarser surrogates may have underestimated the start, so it is evaluated again.
            has_decreased = value <= _build_surrogates(problem, factor, tols[0], model).objective(
                factor
            )
        if has_decreased:
            factor, model, n_steps = result.factor, renewed, 2 * n_steps
            continue

        if at_final_tol:
            best.n_rejected += 1
        if best.n_rejected == MAX_FAILURES:
            if n_retries == RETRIES:
                return Solution(best.factor, False, len(history), tuple(history))
            # Values under the tighter surrogates cannot be compared with those so far.
            factor, best, n_retries = best.factor, _Incumbent(best.factor), n_retries + 1
            tols, n_steps = [tols[0] * TIGHTENING], FIRST_STEPS
            model = _build_surrogates(problem, factor, tols[0], renewed)
            continue
        if len(tols) > 1:
            tols = tols[1:]  # A tighter surrogate is more accurate.
        n_steps = max(FIRST_STEPS, len(result.values) // 2)
        factor = _backtrack(factor, result.factor, (model, renewed), before)
        # The renewed loss has seen what the last one missed, so the next builds on it.
        model = _build_surrogates(problem, factor, tols[0], replace(model, loss=renewed.loss))
    return Solution(factor, False, len(history), tuple(history))


@dataclass
class _Incumbent:
    """The lowest point from which a round at the final tolerance has started."""

    factor: Matrix
    value: float = inf
    n_rejected: int = 0
    """The rounds that were rejected since the value last fell by more than the tolerance."""

    def update(self, problem: Problem, factor: Matrix, value: float, tol: float) -> None:
        if not value < self.value:
            return
        if not problem.negligible(self.value - value, value, tol):
            self.n_rejected = 0
        self.factor, self.value = factor, value


def _build_surrogates(
    problem: Problem, factor: Matrix, tol: float, last: Problem | None
) -> Problem:
    """The problem with each term that has a surrogate replaced by it."""
    previous = [term for _, term in last.terms] if last else [None] * len(problem.terms)
    return problem.with_terms(
        term.approximate(factor, tol, before) if isinstance(term, Approximable) else term
        for (_, term), before in zip(problem.terms, previous, strict=True)
    )


def _list_tolerances(problem: Problem, tol: float) -> list[float]:
    """The surrogates' tolerances, from the coarsest down to `tol`. A warm start skips one."""
    tols, coarse = [], INITIAL_TOL * TIGHTENING if problem.warm else INITIAL_TOL
    while coarse > 2 * tol:  # One that is nearer to `tol` would not justify its rounds.
        tols.append(coarse)
        coarse *= TIGHTENING
    return [*tols, tol]


def _is_surrogate_inaccurate(
    model: Problem, renewed: Problem, result: RoundResult, tol: float
) -> bool:
    """Whether the steps went where the loss's surrogate missed more than they gained."""
    missed = renewed.loss.value(result.factor) - model.loss.value(result.factor)
    gained = result.values[0] - min(result.values)
    return not model.negligible(missed - gained, result.values[0], tol)


def _backtrack(
    start: Matrix, end: Matrix, models: tuple[Problem, ...], upper_bound: float
) -> Matrix:
    """A point between two metrics that the surrogates of both ends put under `upper_bound`."""
    # Factors of one metric differ by a rotation: take that of `end` which is nearest to `start`.
    left, _, right = np.linalg.svd(start @ end.T, full_matrices=False)
    move = left @ right @ end - start
    for halvings in range(1, HALVINGS + 1):
        between = start + 0.5**halvings * move
        if all(model.objective(between) < upper_bound for model in models):
            return between
    return start
