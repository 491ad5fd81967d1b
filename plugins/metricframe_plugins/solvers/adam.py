"""Adam (Kingma & Ba, 2015) on the parameters of a loss that has mini-batches."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import (
    Majorisable,
    Problem,
    Solution,
    Solver,
    Stochastic,
    StochasticRun,
    Stopping,
    Vector,
    check_integer,
    check_number,
    factor_gradient,
)

FIRST_DECAY, SECOND_DECAY = 0.8, 0.95
"""Of the two moment estimates. They are short because a solve has only about 100 steps."""
POOLING = 0.5
"""The fraction of its pool's mean gradient scale that is added to a parameter's own."""
EPSILON = 1e-9
BOUND_INTERVAL = 10
"""The steps between refits of a regularizer that has fitted state."""


@dataclass
class Adam(Solver):
    """Steps at a constant learning rate for half of the solve, then decays it linearly to zero.

    Attributes:
        learning_rate: About the largest change of a parameter in one step.
        steps: The number of steps. `None` takes the number that the loss asks for.
    """

    learning_rate: float = 0.12
    steps: int | None = None

    cost = 5

    def validate(self) -> None:
        check_number("learning_rate", self.learning_rate, ends="()")
        if self.steps is not None:
            check_integer("steps", self.steps)

    def objections(self, problem: Problem) -> list[str]:
        return [] if isinstance(problem.loss, Stochastic) else ["the loss has no mini-batches"]

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        assert isinstance(problem.loss, Stochastic)
        run = problem.loss.start_run(problem.start)
        scheduled = self.steps or run.step_count
        step_count, parameters = min(scheduled, stopping.max_iter), run.initial.copy()
        first, second = np.zeros((2, len(parameters)))
        history = []
        for step in range(step_count):
            value, gradient = run.estimate_gradient(parameters, step)
            if problem.penalties:
                penalty, penalty_gradient = _differentiate_penalties(problem, run, parameters, step)
                value, gradient = value + penalty, gradient + penalty_gradient
            history.append(value)
            first += (1 - FIRST_DECAY) * (gradient - first)
            second += (1 - SECOND_DECAY) * (gradient**2 - second)
            scale = np.sqrt(second / (1 - SECOND_DECAY ** (step + 1))) + EPSILON
            for pool in run.pools:
                scale[pool] += POOLING * scale[pool].mean()
            rate = self.learning_rate * min(1, 2 - 2 * step / step_count)
            parameters -= rate * first / (1 - FIRST_DECAY ** (step + 1)) / scale
        run.finish(parameters)
        factor = run.build_factor(parameters)
        if len(factor) > factor.shape[1]:
            factor = np.linalg.qr(factor, mode="r")
        return Solution(factor, step_count == scheduled, step_count, tuple(history))


def _differentiate_penalties(
    problem: Problem, run: StochasticRun, parameters: Vector, step: int
) -> tuple[float, Vector]:
    factor = run.build_factor(parameters)
    total, gradient = 0.0, np.zeros_like(factor)
    for weight, term in problem.penalties:
        if step % BOUND_INTERVAL == 0 and isinstance(term, Majorisable):
            term.majorise(factor)
        value, term_gradient = factor_gradient(term, factor)
        total, gradient = total + weight * value, gradient + weight * term_gradient
    return total, run.pull_back(parameters, gradient)
