"""An estimator's solver against cvxpy, on a sample of the user's own data."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
from sklearn.base import clone

from metricframe.fitting.config import FitConfig
from metricframe.fitting.problem import ProblemBuilder
from metricframe.kernel import (
    Amounts,
    Data,
    FeatureData,
    Indices,
    Labels,
    Matrix,
    Pairs,
    Stopping,
    check_integer,
    check_number,
    choose_solver,
    installed,
)
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.feature_maps import Linear
from metricframe.preprocessing.reduction import fit_pca, fit_screen
from metricframe.preprocessing.scaling import Scaler
from metricframe.testing.optimality import ACCURACY, GRADIENT_TOLERANCE, examine

STRENGTH = 1e-2
"""The fraction of the top `alpha` that replaces a search: both terms matter there."""
ROWS_PER_CLASS = 6
"""A sampled class gets at least this many rows, so that they have target neighbours."""
MAX_ITER = 5000
"""The check asks for far more accuracy than a fit does, so it allows more steps."""
KINDS = {
    "A": "the problem is convex, so cvxpy solved it too",
    "B": "the problem is not convex, so cvxpy solved its convex bound at the solution",
    "C": "cvxpy cannot express a term, so it minimised a local model at the solution",
}


@dataclass(frozen=True)
class CrossCheck:
    """How far a solver's solution is from cvxpy's.

    Attributes:
        kind: "A" shows that the solution is optimal; "B" and "C", that it is stationary.
        solver: The name of the solver that was checked.
        alpha: The regularizer's strength.
        objective: The objective at the solver's solution.
        reference: The minimum value that cvxpy found.
        gap: Their relative difference; positive where cvxpy did better.
        gradient_error: In check C, the gradient's relative distance from finite differences.
        tolerance: The largest gap that passes.
        passed: The verdict.
        n_rows: The rows that were used.
        n_columns: The columns that were used.
        reference_accuracy: cvxpy's own relative error: the largest of its duality gap and its
            residuals. The check cannot pass unless this too is within the tolerance.
    """

    kind: str
    solver: str
    alpha: float
    objective: float
    reference: float
    gap: float
    gradient_error: float
    tolerance: float
    passed: bool
    n_rows: int
    n_columns: int
    reference_accuracy: float

    def __str__(self) -> str:
        lines = [
            f"Check {self.kind}: {KINDS[self.kind]}.",
            f"On {self.n_rows} rows and {self.n_columns} columns, at alpha = {self.alpha:.3g}, "
            f"{self.solver} reached {self.objective:.7g} and cvxpy {self.reference:.7g}.",
            f"{'Passed' if self.passed else 'Failed'}: the relative gap is {self.gap:.1e}, "
            f"and {self.tolerance:.0e} is allowed.",
            f"cvxpy's own solution is accurate to {self.reference_accuracy:.0e}.",
        ]
        if self.reference_accuracy > self.tolerance:
            lines.append("That is too inaccurate to check the solver. Try fewer rows or columns.")
        if self.gradient_error > GRADIENT_TOLERANCE:
            lines.append(f"A gradient is {self.gradient_error:.2%} off its finite differences.")
        return "\n".join(lines)


def crosscheck(
    estimator: Any,
    data: Any,
    /,
    *supervision: Any,
    max_rows: int = 60,
    max_columns: int = 6,
    tolerance: float | None = None,
    **more: Any,
) -> CrossCheck:
    """Solve one problem with an estimator's solver, and have cvxpy check the solution.

    The estimator is left as it is. Its loss, regularizer, solver and scaling are used, with the
    first value of any option that is a list. `n_components` and label trust play no part.

    Args:
        estimator: Any of the estimators. A number for its `alpha` is used as it is.
        data: The first argument of its `fit`.
        *supervision: The others, such as `y`.
        max_rows: The most rows, pairs or tuples to sample.
        max_columns: Wider data is reduced to this by PCA, or for `l1` and `l21` to the columns
            that vary most.
        tolerance: The relative gap to allow: by default 1e-4, or the solver's `accuracy`.
        **more: Its arguments by name, such as the `X` that row indices point into.
    """
    check_integer("max_rows", max_rows, low=2 * ROWS_PER_CLASS)
    check_integer("max_columns", max_columns)
    estimator = clone(estimator)
    config = estimator.check_settings()
    method = config.components
    tolerance = getattr(method.solver, "accuracy", ACCURACY) if tolerance is None else tolerance
    check_number("tolerance", tolerance, 0, 1, "()")

    sample = _sample_data(estimator.training_data(data, *supervision, **more), max_rows)
    sample = replace(sample, X=_reduce_columns(sample.X, estimator.schema_, config, max_columns))
    problems = ProblemBuilder(sample, method)
    listed = [alpha for alpha in config.alphas or () if alpha < inf]
    alpha = listed[len(listed) // 2] if listed else STRENGTH * problems.alpha_max
    problem = problems.problem(alpha)
    stopping = Stopping(tolerance / 1000, max(config.stopping.max_iter, MAX_ITER))
    found = examine(problem, choose_solver(method.solver, problem).solve(problem, stopping).factor)
    return CrossCheck(
        solver=installed().name_of(method.solver),
        alpha=alpha,
        tolerance=tolerance,
        passed=found.within(tolerance),
        n_rows=len(sample.X),
        n_columns=sample.X.shape[1],
        **found._asdict(),
    )


def _reduce_columns(
    X: Matrix, schema: Schema | None, config: FitConfig, max_columns: int
) -> Matrix:
    """The rows with their categories coded, scaled, and in no more than `max_columns`."""
    if schema is not None:
        X = Linear().fit(FeatureData(X, schema.categorical)).transform(X)
    scale = config.scale or "standard"
    scaler = Scaler.fit(X, scale, drop_outliers=False)
    scaled = scaler.transform(X)
    if scaler.width <= max_columns:
        return scaled
    if config.components.selects_columns:
        return fit_screen(scaler.spread[scaler.columns], max_columns).transform(scaled)
    return fit_pca(scaled, max_columns, rescale=scale != "none", drop_outliers=False).transform(
        scaled
    )


def _sample_data(data: Data, size: int) -> Data:
    """At most `size` of the data's rows, pairs or tuples, and no row that they do not use."""
    if isinstance(data, Labels):
        rows = _sample_round_robin(data.y, size, data.seed)
        return Labels(data.X[rows], np.unique(data.y[rows], return_inverse=True)[1], data.seed)
    if isinstance(data, Amounts):
        rows = _sample_round_robin(np.zeros(len(data.y), int), size, data.seed)
        return Amounts(data.X[rows], data.y[rows], data.seed)
    if isinstance(data, Pairs):
        chosen = _sample_round_robin(data.similar.astype(int), size, data.seed)
        rows, pairs = np.unique(data.pairs[chosen], return_inverse=True)
        return Pairs(data.X[rows], pairs.reshape(-1, 2), data.similar[chosen], data.seed)
    chosen = _sample_round_robin(np.zeros(len(data.tuples), int), size, data.seed)
    rows, tuples = np.unique(data.tuples[chosen], return_inverse=True)
    return replace(data, X=data.X[rows], tuples=tuples.reshape(-1, 4))


def _sample_round_robin(labels: Indices, size: int, seed: int) -> Indices:
    """A sample drawn in turn from the largest classes: as many as can each have a few rows."""
    if len(labels) <= size:
        return np.arange(len(labels))
    random = np.random.default_rng(seed)
    counts = np.bincount(labels)
    classes = np.argsort(-counts, kind="stable")
    classes = classes[np.cumsum(counts[classes].clip(max=ROWS_PER_CLASS)) <= size]
    members = [random.permutation(np.flatnonzero(labels == label))[:size] for label in classes]
    ranks = np.concatenate([np.arange(len(rows)) for rows in members])
    return np.sort(np.concatenate(members)[np.argsort(ranks, kind="stable")[:size]])
