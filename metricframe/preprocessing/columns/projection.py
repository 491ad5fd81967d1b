"""Projecting a column's wide features to principal axes and out-of-fold ridge scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.preprocessing.iterative import (
    CenteredRows,
    find_leading_axes,
    orthonormalize,
    solve_ridge,
)
from metricframe.preprocessing.serialization import State, read_array

MIN_FOLD_COUNT, MAX_FOLD_COUNT = 2, 5
SOLVE_BUDGET = 4_000_000
"""The target values in all folds' regressions together. Large data needs fewer folds."""
RIDGES = np.array([0.3, 1, 3, 10, 30], np.float32)
"""The candidate penalties, for rows of unit length."""
TUNING_OUTPUT_COUNT = 2
"""The penalty is chosen on this many random mixtures of the outputs."""
DEFLATED_AXES = 32
"""This many leading axes precondition the ridge regression."""
TOLERANCE = 2e-3
"""Scores from a tighter solve predict no better."""
SIGNIFICANCE = 0.003
"""Beside plain columns, an axis is kept if it depends on the targets at this level."""
MAX_FULLY_TUNED_ROWS = 2000
"""With more rows, two folds suffice to choose the penalty."""


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """What an encoder may know about its training rows, beside its own column."""

    targets: Matrix
    """A column per class or regression target; no columns without targets."""
    weights: Vector
    hashes: NDArray[np.uint64]
    """Rows with equal hashes are duplicates, and get equal scores."""
    fold_keys: Indices | None
    """Rows with equal keys share a fold. `None` uses `hashes`."""
    seed: int
    has_plain_columns: bool
    """Whether the table has columns that are not projected."""

    def group_by(self, hashes: NDArray[np.uint64]) -> Self:
        """Return a copy in which rows with equal `hashes` are duplicates."""
        return replace(self, hashes=hashes)

    @property
    def fold_count(self) -> int:
        affordable = 1 + SOLVE_BUDGET // max(self.targets.size, 1)
        return int(np.clip(affordable, MIN_FOLD_COUNT, MAX_FOLD_COUNT))

    def assign_folds(self) -> Indices:
        """Return each row's fold, independently of the row order unless `fold_keys` is given."""
        keys = self.hashes if self.fold_keys is None else self.fold_keys
        distinct, indices = np.unique(keys, return_inverse=True)
        ranks = np.random.default_rng(self.seed).permutation(len(distinct))
        return ranks[indices] % self.fold_count


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map to scores and then axes.

    A training row's score under these weights would reveal its own target. So training rows are
    recognized by their hash, and get the score of a regression that excluded their fold.
    """

    weights: Matrix
    offset: Vector
    hashes: NDArray[np.int64]
    """The sorted hashes of the training rows."""
    scores: Matrix
    """Their out-of-fold scores."""

    @property
    def score_count(self) -> int:
        return self.scores.shape[1]

    def transform(self, features: Any, hashes: NDArray[np.uint64] | None) -> Matrix:
        projected: Matrix = features @ self.weights - self.offset
        if hashes is not None and len(self.hashes):
            indices = np.searchsorted(self.hashes, hashes.view(np.int64)) % len(self.hashes)
            is_training_row = self.hashes[indices] == hashes.view(np.int64)
            projected[is_training_row, : self.score_count] = self.scores[indices[is_training_row]]
        return projected

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, state: State, feature_count: int, axis_count: int) -> Self:
        hashes = read_array(state, "hashes", int, None)
        scores = read_array(state, "scores", float, len(hashes), None)
        width = scores.shape[1] + axis_count
        weights = read_array(state, "weights", float, feature_count, width)
        return cls(weights, read_array(state, "offset", float, width), hashes, scores)


def fit_projection(
    candidates: Sequence[Any], rows: TrainingRows, axis_count: int
) -> tuple[int, Projection]:
    """Fit a projection to the candidate feature matrix that predicts best, and return its index."""
    generator = np.random.default_rng(rows.seed)
    score_count = rows.targets.shape[1]
    count = max(axis_count, DEFLATED_AXES if score_count else 0)
    problems = [_Problem(features, rows, count, generator) for features in candidates]
    index, coefficients = 0, np.empty((candidates[0].shape[1], 0), np.float32)
    hashes, scores = np.empty(0, np.int64), np.empty((0, 0), np.float32)
    if score_count:
        mixtures: Any = rows.targets
        if score_count > TUNING_OUTPUT_COUNT:
            mixtures = mixtures @ generator.standard_normal((score_count, TUNING_OUTPUT_COUNT))
        skills = np.array([problem.score_ridges(mixtures) for problem in problems])
        index, best = map(int, np.unravel_index(skills.argmax(), skills.shape))
        coefficients, scores = problems[index].cross_fit(RIDGES[best])
        hashes, inverse = np.unique(rows.hashes.view(np.int64), return_inverse=True)
        totals = np.zeros((len(hashes), score_count), np.float32)
        np.add.at(totals, inverse, scores)
        scores = (totals / np.bincount(inverse)[:, None]).astype(np.float32)
    problem = problems[index]
    # A column of low rank gets zero axes, so that every fold has the same width.
    axes = np.zeros((len(coefficients), axis_count), np.float32)
    axes[:, : len(problem.values)] = problem.axes[:, :axis_count]
    if score_count and axis_count and rows.has_plain_columns:
        # The other axes would add more noise to the distance than the metric can remove.
        axes *= _find_relevant_columns(problem.centered.multiply(axes), rows.targets)
    if score_count and axis_count and scores.any():
        variance = problem.values[:axis_count].sum() / len(rows.weights)
        gain = np.float32(np.sqrt(variance / scores.var(axis=0).sum()))
        coefficients, scores = gain * coefficients, gain * scores
    weights = np.c_[coefficients, axes]
    return index, Projection(weights, problem.centered.mean @ weights, hashes, scores)


def _find_relevant_columns(centered: Matrix, targets: Matrix) -> Mask:
    """Test each column's dependence on the targets: without any, n·R² is χ²-distributed."""
    basis = orthonormalize(targets - targets.mean(axis=0))
    explained = len(targets) * np.square(basis.T @ centered).sum(axis=0)
    return explained > chdtri(basis.shape[1], SIGNIFICANCE) * np.square(centered).sum(axis=0)


class _Problem:
    """The ridge regressions of the targets on one feature matrix."""

    def __init__(
        self, features: Any, rows: TrainingRows, axis_count: int, generator: np.random.Generator
    ) -> None:
        self.targets, self.weights = rows.targets, rows.weights.astype(np.float32)
        self.folds, self.fold_count = rows.assign_folds(), rows.fold_count
        self.centered = CenteredRows.from_rows(features)
        self.values, self.axes = find_leading_axes(self.centered, axis_count, generator)

    def solve(self, targets: Matrix, ridge: Any, fold: int) -> Matrix:
        """Return the coefficients of a regression that excludes the rows of `fold`."""
        rows = np.flatnonzero(self.folds != fold)
        if not len(rows):
            return np.zeros((len(self.axes), targets.shape[1]), np.float32)
        weights, centered = self.weights[rows], CenteredRows.from_rows(self.centered.rows[rows])
        targets = (targets[rows] - np.average(targets[rows], 0, weights)).astype(np.float32)
        values = self.values[:DEFLATED_AXES] * (len(rows) / len(self.folds))
        axes = self.axes[:, :DEFLATED_AXES].copy()
        return solve_ridge(centered, targets, values, axes, ridge, weights, TOLERANCE)

    def score_ridges(self, targets: Matrix) -> Vector:
        """Return the correlation of out-of-fold scores with `targets`, for each of `RIDGES`."""
        tiled, ridges = np.tile(targets, len(RIDGES)), RIDGES.repeat(targets.shape[1])
        tuned_folds = range(self.fold_count if len(targets) < MAX_FULLY_TUNED_ROWS else 2)
        scores = self._predict_folds(tiled, ridges, tuned_folds)[1]
        scores = scores.reshape(len(targets), len(RIDGES), -1)
        covariances = np.einsum("i,irk,ik->r", self.weights, scores, targets - targets.mean(axis=0))
        variances = np.einsum("i,irk,irk->r", self.weights, scores, scores)
        skills: Vector = covariances / np.sqrt(variances.clip(1e-30))
        return skills

    def cross_fit(self, ridge: float) -> tuple[Matrix, Matrix]:
        """Return the mean of the folds' coefficients, and the out-of-fold scores."""
        return self._predict_folds(self.targets, ridge, range(self.fold_count))

    def _predict_folds(self, targets: Matrix, ridge: Any, folds: range) -> tuple[Matrix, Matrix]:
        total = np.zeros((len(self.axes), targets.shape[1]), np.float32)
        scores = np.zeros(targets.shape, np.float32)
        for fold in folds:
            coefficients = self.solve(targets, ridge, fold)
            scores[self.folds == fold] = self.centered.multiply(coefficients)[self.folds == fold]
            total += coefficients
        return total / len(folds), scores
