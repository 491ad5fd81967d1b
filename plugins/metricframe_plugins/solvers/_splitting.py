"""Common code of the solvers that step in `M`: the penalties that are handled by their prox."""

from dataclasses import replace

import numpy as np

from metricframe.geometry import project_psd
from metricframe.kernel import Majorisable, Matrix, Problem, Proximable, Term, Weighted

MAX_SWEEPS = 30
"""The corrections carry over, so what these sweeps leave undone the next call goes on with."""
PROX_ACCURACY = 0.01
"""A prox that is off by this fraction of the step that it makes still gives descent."""


def list_majorization_objections(problem: Problem, solver: str) -> list[str]:
    """Why a solver that knows gradients and proxes, but no bounds, rejects the problem."""
    proxes = [term for _, term in problem.penalties if isinstance(term, Proximable)]
    for _, term in problem.terms:
        # Splitting has no guarantee once one of several proxes is not convex.
        if isinstance(term, Majorisable) and not (len(proxes) == 1 and proxes[0] is term):
            return [
                f"a term is to be minimised through its convex bounds (em with inner={solver!r})"
            ]
    if not problem.loss.convex and any(term.concave for _, term in problem.penalties):
        # The main directions go unpenalised, and a loss such as NCA falls without bound along them.
        return ["its steps need not converge when a concave regularizer meets a non-convex loss"]
    return []


class ProxSum(Term):
    """The penalties that have a prox, taken together with the cone."""

    def __init__(self, penalties: list[Weighted]) -> None:
        self.penalties = penalties
        proxes = [(weight, term) for weight, term in penalties if isinstance(term, Proximable)]
        # The last step must end on the cone.
        proxes.sort(key=lambda pair: pair[1].exact_on_cone)
        self.steps = [(weight, term.prox) for weight, term in proxes]
        if not proxes or not proxes[-1][1].exact_on_cone:
            self.steps.append((1.0, lambda V, step: project_psd(V)))
        self.duals: list[Matrix] = []

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        value, gradient = 0.0, np.zeros_like(M)
        for weight, term in self.penalties:
            penalty, derivative = term.value_and_gradient(M)
            value, gradient = value + weight * penalty, gradient + weight * derivative
        return value, gradient

    def apply_sequentially(self, V: Matrix, step: float) -> Matrix:
        """Each prox once, then the cone: the true prox only in the limit of a short step."""
        for weight, prox in self.steps:
            V = prox(V, step * weight)
        return V

    def prox(self, V: Matrix, step: float, near: Matrix) -> Matrix:
        """The prox of the sum by Dykstra's method, to a fraction of its distance from `near`."""
        if len(self.steps) == 1:
            return self.apply_sequentially(V, step)
        # The last call's subgradients are nearly right again, so a sweep or two is usually enough.
        self.duals = self.duals or [np.zeros_like(V) for _ in self.steps]
        M = V - step * sum(self.duals)
        for _ in range(MAX_SWEEPS):
            moves = []
            for number, (weight, prox) in enumerate(self.steps):
                shifted, before = M + step * self.duals[number], M
                M = prox(shifted, step * weight)
                self.duals[number] = (shifted - M) / step
                moves.append(np.linalg.norm(M - before))
            if max(moves[1:]) <= PROX_ACCURACY * np.linalg.norm(M - near):
                break
        return M


def split(problem: Problem) -> tuple[Problem, ProxSum]:
    """The terms that are handled by their gradient, and those that are handled by their prox."""
    by_prox = [penalty for penalty in problem.penalties if isinstance(penalty.term, Proximable)]
    rest = tuple(p for p in problem.penalties if not isinstance(p.term, Proximable))
    return replace(problem, penalties=rest), ProxSum(by_prox)
