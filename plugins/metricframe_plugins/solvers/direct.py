"""No iteration: the loss's own formula for the minimiser."""

from dataclasses import dataclass
from typing import cast

from metricframe.kernel import Problem, Solution, Solvable, Solver, Stopping


@dataclass
class Direct(Solver):
    """Takes the solution from a loss that has it in closed form. It has no options."""

    cost = 0

    def objections(self, problem: Problem) -> list[str]:
        if not isinstance(problem.loss, Solvable):
            return ["the loss has no closed form"]
        if not problem.loss.has_minimiser(problem.penalties):
            return ["the loss has no closed form with this regularizer"]
        return []

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        factor = cast(Solvable, problem.loss).minimiser(problem.penalties, problem.max_rank)
        return Solution(factor, True, 1, (problem.objective(factor),))
