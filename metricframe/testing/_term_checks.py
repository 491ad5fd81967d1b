"""Checks that a term does what it claims: its gradient, and each further protocol that it has."""

from collections.abc import Callable
from typing import Any

import numpy as np

from metricframe import kernel
from metricframe.geometry.cone import factorise, project_psd, symmetrise
from metricframe.kernel import Matrix, Problem, Term, Weighted, installed
from metricframe.optimize.duality import linearize
from metricframe.testing.optimality import GRADIENT_TOLERANCE, gradient_error

COLUMNS = 4
"""Those of `toy_data`."""
SLACK = 1e-7
"""The rounding error that an inequality between values of order 1 is allowed."""


def require(condition: object, message: str) -> None:
    """An `assert` that `python -O` cannot remove."""
    if not condition:
        raise AssertionError(message)


def create_test_factors(count: int = 3) -> Matrix:
    """Seeded factors of full rank."""
    noise = np.random.default_rng(0).normal(size=(count, COLUMNS, COLUMNS))
    return 0.6 * np.eye(COLUMNS) + 0.3 * noise


def check_term(term: Term) -> None:
    """Check a term over four columns."""
    for factor in create_test_factors():
        _check_gradient(term, factor)
        if term.convex:
            _check_convex(term, factor)
        for protocol, check in CHECKS.items():
            if isinstance(term, protocol):
                check(term, factor)


def _check_gradient(term: Term, factor: Matrix) -> None:
    M = factor.T @ factor
    value, gradient = term.value_and_gradient(M)
    require(np.array_equal(M, factor.T @ factor), "value_and_gradient changed M")
    require(np.isfinite(value), f"the value at a positive definite M is {value}")
    require(np.shape(gradient) == M.shape, "the gradient must have the shape of M")
    require(np.allclose(gradient, np.transpose(gradient)), "the gradient is not symmetric")
    require(np.isclose(term.value(factor), value), "value disagrees with value_and_gradient")
    error = gradient_error(term, factor)
    require(error <= GRADIENT_TOLERANCE, f"the gradient is {error:.2%} off finite differences")


def _is_minorant(plane: tuple[float, Matrix], term: Term) -> bool:
    constant, derivative = plane
    return all(
        constant + np.vdot(other @ derivative, other) <= term.value(other) + SLACK
        for other in _list_test_factors()
    )


def _list_test_factors() -> list[Matrix]:
    return [scale * other for other in create_test_factors(8) for scale in (0.1, 0.5, 1, 2)]


def _check_convex(term: Term, factor: Matrix) -> None:
    require(
        _is_minorant(linearize(term, factor), term), "convex is set, but it falls below a tangent"
    )


def _check_factored(term: Any, factor: Matrix) -> None:
    factored, expected = term.on_factor(factor), term.value_and_gradient(factor.T @ factor)
    require(
        all(map(np.allclose, factored, expected, strict=False)),
        "on_factor disagrees with value_and_gradient",
    )


def _check_factor_differentiable(term: Any, factor: Matrix) -> None:
    for rows in factor, factor[:2]:
        value, gradient = term.value_and_gradient(rows.T @ rows)
        if np.isfinite(value):
            close = map(
                np.allclose, term.factor_gradient(rows), (value, 2 * rows @ gradient), strict=False
            )
            require(all(close), "factor_gradient disagrees with value_and_gradient")


def _check_compressible(term: Any, factor: Matrix) -> None:
    kept = term.needed_directions(factor, 1e-9)
    if kept is not None:
        require(np.allclose(kept @ kept.T, np.eye(len(kept))), "the directions must be orthonormal")
        close = np.isclose(term.value(kept @ factor), term.value(factor))
        require(close, "needed_directions dropped one that the value depends on")


def _check_approximable(term: Any, factor: Matrix) -> None:
    before = term.value_and_gradient(factor.T @ factor)
    term.approximate(factor, 1e-2)
    after = term.value_and_gradient(factor.T @ factor)
    require(
        all(map(np.array_equal, before, after, strict=False)), "approximate changed the term itself"
    )
    surrogate = term.approximate(factor, 1e-10, term.approximate(factor, 1e-10))
    require(surrogate.smooth, "the surrogate is not smooth")
    close = np.isclose(surrogate.value(factor), term.value(factor), rtol=1e-3)
    require(close, "the surrogate is far from the term, at a tight tol")
    _check_gradient(surrogate, factor)


def _check_proximable(term: Any, factor: Matrix) -> None:
    V, step = symmetrise(factor) - 0.5 * np.eye(COLUMNS), 0.2
    solution = term.prox(V.copy(), step)
    feasible: Callable[[Matrix], Matrix] = project_psd if term.exact_on_cone else symmetrise
    on_cone = np.allclose(project_psd(solution), solution)
    require(on_cone or not term.exact_on_cone, "exact_on_cone is set, but prox leaves the cone")

    def cost(M: Matrix) -> float:
        return float(np.vdot(M - V, M - V) / 2 + step * term.value_and_gradient(M)[0])

    perturbations = [
        V - solution,
        solution,
        *np.random.default_rng(0).normal(size=(40, COLUMNS, COLUMNS)),
    ]
    alternatives = [
        feasible(solution + size * perturbation)
        for perturbation in perturbations
        for size in (1e-3, -1e-3, 0.3)
    ]
    require(cost(solution) <= min(map(cost, alternatives)) + SLACK, "prox is not the minimiser")


def _check_majorisable(term: Any, factor: Matrix) -> None:
    bound = term.majorise(factor)
    require(bound.convex, "the bound is not marked convex")
    require(np.isclose(bound.value(factor), term.value(factor)), "the bound does not touch")
    above = all(bound.value(other) >= term.value(other) - SLACK for other in _list_test_factors())
    require(above, "the bound falls below the term")
    check_term(bound)


def _check_conic(term: Any, factor: Matrix) -> None:
    import cvxpy

    M = cvxpy.Variable((COLUMNS, COLUMNS), symmetric=True)
    expression, constraints = term.cvxpy_form(M)
    program = cvxpy.Problem(cvxpy.Minimize(expression), [*constraints, factor.T @ factor == M])
    require(program.is_dcp(), "cvxpy cannot tell that cvxpy_form is convex")
    close = np.isclose(program.solve(cvxpy.CLARABEL), term.value(factor), rtol=1e-5, atol=1e-6)
    require(close, "cvxpy_form disagrees with the value")


def _check_solvable(term: Any, factor: Matrix) -> None:
    for names in [], ["trace"], ["frobenius"]:
        penalties = tuple(Weighted(0.3, installed().create("regularizer", name)) for name in names)
        if term.has_minimiser(penalties):
            solution = term.minimiser(penalties, None)
            objective = Problem(term, penalties, solution, np.eye(COLUMNS)).objective
            perturbations = 1e-2 * np.random.default_rng(0).normal(size=(40, *solution.shape))
            minimum = min(map(objective, [factor, *(solution + perturbations)]))
            require(objective(solution) <= minimum + SLACK, "minimiser does not give the minimum")


def _check_guided(term: Any, factor: Matrix) -> None:
    rank, columns = term.start().shape
    require(0 < rank <= columns == COLUMNS, "start must have the data's columns, and no more rows")
    require(term.scatter().shape == factor.shape, "scatter must have the shape of M")
    require(np.isfinite(term.value(term.start())), "the value at the start is not finite")


def _check_collapsible(term: Any, factor: Matrix) -> None:
    near_zero = term.value_and_gradient(1e-10 * factor.T @ factor)[1]
    close = np.allclose(term.gradient_at_zero(), near_zero, atol=1e-6)
    require(close, "gradient_at_zero is not the gradient near zero")


def _check_gauged(term: Any, factor: Matrix) -> None:
    lower_bound, force = term.floor_and_force()
    scaled_identity = lower_bound[0, 0] > 0 and np.allclose(
        lower_bound, lower_bound[0, 0] * np.eye(COLUMNS)
    )
    require(scaled_identity, "the floor must be a positive multiple of the identity")
    require(np.allclose(force, force.T), "the force must be finite and symmetric")


def _check_minorisable(term: Any, factor: Matrix) -> None:
    require(_is_minorant(term.minorant(factor, 1e-3), term), "the minorant rises above the term")


def _check_conjugable(term: Any, factor: Matrix) -> None:
    G = -symmetrise(factor)
    alternatives = [factorise(scale * project_psd(-G)) for scale in np.geomspace(1e-3, 10, 30)]
    minimum = min(max(0, 2 + np.vdot(L @ G, L)) + 0.3 * term.value(L) for L in alternatives)
    require(term.lower_bound(2.0, G, 0.3) <= minimum + SLACK, "lower_bound is not a lower bound")


def _check_pruning(term: Any, factor: Matrix) -> None:
    pruned = term.prune(factor, 1e-9)
    same = np.allclose(pruned.T @ pruned, factor.T @ factor, atol=1e-6)
    require(same, "prune changed a metric that has nothing to prune")


CHECKS: dict[type, Callable[[Any, Matrix], None]] = {
    kernel.Factored: _check_factored,
    kernel.FactorDifferentiable: _check_factor_differentiable,
    kernel.Compressible: _check_compressible,
    kernel.Approximable: _check_approximable,
    kernel.Proximable: _check_proximable,
    kernel.Majorisable: _check_majorisable,
    kernel.Conic: _check_conic,
    kernel.Solvable: _check_solvable,
    kernel.Guided: _check_guided,
    kernel.Collapsible: _check_collapsible,
    kernel.Gauged: _check_gauged,
    kernel.Minorisable: _check_minorisable,
    kernel.Conjugable: _check_conjugable,
    kernel.Pruning: _check_pruning,
}
