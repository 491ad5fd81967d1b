"""One loss bound to one set of preprocessed rows, to be solved at any `alpha`."""

from dataclasses import replace
from functools import cached_property
from math import inf

import numpy as np

from metricframe.fitting.components import Components
from metricframe.fitting.search.presets import DEFAULT_REGULARIZER
from metricframe.geometry.cone import add_factors, nonzero_rows, principal_rows
from metricframe.kernel import (
    Collapsible,
    Data,
    Gauged,
    Guided,
    Indices,
    Matrix,
    Problem,
    Pruning,
    Reference,
    Solution,
    Stopping,
    Weighted,
    choose_solver,
    installed,
)
from metricframe.tasks.convert import convert

PILOT_STRENGTH = 1e-3
"""A pilot fit is lightly regularized: the middle of the useful part of the path."""
PILOT_STOPPING = Stopping(tol=1e-2, max_iter=100)
"""It is only a start, or an embedding to audit in, so it is solved roughly."""
PRUNING_THRESHOLDS = (3e-2, 3e-3)
"""The sizes under which a direction may be pruned, boldest first."""
NARROW_DISTANCES = (10.0, 100.0)
"""The mean squared distances of fresh starts for a narrow fit. At the first, weights are still
nearly uniform. At the second it tells neighbors apart, which crowd in few dimensions."""
PADDING_FRACTION = 0.03
"""The size of the directions that are added to the user's start, as a fraction of its own."""


class ProblemBuilder:
    """Shares the loss's neighbors, the start and the top of the path among solves.

    `init` is the user's start, as a factor on these rows. `sources` are those of the `Reference`.
    """

    def __init__(
        self,
        data: Data,
        components: Components,
        n_components: int | None = None,
        init: Matrix | None = None,
        sources: Indices | None = None,
    ) -> None:
        self.X, self.components, self.n_components = data.X, components, n_components
        self.init, self.sources = init, sources
        self.loss = components.loss.bind(convert(data, components.loss.supervision))

    @cached_property
    def covariance(self) -> Matrix:
        centred = self.X - self.X.mean(axis=0)
        return centred.T @ centred / len(centred)

    @cached_property
    def unit_factor(self) -> Matrix:
        """The Euclidean factor under which the mean squared distance is 1."""
        return np.eye(self.X.shape[1]) / np.sqrt(2 * np.trace(self.covariance) or 1)

    @cached_property
    def unregularized(self) -> Problem:
        """The problem with no regularizer."""
        if not isinstance(self.loss, Guided):
            # The differences between rows have twice the rows' covariance.
            return Problem(self.loss, (), 2 * self.unit_factor, 2 * self.covariance)
        start = self.loss.start()
        if len(nonzero_rows(start)) < start.shape[1] and self._needs_full_rank:
            start = add_factors(start, self.unit_factor)
        rank = len(start) if len(start) < start.shape[1] else None
        return Problem(self.loss, (), start, self.loss.scatter(), max_rank=rank)

    @property
    def _needs_full_rank(self) -> bool:
        return any(regularizer.needs_full_rank for _, regularizer in self.components.regularizers)

    @cached_property
    def cold_reference(self) -> Reference:
        """What a regularizer may know of the loss before any fit."""
        start = self.unregularized.start
        if isinstance(self.loss, Gauged):
            return Reference(start.T @ start, *self.loss.floor_and_force(), self.sources)
        floor = self.unit_factor**2
        if isinstance(self.loss, Collapsible):
            gradient = self.loss.gradient_at_zero()
        else:
            gradient = self.loss.value_and_gradient(floor)[1]
        return Reference(start.T @ start, floor, -gradient, self.sources)

    @cached_property
    def cold_start(self) -> Matrix:
        """The user's start, at the rank that the loss works at, or else the loss's own."""
        own = self.unregularized.start
        if self.init is None or not (distance := self._mean_squared_distance(self.init)):
            return own
        start = self.init
        if np.linalg.matrix_rank(start) < len(own):  # Steps on a factor add no direction.
            start = add_factors(start, self._scaled(own, PADDING_FRACTION**2 * distance))
        return principal_rows(start, self.covariance)[: len(own)]

    def _mean_squared_distance(self, factor: Matrix) -> float:
        return 2 * float(np.vdot(factor @ self.covariance, factor))

    def _scaled(self, factor: Matrix, mean_squared_distance: float) -> Matrix:
        return factor * np.sqrt(mean_squared_distance / (self._mean_squared_distance(factor) or 1))

    def pilot_fit(self, strength: float, start: Matrix | None = None) -> Matrix:
        """A rough fit with the default regularizer, at this fraction of its largest `alpha`."""
        regularizer = installed().create("regularizer", DEFAULT_REGULARIZER)
        penalty = Weighted(strength * regularizer.top_alpha(self.cold_reference), regularizer)
        problem = self._with_penalties((penalty,), start)
        return choose_solver("auto", problem).solve(problem, PILOT_STOPPING).factor

    @cached_property
    def start(self) -> Matrix:
        if self.components.needs_pilot:
            return self.pilot_fit(PILOT_STRENGTH)
        return self.unregularized.start

    @cached_property
    def reference(self) -> Reference:
        return replace(self.cold_reference, metric=self.start.T @ self.start)

    @cached_property
    def alpha_max(self) -> float:
        """The strongest `alpha` worth trying. Regularizers in a sum share the load."""
        regularizers = self.components.regularizers
        return 1 / sum(weight / r.top_alpha(self.reference) for weight, r in regularizers)

    def problem(self, alpha: float, warm: Matrix | None = None) -> Problem:
        """The problem at this `alpha`, started from a nearby solution if that is safe."""
        regularizers = self.components.regularizers if 0 < alpha < inf else ()
        penalties = tuple(Weighted(alpha * w, r.bind(self.reference)) for w, r in regularizers)
        return self._with_penalties(penalties, self.start if self.components.needs_pilot else warm)

    def _with_penalties(self, penalties: tuple[Weighted, ...], warm: Matrix | None) -> Problem:
        problem = replace(self.unregularized, penalties=penalties, start=self.cold_start)
        if warm is not None:
            return replace(problem, start=warm, warm=True)
        if not penalties:
            return problem

        def penalty(factor: Matrix) -> float:
            return sum(weight * term.value(factor) for weight, term in penalties)

        # The loss's own start may be far too large for the penalties, and steps shrink it slowly.
        most_to_lose = 1 + abs(np.vdot(self.cold_reference.force, self.cold_reference.floor))
        start = problem.start
        while penalty(start) - penalty(start / 2) > most_to_lose:
            start = start / 2
        return replace(problem, start=start)

    def solve(
        self, alpha: float, stopping: Stopping, warm: Matrix | None = None
    ) -> tuple[Problem, Solution]:
        """Solve and prune, within `n_components` if possible. `alpha=inf` gives Euclidean."""
        problem = self.problem(alpha, warm)
        if alpha == inf:
            return problem, Solution(np.eye(self.X.shape[1]), converged=True, n_iter=0)
        solver = choose_solver(self.components.solver, problem)
        solution = solver.solve(problem, stopping)
        solution = replace(solution, factor=_pruned(problem, solution.factor, stopping.tol))
        if not self.n_components or len(solution.factor) <= self.n_components:
            return problem, solution

        start = self.truncate(solution.factor)
        if problem.objective(start) == inf:
            return problem, solution  # A loss that needs full rank can only be cut afterwards.
        narrow = replace(problem, start=start, warm=True, max_rank=self.n_components)
        attempts = [narrow]
        if not self.loss.convex:  # The wide solution may have left few rows with any gradient.
            fresh = self.truncate(self.cold_start)
            scaled = [self._scaled(fresh, distance) for distance in NARROW_DISTANCES]
            starts = scaled if self.init is None else [fresh]
            attempts += [replace(narrow, start=each, warm=False) for each in starts]
        solutions = [solver.solve(attempt, stopping) for attempt in attempts]
        factors = [_pruned(narrow, self.truncate(each.factor), stopping.tol) for each in solutions]
        best = int(np.argmin([narrow.objective(f) for f in factors])) if factors[1:] else 0
        n_iter = solution.n_iter + sum(each.n_iter for each in solutions)
        return narrow, replace(solutions[best], factor=factors[best], n_iter=n_iter)

    def truncate(self, factor: Matrix) -> Matrix:
        """The `n_components` directions of the embedding along which the rows vary most."""
        if not self.n_components or len(factor) <= self.n_components:
            return factor
        return principal_rows(factor, self.covariance)[: self.n_components]


def _pruned(problem: Problem, factor: Matrix, tol: float) -> Matrix:
    """The most that each regularizer can prune without raising the objective past `tol`."""
    pruners = [term for _, term in problem.penalties if isinstance(term, Pruning)]
    if not pruners:
        return factor
    objective = problem.objective(factor)
    for pruner in pruners:
        for threshold in (*PRUNING_THRESHOLDS, tol):
            pruned = pruner.prune(factor, threshold)
            if pruned is factor or problem.objective(pruned) <= objective + tol * abs(objective):
                factor = pruned
                break
    return factor
