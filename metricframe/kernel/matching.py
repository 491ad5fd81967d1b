"""Which solver takes which problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metricframe.kernel.components import Loss, Reference, Regularizer, Solver
from metricframe.kernel.data import Amounts, Data, Labels, Pairs, Tuples
from metricframe.kernel.errors import IncompatibleError
from metricframe.kernel.problem import Problem, Weighted
from metricframe.kernel.registry import installed


def toy_data(kind: str, rows: int = 24, columns: int = 4) -> Data:
    """A small, fixed set of two overlapping classes, as any kind of supervision."""
    row, identity = np.arange(rows), np.eye(columns)
    X = np.random.default_rng(0).normal(size=(rows, columns))
    X[:, 0] += 2 * (row % 2) - 1
    same, other = np.c_[row, (row + 2) % rows], np.c_[row, (row + 1) % rows]
    if kind == "amounts":
        return Amounts(X, X[:, 0] + np.sin(row), column_map=identity)
    if kind == "pairs":
        return Pairs(X, np.r_[same, other], np.arange(2 * rows) < rows, column_map=identity)
    if kind == "tuples":
        return Tuples(X, np.c_[same, other], column_map=identity)
    return Labels(X, row % 2, column_map=identity)


def probe(loss: Loss, regularizers: Sequence[Regularizer], columns: int = 4) -> Problem:
    """A toy problem made of these components, to put before solvers ahead of any work."""
    identity = np.eye(columns)
    reference = Reference(identity, identity, identity)
    penalties = tuple(Weighted(1.0, regularizer.bind(reference)) for regularizer in regularizers)
    data = toy_data(loss.supervision[0], columns=columns)
    return Problem(loss.bind(data), penalties, identity, identity)


def solvers() -> dict[str, Solver]:
    """Every solver that loads, with default settings, cheapest first."""
    classes = installed().classes("solver")
    return {name: classes[name]() for name in sorted(classes, key=lambda n: classes[n].cost)}


def accepting(problem: Problem) -> list[str]:
    """The names of the solvers that have no objection to a problem, cheapest first."""
    return [name for name, solver in solvers().items() if not solver.all_objections(problem)]


def choose_solver(spec: Any, problem: Problem) -> Solver:
    """The solver that `spec` names, or for "auto" the cheapest, provided that it accepts."""
    if spec == "auto":
        offered = solvers()
    else:
        solver = installed().create("solver", spec)
        offered = {installed().name_of(solver): solver}
    reasons = []
    for name, solver in offered.items():
        objections = solver.all_objections(problem)
        if not objections:
            return solver
        reasons.append(f"The {name} solver cannot do this: {'; '.join(objections)}.")
    able = ", ".join(accepting(problem)) or "none that is installed"
    raise IncompatibleError(f"{' '.join(reasons)} Solvers that can: {able}.")
