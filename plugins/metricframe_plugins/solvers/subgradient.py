"""The projected subgradient method, as the papers use it."""

from dataclasses import dataclass

import numpy as np

from metricframe.geometry import factorise
from metricframe.kernel import (
    Matrix,
    Problem,
    Solution,
    Solver,
    Stopping,
    check_integer,
    check_number,
)
from metricframe_plugins.solvers._splitting import list_majorization_objections, split

SHORTENING = 3
"""After a stage that gains little, steps are cut by this: two cuts to a power of ten."""


@dataclass
class Subgradient(Solver):
    """`M ← Π(prox(M − η g))` with `η = η₀ / √iteration`, in stages that start from the best `M`.

    Attributes:
        step: The length of the first step, as a fraction of `‖M‖`.
        stage: The steps in a stage. After one that gains little, `η₀` is cut to a third.
    """

    step: float = 0.5
    stage: int = 30

    cost = 40
    accuracy = 1e-2

    def validate(self) -> None:
        check_number("step", self.step, ends="()")
        check_integer("stage", self.stage)

    def objections(self, problem: Problem) -> list[str]:
        return list_majorization_objections(problem, "subgradient")

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        rest, prox_sum = split(problem)
        best, lowest = problem.start, problem.objective(problem.start)
        history, fraction, size = [lowest], self.step, 1.0
        while len(history) <= stopping.max_iter:
            M: Matrix = best.T @ best
            before = lowest
            gradient = rest.evaluate(best)[1]
            size = float(np.linalg.norm(M)) or size
            # A penalty moves M only where M has something left to lose.
            shrinking = M @ prox_sum.value_and_gradient(M)[1] / size
            gradient_norm = np.maximum(np.linalg.norm(gradient), np.linalg.norm(shrinking))
            first = fraction * size / float(gradient_norm or 1)
            for count in range(1, min(self.stage, stopping.max_iter + 1 - len(history)) + 1):
                length = first / np.sqrt(count)
                M = prox_sum.apply_sequentially(M - length * gradient, length)
                factor = factorise(M)
                value, gradient = rest.evaluate(factor)
                value += prox_sum.value_and_gradient(M)[0]
                history.append(value)
                if value < lowest:
                    best, lowest = factor, value
                if not np.isfinite(value):  # Off the loss's domain: go back, with shorter steps.
                    break
            if problem.negligible(before - lowest, lowest, stopping.tol):
                fraction /= SHORTENING
                if fraction < self.step * min(stopping.tol, self.accuracy):
                    return Solution(best, True, len(history) - 1, tuple(history))
        return Solution(best, False, stopping.max_iter, tuple(history))
