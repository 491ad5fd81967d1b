"""Fitting candidates to one set of training rows: a fold's, or all of them for the refit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, log
from typing import Any

import numpy as np

from metricframe.fitting.components import Components
from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.preprocess import fit_preprocessor
from metricframe.fitting.problem import ProblemBuilder
from metricframe.geometry import class_means, within_scatter
from metricframe.geometry.affine import unit_length
from metricframe.geometry.cone import add_factors, whitening
from metricframe.kernel import (
    MIXED,
    Amounts,
    Data,
    Indices,
    Labels,
    Matrix,
    Problem,
    Resumable,
    Solution,
    Stateful,
    Stopping,
    Vector,
)
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.preprocessing.outliers import find_outlier_rows
from metricframe.preprocessing.pipeline import Preprocessor
from metricframe.preprocessing.sketching import embed_in_query_span
from metricframe.tasks.base import FoldEmbedding, Task

PILOT_STRENGTHS = (1.0, 0.1)
"""Trust is estimated under metrics too strongly regularized to have fitted the label errors."""
NEIGHBOR_SCREENING_ROWS = 40
"""With this many rows per column, neighbors screen labels better than class means do."""
BOUND_RIDGE = 3.0
"""Whitening with about this ridge served unseen classes of sentence embeddings best."""


@dataclass(frozen=True, eq=False)
class FoldMetric:
    """A fitted metric, from the user's columns on."""

    preprocessor: Preprocessor
    factor: Matrix
    residual: float
    """The weight of what the reducer left out, beside that of the mean direction of `factor`."""
    normalize: bool = False
    dtype: type = np.float64
    """The precision in which rows are embedded."""

    @property
    def residual_gain(self) -> float:
        if self.preprocessor.reducer is None:
            return 0.0
        return self.residual * float(np.linalg.norm(self.factor) / np.sqrt(self.factor.shape[1]))

    @cached_property
    def _is_identity(self) -> bool:
        width, ones = self.factor.shape[1], np.count_nonzero(self.factor.diagonal() == 1)
        return ones == width == len(self.factor) and np.count_nonzero(self.factor) == width

    def embed(self, X: Matrix, preprocessed: Matrix | None = None) -> Matrix:
        """The rows in this metric. Pass them `preprocessed` too, if they are at hand."""
        rows = self.preprocessor.transform(X) if preprocessed is None else preprocessed
        embedded: Matrix = rows.astype(self.dtype, copy=False)
        if not self._is_identity:
            embedded = embedded @ self.factor.T.astype(self.dtype)
        if self.residual_gain:
            embedded = np.c_[embedded, self.residual_gain * self.preprocessor.residuals(X)]
        return unit_length(embedded) if self.normalize else embedded

    def embed_uncut(self, train: Any, held_out: Any) -> tuple[Matrix, Matrix]:
        """Dense rows with the held-out rows' distances, if the sparse ones are only scaled."""
        sides = embed_in_query_span(*map(self.preprocessor.scaler.scale, (train, held_out)))
        return (unit_length(sides[0]), unit_length(sides[1])) if self.normalize else sides


@dataclass(frozen=True, eq=False)
class FoldState:
    """The work already done on a fold. A worker is sent all but the folds, which hold rows."""

    preprocessor: Preprocessor | None = None
    trust: Vector | None = None
    factors: Mapping[float, Matrix] = field(default_factory=dict)
    """The solution at each strength that has been solved."""
    loss_states: Mapping[float, Mapping[str, Any]] = field(default_factory=dict)
    """What a `Resumable` loss fitted beside each of those."""
    fold: Fold | None = None
    sibling: Fold | None = None
    """A fold with the same rows and `preprocessor`, but other options."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"fold": None, "sibling": None}


class Fold:
    """Training rows that are preprocessed and screened once, and then solved at any strength."""

    def __init__(
        self, task: Task, rows: Data, params: CandidateParams, config: FitConfig, done: FoldState
    ) -> None:
        self.task, self.rows, self.params, self.config = task, rows, params, config
        self.preprocessor = done.preprocessor or fit_preprocessor(task, rows, params, config)
        sibling = done.sibling
        self.train: Data = (
            sibling.train if sibling else replace(rows, X=self.preprocessor.transform(rows.X))
        )
        self.trust = self._estimate_trust() if done.trust is None else done.trust
        """Trust in each target. Those under `TRUST_THRESHOLD` are left out of the loss."""
        self.factors = dict(done.factors)
        self.loss_states = dict(done.loss_states)
        self.predictors: dict[float, Any] = {}
        """A cache, for splits that share these training rows."""
        self.last_scored: tuple[object, FoldEmbedding] | None = None
        """The latest result and its embedding, which is needed again if the candidate wins."""
        if sibling and sibling.trust is self.trust and sibling.factors:
            self.loss_data = sibling.loss_data

    @property
    def state(self) -> FoldState:
        return FoldState(self.preprocessor, self.trust, self.factors, self.loss_states, self)

    @property
    def components(self) -> Components:
        return self.config.get_components(self.params)

    @cached_property
    def problems(self) -> ProblemBuilder:
        """The loss, bound to the trusted targets."""
        start, sources = self.config.init, self._sources[0]
        init = None if start is None else start.factor_on(self.rows.X, self.train.X)
        if sources is not None and len(set(own := sources[sources != MIXED])) == len(own):
            sources = None
        rank = self.config.n_components
        return ProblemBuilder(self.loss_data, self.components, rank, init, sources)

    @cached_property
    def loss_data(self) -> Data:
        """The trusted targets, with what the loss may know of their columns."""
        is_trusted = self.trust >= TRUST_THRESHOLD
        trusted = self.train if is_trusted.all() else self.task.keep(self.train, is_trusted)
        trusted = self.task.prepare_for_loss(trusted)
        feature_map = self.config.get_feature_map(self.params)
        guided = self.config.robust and feature_map.scale != "none"  # Else the map set the scales.
        if guided and isinstance(trusted, Labels) and not self.components.loss.accepts_wide_rows:
            trusted = replace(trusted, guide=self.task.fit_neighbor_guide(trusted))
        is_linear = feature_map.is_linear and not self.task.columns.categorical.any()
        if is_linear and not (self.task.is_sparse or self.components.loss.accepts_wide_rows):
            trusted = replace(trusted, column_map=self.preprocessor.column_map)
        if not self.components.loss.takes_weights:
            trusted = replace(trusted, weights=None)
        sources, groups = self._sources
        if isinstance(trusted, Labels | Amounts) and sources is not None and MIXED not in sources:
            trusted = replace(trusted, sources=sources, feature_groups=groups)
        return trusted

    @cached_property
    def _sources(self) -> tuple[Indices | None, Indices | None]:
        """The user's column and the group of each feature that is solved on, where known."""
        feature_map, reducer = self.preprocessor.feature_map, self.preprocessor.reducer
        if feature_map is None or (reducer is not None and reducer.kind != "screen"):
            return None, None
        columns = self.preprocessor.scaler.columns
        kept = columns[reducer.basis.nonzero()[0]] if reducer else columns
        sources, groups = feature_map.sources[kept], feature_map.groups
        if (column_sources := self.task.columns.sources) is not None:
            sources = np.where(sources == MIXED, MIXED, column_sources[sources])
        return sources, None if groups is None else groups[kept]

    def solve(self, strength: float, alpha: float, stopping: Stopping) -> tuple[Problem, Solution]:
        """Fit the candidate of this strength, whose `alpha` on these rows is given."""
        problem, solution = self.problems.solve(alpha, stopping, self._find_warm_start(strength))
        self.factors[strength] = self.problems.truncate(solution.factor)
        if isinstance(loss := self.problems.loss, Resumable) and isinstance(loss, Stateful):
            self.loss_states[strength] = loss.fitted_state(solution.factor)
        return problem, solution

    def get_metric(self, strength: float, residual: float) -> FoldMetric:
        """The metric at a strength that has been solved. Euclidean distance needs no solve."""
        if strength == inf and (residual or not self.config.n_components):
            factor: Matrix = np.eye(self.preprocessor.width)
        else:
            if strength == inf and inf not in self.factors:
                self.solve(inf, inf, self.config.stopping)
            factor = self.factors[strength]
            if 0 < residual < 1 and self._needs_lower_bound:
                factor = _add_lower_bound(factor, residual, self._within_scatter)
        # Embedding wide rows costs as much as their closed form. Once scaled, they fit float32.
        is_single = self.components.loss.accepts_wide_rows and self.params.scale != "none"
        dtype = np.float32 if is_single else np.float64
        return FoldMetric(self.preprocessor, factor, residual, self.config.normalize, dtype)

    @property
    def _needs_lower_bound(self) -> bool:
        """Whether new classes need directions that the loss drops. A closed form drops none."""
        return self.task.holds_out_classes and not self.components.loss.accepts_wide_rows

    @cached_property
    def _within_scatter(self) -> Matrix:
        data = self.loss_data
        assert isinstance(data, Labels)
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        return within_scatter(data.X, data.y, weights, class_means(data.X, data.y, weights))

    def _estimate_trust(self) -> Vector:
        task, train = self.task, replace(self.train, X=self.preprocessor.unsupervised(self.train.X))
        # On bounded features, the rows that lie far out are the most informative.
        is_bounded = self.config.get_feature_map(self.params).is_bounded
        has_outliers = self.params.trust != "all" and not is_bounded
        inliers = task.find_inliers(train, find_outlier_rows(train.X) & has_outliers)
        trust = inliers.astype(float)
        if self.params.trust == "vetted":
            kept = train if inliers.all() else task.keep(train, inliers)
            # By the search's row count, so that the refit screens as its folds did.
            row_count = min(task.shape[0], self.config.sample_sizes.search)
            is_wide = row_count < NEIGHBOR_SCREENING_ROWS * self.preprocessor.width
            if self.components.loss.accepts_wide_rows and is_wide:
                trust[inliers] = task.estimate_wide_trust(kept)
            else:
                embeddings = _generate_pilot_embeddings(
                    kept, self.config.methods[self.params.preset].components
                )
                trust[inliers] = task.estimate_trust(kept, embeddings)
        return trust

    def _find_warm_start(self, strength: float) -> Matrix | None:
        """The solution at the nearest strength that has one; of two equally near, the weaker."""
        solved = [
            other for other, factor in self.factors.items() if 0 < other < inf and factor.any()
        ]
        # A truncated solution has lost directions that the next one may need.
        if not solved or not 0 < strength < inf or self.config.n_components:
            return None
        if self.config.init and not self.problems.loss.convex:  # The start decides the solution.
            return None
        nearest = min(solved, key=lambda other: (round(abs(log(other / strength)), 6), other))
        return self.factors[nearest]


def _add_lower_bound(factor: Matrix, fraction: float, scatter: Matrix) -> Matrix:
    """The metric plus a lower bound on every direction, at this fraction of the sum's norm.

    A loss drops the directions that its own classes do not need, but other classes may need them.
    What carries over is the `scatter` of the rows that belong together, so the bound damps that.
    """
    bound = whitening(scatter, BOUND_RIDGE)
    size = np.linalg.norm(factor) * fraction / np.sqrt(1 - fraction**2)
    return add_factors(factor, bound * size / np.linalg.norm(bound))


def _generate_pilot_embeddings(data: Data, components: Components) -> Iterator[Matrix]:
    """The rows as they are, then under rough fits. Each is made only if it is asked for."""
    yield data.X
    problems, factor = ProblemBuilder(data, components), None
    for strength in PILOT_STRENGTHS:
        factor = problems.pilot_fit(strength, factor)
        yield data.X @ factor.T
