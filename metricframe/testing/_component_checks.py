"""The checks of each kind of component."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from metricframe.geometry.cone import factorise
from metricframe.kernel import (
    Candidate,
    Indices,
    Matrix,
    Reference,
    Spanned,
    Split,
    Stopping,
    installed,
    probe,
    toy_data,
)
from metricframe.testing._term_checks import check_term, create_test_factors, require
from metricframe.testing._weight_checks import check_weights
from metricframe.testing.optimality import ACCURACY, examine

BEST_STRENGTH = 1e-2
"""Where the trial search peaks: well inside its path, so that neither end passes for it."""


def check_loss(spec: Any) -> None:
    """Check a loss's settings, value, gradient, protocols and weights on each kind of its data."""
    loss = _checked_settings("loss", spec)
    for kind in loss.supervision:
        data = toy_data(kind)
        check_term(loss.bind(data))
        require(np.array_equal(data.X, toy_data(kind).X), "the loss changed the rows")
        if loss.takes_weights:
            check_weights(loss, data)


def check_regularizer(spec: Any) -> None:
    """Check a regularizer's settings, value, gradient and protocols, and the top of its path."""
    regularizer = _checked_settings("regularizer", spec)
    factor, push, other = create_test_factors()
    reference = Reference(factor.T @ factor, 0.01 * np.eye(len(factor)), push.T @ push)
    top = regularizer.top_alpha(reference)
    require(0 < top < np.inf, f"top_alpha must be positive and finite, not {top}")
    term = regularizer.bind(reference)
    check_term(term)
    if regularizer.fits_in_span:
        rotation = np.linalg.qr(other)[0]
        require(
            np.isclose(term.value(factor @ rotation), term.value(factor)),
            "fits_in_span is set, but the value changes when the columns are rotated",
        )


def check_solver(spec: Any) -> None:
    """Check a solver against cvxpy on a few small problems. It must accept at least one."""
    solver, solved = _checked_settings("solver", spec), 0
    tolerance = getattr(solver, "accuracy", ACCURACY)
    for names in product(["lmnn", "ldml", "mahal", "scml"], ["frobenius", "l1", "fantope"]):
        loss, regularizer = map(installed().create, ["loss", "regularizer"], names, strict=False)
        problem = probe(loss, [regularizer])
        problem = replace(problem, penalties=(problem.penalties[0]._replace(weight=0.1),))
        if solver.all_objections(problem):
            continue
        if isinstance(problem.loss, Spanned):  # The identity may not be among its metrics.
            basis = problem.loss.basis()
            problem = replace(problem, start=factorise(basis.T @ basis / len(basis)))
        solved, start, case = solved + 1, problem.start.copy(), " with ".join(names)
        solution = solver.solve(problem, Stopping(tolerance / 100, 5000))
        require(np.array_equal(problem.start, start), f"{case}: the solver changed the start")
        require(
            solution.factor.shape[1:] == start.shape[1:] and np.isfinite(solution.factor).all(),
            f"{case}: the factor must be a finite matrix with a column for each of the data's",
        )
        found = examine(problem, solution.factor)
        require(
            found.within(tolerance),
            f"{case}: the solver reached {found.objective:.6g}, and cvxpy {found.reference:.6g}",
        )
        truncated = solver.solve(problem, Stopping(tolerance / 100, 1))
        require(
            not truncated.converged or examine(problem, truncated.factor).within(tolerance),
            f"{case}: the solver claims to have converged when max_iter stopped it",
        )
    solved += _check_stochastic_solver(solver)
    require(solved, "the solver objects to every problem that was tried")


def _check_stochastic_solver(solver: Any) -> bool:
    """Check that it lowers a loss with mini-batches, if it accepts one. cvxpy cannot solve that."""
    problem = probe(installed().create("loss", "marginal_likelihood"), [])
    if solver.all_objections(problem):
        return False
    before, solution = problem.objective(problem.start), solver.solve(problem, Stopping())
    require(problem.objective(solution.factor) < before, "the marginal likelihood did not improve")
    return True


def check_selector(spec: Any) -> None:
    """Check that a selector splits soundly, finds a clear peak, and returns its evidence."""
    selector = _checked_settings("selector", spec)
    for groups in (None, np.arange(60) // 2):
        search, again = _UnimodalSearch(groups), _UnimodalSearch(groups)
        selection = selector.select(search)
        require(selection.choice in selection.scores, "the choice must be among the scores")
        require(
            set(selection.scores) <= search.scored, "there are scores that the search never gave"
        )
        require(
            0.1 <= selection.choice.strength / BEST_STRENGTH <= 10,
            f"it chose strength {selection.choice.strength:g}, far from the best",
        )
        selector.select(again)
        require(search.splits == again.splits, "the same seed gave different splits")


def _checked_settings(kind: str, spec: Any) -> Any:
    component = installed().create(kind, spec)
    settings = component.get_params()
    for copy in (type(component)(**settings), pickle.loads(pickle.dumps(component))):
        require(copy.get_params() == settings, "a copy of the component has other settings")
    require(
        set(vars(component)) <= set(settings),
        "a component must be a dataclass that holds its settings and nothing else",
    )
    require(
        not any(isinstance(value, list) for value in settings.values()),
        "no setting may be a list, since a list means 'search over these'",
    )
    return component


@dataclass
class _UnimodalSearch:
    """A search whose scores rise to one clear peak, and which inspects the splits it is given."""

    groups: Indices | None
    strata: Indices = field(default_factory=lambda: np.arange(60) // 20)
    seed: int = 0
    exhaustive: bool = False
    paths: Sequence[Sequence[Candidate]] = (
        (Candidate(np.inf),),
        tuple(Candidate(10 ** (-step / 2)) for step in range(13)),
    )
    scored: set[Candidate] = field(default_factory=set)
    splits: list[list[int]] = field(default_factory=list)

    def score(self, candidates: Sequence[Candidate], splits: Sequence[Split]) -> Matrix:
        owner = np.arange(len(self.strata)) if self.groups is None else self.groups
        for train, held_out in splits:
            require(len(train) and len(held_out), "one side of a split is empty")
            require(
                not np.intersect1d(owner[train], owner[held_out]).size,
                "a row, or a group, is on both sides of a split",
            )
            self.splits.append(list(held_out))
        self.scored.update(candidates)
        strengths = np.array([candidate.strength for candidate in candidates])
        scores = 1 / (1 + np.abs(np.log10(strengths / BEST_STRENGTH)))
        return scores[:, None] + 1e-3 * np.cos([held_out.sum() for _, held_out in splits])
