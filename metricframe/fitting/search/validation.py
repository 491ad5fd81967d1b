"""What the fitted model will score on new rows: the contents of `validation_`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from metricframe.fitting.config import FitConfig
from metricframe.fitting.fit import FitResult
from metricframe.fitting.search.cross_validation import CrossValidation, SearchContext
from metricframe.fitting.search.estimate import estimate_scores
from metricframe.fitting.search.selection import list_splits
from metricframe.kernel import Candidate, Indices, Matrix, Split
from metricframe.model_selection.parallel import workers
from metricframe.tasks.base import FoldEmbedding, Task
from metricframe.tasks.rows import RowTask

type Estimate = dict[str, Any]


def compute_validation(
    task: Task,
    result: FitResult,
    embed: Callable[[Indices], Matrix] | None = None,
    predict_held_out: Callable[[Indices], Matrix] | None = None,
) -> Estimate:
    """The estimate of the final model's scores, with those of Euclidean distance.

    Args:
        task: The task that was fitted.
        result: Its fit.
        embed: The final embedding of these samples. It is needed if `result` reserved rows.
        predict_held_out: The final predictor's outputs for these samples, each without its peers.
    """
    search = result.search
    if not search.tried:
        return {}
    estimate, euclidean = search.estimate, search.euclidean
    if len(result.reserved_units):
        assert isinstance(task, RowTask)
        assert embed
        assert predict_held_out
        estimate = _score_reserved_rows(task, result, embed, predict_held_out)
        euclidean = _score_reserved_baseline(task, result) or euclidean
    dependence = {}
    if isinstance(task, RowTask) and (blocked := _score_blocks(result)):
        dependence = {"shuffled_score": estimate["score"], "blocked_score": blocked[0]["score"]}
        if blocked[0]["score"] < estimate["score"]:
            estimate, euclidean = blocked
    names = search.tried[search.candidate]
    return {
        "scoring": task.scorer.name,
        **dict.fromkeys(names, np.nan),
        **estimate,
        **{f"euclidean_{name}": euclidean.get(name, np.nan) for name in names},
        **dependence,
    }


def _score_reserved_rows(
    task: RowTask,
    result: FitResult,
    embed: Callable[[Indices], Matrix],
    predict_held_out: Callable[[Indices], Matrix],
) -> Estimate:
    assert isinstance(result.search_task, RowTask)
    sample = task.rows.searchsorted(result.search_task.rows)
    train, held_out = (
        task.make_data(embed(units), task.y[units], info)
        for units, info in [
            (sample, result.search_task.info),
            (result.reserved_units, task.info.take(result.reserved_units)),
        ]
    )
    embedding = FoldEmbedding(train, None, held_out, predict_held_out(result.reserved_units))
    scores = {name: float(values[0]) for name, values in task.score(embedding).items()}
    return scores | task.describe([(embedding, 0)])


def _score_reserved_baseline(task: RowTask, result: FitResult) -> Estimate:
    """Euclidean distance on the same rows. On sparse ones, its memory would be quadratic."""
    assert isinstance(result.refit_task, RowTask)
    if task.is_sparse or result.search.baseline is None:
        return {}
    reference = result.refit_task.sample(result.config.components.loss.max_rows, task.seed)
    units = np.union1d(task.rows.searchsorted(reference.rows), result.reserved_units)
    is_reserved = np.isin(units, result.reserved_units)
    split = np.flatnonzero(~is_reserved), np.flatnonzero(is_reserved)
    config = result.config
    if task.shape[1] < reference.shape[0]:
        # The baseline would restore all that a reduction leaves out.
        config = replace(config, max_dim=None, max_dim_is_auto=False)
    return _estimate(task.take(units), config, result.search.baseline, [split], False)


def _score_blocks(result: FitResult) -> list[Estimate]:
    """The choice and the baseline on held-out blocks of rows, where dependence is suspected."""
    task, search = result.refit_task, result.search
    assert isinstance(task, RowTask)
    if result.config.selector or task.row_order.suspected_blocks is None or not search.baseline:
        return []
    task = task.sample(result.config.components.loss.max_rows, task.seed)
    blocks = task.row_order.suspected_blocks
    assert blocks is not None
    task = replace(task, row_groups=task.row_groups._replace(for_splits=blocks, peers=blocks))
    # As many rows are fitted on as in the search's folds, in all.
    split_count = len(search.folds) * result.search_task.shape[0] // task.shape[0]
    splits = list(list_splits(task, result.config, search.candidate))[: max(2, split_count)]
    if not (estimate := _estimate(task, result.config, search.candidate, splits, True)):
        return []
    return [estimate, _estimate(task, result.config, search.baseline, splits, False)]


def _estimate(
    task: Task, config: FitConfig, candidate: Candidate, splits: list[Split], describe: bool
) -> Estimate:
    with workers(SearchContext(task, config)) as run:
        return estimate_scores(CrossValidation(task, run, None), [candidate], splits, describe)
