"""A solver that wraps one of SciPy's."""

from dataclasses import dataclass

from scipy.optimize import minimize

from metricframe.kernel import Majorisable, Problem, Solution, Solver, Stopping, Vector


@dataclass
class Conjugate(Solver):
    """Nonlinear conjugate gradients on `L`, where `M = LᵀL`."""

    def objections(self, problem: Problem) -> list[str]:
        if all(term.smooth and not isinstance(term, Majorisable) for _, term in problem.terms):
            return []
        return ["it needs terms that are smooth and have no bounds to refresh"]

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        def value_and_slope(entries: Vector) -> tuple[float, Vector]:
            factor = entries.reshape(problem.start.shape)
            value, gradient = problem.evaluate(factor)
            return value, (2 * factor @ gradient).ravel()

        options = {"maxiter": stopping.max_iter, "gtol": stopping.tol}
        found = minimize(
            value_and_slope, problem.start.ravel(), method="CG", jac=True, options=options
        )
        return Solution(found.x.reshape(problem.start.shape), found.success, found.nit)
