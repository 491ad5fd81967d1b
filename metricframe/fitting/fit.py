"""The whole fit: reserve rows for validation, search on a sample, and refit the choice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from metricframe._memory import check_size
from metricframe.fitting.components import Components
from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.fold import Fold, FoldMetric, FoldState
from metricframe.fitting.search.cross_validation import SearchContext
from metricframe.fitting.search.lineup import Lineup, create_lineup
from metricframe.fitting.search.selection import ROWS_PER_COLUMN, SearchResult, run_search
from metricframe.geometry.cone import principal_rows
from metricframe.kernel import (
    FeatureMap,
    Indices,
    Matrix,
    Problem,
    Resumable,
    SettingError,
    Solution,
    Vector,
)
from metricframe.model_selection.sampling import SAMPLE_SLACK
from metricframe.model_selection.splitters import SklearnSplitter
from metricframe.neighbors.weighting import compute_squared_radius
from metricframe.tasks.base import Task

SPARSE_ROW_FACTOR = 5
"""Sparse rows are refitted on this many times more, since rare columns keep gaining from them."""
RESERVED_FRACTION = 1 / 8
"""Of large data, to validate the final model. The metric hardly misses them."""
LARGE_VALUE_COUNT = 1 << 28
"""Past this many values, half as many rows are reserved, since each is compared with all rows."""


@dataclass(frozen=True, eq=False)
class FitResult:
    """The refitted metric, and how it was chosen."""

    config: FitConfig
    lineup: Lineup
    search: SearchResult
    params: CandidateParams
    """Those of the search's choice, as they were refitted."""
    search_task: Task
    """The task that the choice was validated on: the one given, or a sample of it."""
    refit_task: Task
    """Likewise, the task that the metric was fitted on."""
    is_refit_sampled: bool
    """Whether that is a sample of the rows that were not reserved."""
    reserved_units: Indices
    """Samples that were not used by the search or the refit, to validate the final model on."""
    trust: Vector
    """Trust in each target of `refit_task`."""
    metric: FoldMetric
    """Its factor has the embedding's widest direction first."""
    problem: Problem
    solution: Solution
    alpha_unit: float
    """A candidate's strength times this is its `alpha` on the fitted rows."""
    distance_scale: float
    """The factor of `metric` is that of `solution` times this."""

    @property
    def alpha(self) -> float:
        return self.search.candidate.strength * self.alpha_unit

    @property
    def components_used(self) -> Components:
        return self.config.get_components(self.params)

    @property
    def feature_map(self) -> FeatureMap:
        return self.config.get_feature_map(self.params)

    @property
    def predictor(self) -> str:
        return self.config.methods[self.params.preset].predictor

    @property
    def is_closed_form(self) -> bool:
        return self.components_used.loss.accepts_wide_rows

    @property
    def components(self) -> Matrix:
        """The factor in the features' own units."""
        metric = self.metric
        return metric.preprocessor.to_input_space(metric.factor, metric.residual_gain)

    def get_best_params(self) -> dict[str, Any]:
        """The choices, as `set_params` takes them. An `alpha` that had no path stays automatic."""
        has_path = len(self.config.get_strengths(self.params)) > 1
        alpha = {"alpha": float(self.alpha)} if has_path or self.config.alphas else {}
        return alpha | self.config.as_parameters(self.params)

    def recalls_rows(self, task: Task) -> bool:
        """Whether the metric may be drawn toward the targets of single rows of this task."""
        preprocessor = self.metric.preprocessor
        if preprocessor.n_supervised:
            return not self.is_refit_sampled or task.is_sparse
        has_many_rows = task.shape[0] > ROWS_PER_COLUMN * preprocessor.width
        return not self.is_refit_sampled and not (self.is_closed_form and has_many_rows)


def fit_metric(
    task: Task, config: FitConfig, on_progress: Callable[[int], object] | None = None
) -> FitResult:
    """Fit a metric. `on_progress` is told the size of each batch of fits that the search ends."""
    search_rows = _count_search_rows(task, config)
    task, reserved_units = task.reserve(_count_reserved_rows(task, config, search_rows))
    search_task = task.sample(search_rows, config.seed)
    config, lineup = create_lineup(search_task, config)

    def sample_for_refit(components: Components) -> Task:
        max_rows = config.sample_sizes.refit or components.loss.max_rows
        max_rows *= SPARSE_ROW_FACTOR if task.is_sparse and not components.loss.uses_cosine else 1
        return task if config.alphas else task.sample(max(search_rows, max_rows), config.seed)

    refit_task = sample_for_refit(config.components)
    _check_size(refit_task, config)
    fraction = search_task.target_count / refit_task.target_count
    context = SearchContext(search_task, config, fraction, len(reserved_units) > 0)
    search = run_search(context, lineup, on_progress)

    strength, params = search.candidate.strength, CandidateParams.of(search.candidate)
    if config.get_components(params).loss.max_rows != config.components.loss.max_rows:
        refit_task = sample_for_refit(config.get_components(params))
    params = config.transfer_params(params, refit_task.shape[0] / search_task.shape[0])
    fold = Fold(refit_task, refit_task.data, params, config, FoldState())
    if search.folds and isinstance(loss := fold.problems.loss, Resumable):
        loss.resume(search.folds[0][1].loss_state or {})
    alpha_unit = fold.problems.alpha_max if config.alphas is None and strength else 1.0
    problem, solution = fold.solve(strength, strength * alpha_unit, config.stopping)
    metric = fold.get_metric(strength, params.residual)
    if strength < inf:
        metric = replace(metric, factor=principal_rows(metric.factor, fold.problems.covariance))
    # The size of the minimizer follows `alpha`, which the user did not choose and cannot foresee.
    typical_distance = _measure_distance(metric, search_task) if config.searches_alpha else 1.0
    return FitResult(
        config=config,
        lineup=lineup,
        search=search,
        params=params,
        search_task=search_task,
        refit_task=refit_task,
        is_refit_sampled=refit_task is not task,
        reserved_units=reserved_units,
        trust=fold.trust,
        metric=replace(metric, factor=metric.factor / typical_distance),
        problem=problem,
        solution=solution,
        alpha_unit=alpha_unit,
        distance_scale=1 / typical_distance,
    )


def _count_search_rows(task: Task, config: FitConfig) -> int:
    sizes = config.sample_sizes
    if not isinstance(config.selector, SklearnSplitter):
        return sizes.search
    labels, groups, _ = task.as_given()
    held_out_count = sum(len(held_out) for _, held_out in config.selector.draw(labels, groups))
    return max(sizes.search, sizes.validation * len(labels) // max(1, held_out_count))


def _count_reserved_rows(task: Task, config: FitConfig, search_rows: int) -> int:
    """Folds of a sample would understate the final model, so large data has rows set apart."""
    sizes, row_count = config.sample_sizes, task.shape[0]
    if config.alphas or config.selector or row_count <= SAMPLE_SLACK * search_rows:
        return 0
    value_count = 0 if task.is_sparse else row_count * task.shape[1]
    max_count = sizes.reserved // 2 if value_count > LARGE_VALUE_COUNT else sizes.reserved
    return int(np.clip(RESERVED_FRACTION * row_count, sizes.validation, max_count))


def _check_size(task: Task, config: FitConfig) -> None:
    is_narrow = config.general_method.feature_map.is_linear and not task.columns.categorical.any()
    if is_narrow and (config.n_components or 0) > task.shape[1]:
        raise SettingError(
            f"n_components={config.n_components} is more than the {task.shape[1]} feature(s) of X."
        )
    check_size(*task.shape, config.max_dim, config.components.fits_in_span, task.is_sparse)


def _measure_distance(metric: FoldMetric, task: Task) -> float:
    """About the distance between two rows: √2 times the median distance from the center."""
    embedded = replace(metric, normalize=False).embed(task.data.X)
    return float(np.sqrt(2 * compute_squared_radius(embedded)))
