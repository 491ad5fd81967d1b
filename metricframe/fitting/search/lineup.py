"""Which methods enter the race on a task, and at what widths."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from metricframe.fitting.config import FitConfig
from metricframe.fitting.methods import Method, create_baseline
from metricframe.fitting.preprocess import create_feature_data
from metricframe.fitting.search.presets import Shape
from metricframe.kernel import Labels
from metricframe.tasks.base import Task
from metricframe.tasks.tags import TagTask

INCUMBENT_BUDGET = 0.8
"""The estimated seconds for one fold. A costlier preset yields to the next in the table."""
MAX_COMPONENT_VALUES = 1 << 25
"""The size of `components_`, which is dense: very many sparse columns get fewer directions."""
MIN_DIRECTIONS, MAX_DIRECTIONS = 64, 512
"""A random projection to these widths preserves distances to about 9% and 3%."""
SOLVED_FRACTION = 0.25
"""Of the directions for sparse pairs and tuples. Rare words decide matches, and lie in the rest."""


class Lineup(NamedTuple):
    entrants: list[str]
    """The incumbent and then its challengers, by preset."""
    costs: dict[str, float]
    """The estimated seconds for one fold, of every method that agrees with the parameters."""


def create_lineup(task: Task, config: FitConfig) -> tuple[FitConfig, Lineup]:
    """The config with only the methods that run on this task, and their order."""
    costs = _estimate_costs(task, config)
    *specialized, general = config.methods
    required = config.general_method.preset.superseded_by
    budgets = {
        name: np.finfo(float).max if name == required else INCUMBENT_BUDGET for name in costs
    }
    names = [name for name in specialized if costs[name] <= budgets[name]] + [general]
    methods = {
        n: config.methods[n] for n in names if config.methods[n].preset.superseded_by not in names
    }
    lineup = Lineup([*methods], costs)
    last = methods[lineup.entrants[-1]]
    if not any(method.has_euclidean_start for method in methods.values()):
        methods = {"euclidean": create_baseline(last)} | methods
    loss = last.components.loss
    config = replace(config, methods=methods, normalize=config.normalize or loss.uses_cosine)
    if config.max_dim_is_auto:
        config = replace(config, max_dim=max(loss.max_dim, config.n_components or 0))
    return _fit_widths_to_sparse_rows(config, task) if task.is_sparse else config, lineup


def _estimate_costs(task: Task, config: FitConfig) -> dict[str, float]:
    """The seconds that each method would take for one fold; infinity if it cannot run."""
    data = create_feature_data(task, task.data, config.seed)
    class_count = len(np.unique(task.strata)) if isinstance(task.data, Labels) else 1

    def estimate_cost(method: Method) -> float:
        is_formula = method.feature_map.is_linear and method.components.loss.accepts_wide_rows
        # Reduced sparse rows mislead the intervals of a Gaussian process, but tags have none.
        accepts_sparse = method.has_euclidean_start or (is_formula and isinstance(task, TagTask))
        if task.shape[1] < method.preset.min_columns or (task.is_sparse and not accepts_sparse):
            return inf
        # With one method and one `alpha`, nothing depends on the cost.
        width = task.shape[1] if config.is_one_solve else method.feature_map.estimate_width(data)
        return method.preset.estimate_cost(Shape(task.shape[0], width, class_count))

    return {name: estimate_cost(method) for name, method in config.methods.items()}


def _fit_widths_to_sparse_rows(config: FitConfig, task: Task) -> FitConfig:
    """The config with the widths that this many sparse columns can afford."""
    affordable = int(np.clip(MAX_COMPONENT_VALUES // task.shape[1], MIN_DIRECTIONS, MAX_DIRECTIONS))
    solved_count, projected_count = min(affordable, config.max_dim or affordable), 0
    if task.get_target(task.data)[0] is None:  # The reduction has no target to go by.
        projected_count = round((1 - SOLVED_FRACTION) * affordable)
        if not config.components.selects_columns:
            solved_count = affordable - projected_count
    max_dim = max(solved_count, config.n_components or 0)
    return replace(
        config,
        is_sparse=True,
        max_dim=max_dim if config.max_dim_is_auto else config.max_dim,
        n_projected=projected_count,
    )
