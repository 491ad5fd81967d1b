"""An interior-point solver, as the reference for small convex problems."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from metricframe.geometry import factorise
from metricframe.kernel import (
    Conic,
    Majorisable,
    MetricFrameError,
    Problem,
    Solution,
    Solver,
    Spanned,
    Stopping,
    check_integer,
)


@dataclass
class Cvxpy(Solver):
    """Passes the whole problem to cvxpy and Clarabel, which solve it to about 1e-8.

    Attributes:
        max_columns: It rejects a wider metric.
        max_terms: It rejects a loss with more pairs or triplets.
        max_size: It rejects more terms times free entries of the metric, `d (d + 1) / 2`.
    """

    max_columns: int = 20
    max_terms: int = 50_000
    max_size: int = 2_000_000

    cost = 50
    keeps_to_basis = True

    def validate(self) -> None:
        check_integer("max_columns", self.max_columns)
        check_integer("max_terms", self.max_terms)
        check_integer("max_size", self.max_size)

    def objections(self, problem: Problem) -> list[str]:
        reasons = []
        for number, (_, term) in enumerate(problem.terms):
            name = "a regularizer" if number else "the loss"
            if isinstance(term, Majorisable):
                reasons.append(f"{name} is not convex (em with inner='cvxpy' solves its bounds)")
            elif not term.convex:
                reasons.append(f"{name} is not convex")
            elif not isinstance(term, Conic):
                reasons.append(f"{name} has no cvxpy form")
        columns = problem.start.shape[1]
        if columns > self.max_columns:
            reasons.append(f"{columns} columns are more than its max_columns of {self.max_columns}")
        terms = sum(term.conic_size for _, term in problem.terms)
        if terms > self.max_terms:
            reasons.append(f"{terms:,} terms are more than its max_terms of {self.max_terms:,}")
        elif terms * columns * (columns + 1) // 2 > self.max_size:
            reasons.append(f"{terms:,} terms over {columns} columns exceed its max_size")
        return reasons

    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        import cvxpy

        # The variable is the metric in units in which each column's differences are of order 1.
        variances = problem.scatter.diagonal()
        units = np.where(variances > 0, variances, variances.max() or 1) ** -0.5
        scaled = cvxpy.Variable((len(units), len(units)), PSD=True)
        M = cvxpy.multiply(np.outer(units, units), scaled)
        objective, constraints = 0, []
        if isinstance(problem.loss, Spanned):
            basis = problem.loss.basis() / units
            weights = cvxpy.Variable(len(basis), nonneg=True)
            # One triangle determines the matrix, and repeated equations make the program singular.
            upper = np.triu_indices(len(units))
            constraints.append(scaled[upper] == weights @ (basis[:, upper[0]] * basis[:, upper[1]]))
        for weight, term in problem.terms:
            expression, needs = cast(Conic, term).cvxpy_form(M)
            objective += weight * expression
            constraints += needs
        program = cvxpy.Problem(cvxpy.Minimize(objective), constraints)
        # `program.solve` in its three steps. It would warn of an inaccurate solution, which is
        # reported here instead, and would not pass on Clarabel's own measures of its error.
        options = {"max_iter": stopping.max_iter}
        try:
            data, chain, inverse = program.get_problem_data(cvxpy.CLARABEL, solver_opts=options)
            raw = chain.solve_via_data(program, data, solver_opts=options)
        except cvxpy.SolverError as error:
            raise MetricFrameError(f"cvxpy could not solve the problem: {error}") from error
        solution = chain.invert(raw, inverse)
        if scaled.id not in solution.primal_vars:
            raise MetricFrameError(
                f"cvxpy could not solve the problem: Clarabel's status is {raw.status}."
            )
        factor = factorise(np.asarray(solution.primal_vars[scaled.id])) * units
        value = problem.objective(factor)
        duality_gap = abs(raw.obj_val - raw.obj_val_dual) / problem.size(solution.opt_val)
        accuracy = float(max(duality_gap, raw.r_prim, raw.r_dual))
        converged = solution.status == cvxpy.OPTIMAL
        return Solution(factor, converged, max(1, raw.iterations), (value,), accuracy)
