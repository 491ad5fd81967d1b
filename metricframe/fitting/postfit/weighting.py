"""Choosing the neighbor weighting of the final model."""

from collections.abc import Sequence

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.fitting.search.cross_validation import find_best_rule
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.metrics.classification import SMOOTHING_GRID
from metricframe.model_selection.path_search import PLATEAU
from metricframe.neighbors.averaging import limit_query_count
from metricframe.neighbors.weighting import Weighting, compute_squared_radius, to_float32
from metricframe.predictors.neighbors import describe_weighting
from metricframe.tasks.base import FoldEmbedding
from metricframe.tasks.rows import RowTask

MIN_QUERY_COUNT, MAX_QUERY_COUNT = 100, 2000
"""The bounds on the number of rows scored, if the folds covered only a sample."""
MAX_PROBABILITY_COUNT = 2_000_000
"""Within those bounds, the limit on rows times classes."""
MAX_FOLD_COUNT = 10
"""Each fold embeds all the rows again, which is too slow for leave-one-out."""


def choose_weighting(
    task: RowTask, result: FitResult, embedding: Matrix, trust: Vector | None
) -> dict[str, float]:
    """Return the best value of the `weighting` parameter. `embedding` is that of `task.rows`."""
    folds = _list_validation_folds(task, result, embedding, trust)
    candidates, gains, weights = zip(*map(task.compute_weighting_gains, folds), strict=True)
    if task.scorer.name in ("brier", "r2"):
        best, smoothing = _select_widest(candidates[0], np.dstack(gains), np.concatenate(weights))
    else:  # Other scores do not decompose by row.
        scores = [list(task.score(fold).values()) for fold in folds]
        best, smoothing = divmod(
            find_best_rule(list(np.nanmean(scores, axis=0))), gains[0].shape[1]
        )
    # Each fold's metric has its own scale, so lengths are taken relative to its radius.
    relative = sorted(
        fold_candidates[best].rescale(compute_squared_radius(fold.train.X) ** -0.5)
        for fold_candidates, fold in zip(candidates, folds, strict=True)
    )
    return describe_weighting(relative[len(relative) // 2], float(SMOOTHING_GRID[smoothing]))


def _list_validation_folds(
    task: RowTask, result: FitResult, embedding: Matrix, trust: Vector | None
) -> Sequence[FoldEmbedding]:
    """Return queries, each with a reference set as large as the model's.

    A metric overfits its training rows, which would favor a narrow weighting. So the folds' metrics
    are used, unless the final metric cannot overfit single rows.
    """
    search, search_task = result.search, result.search_task
    assert isinstance(search_task, RowTask)
    if search.folds and search_task is task:
        return search.embeddings

    def make_fold(rows: Matrix, queries: RowTask, samples: Indices | slice) -> FoldEmbedding:
        query_rows = rows[task.rows.searchsorted(queries.rows[samples])]
        held_out = task.make_data(query_rows, queries.y[samples], queries.info.take(samples))
        reference = task.make_data(rows, task.y, task.info)
        return FoldEmbedding(reference, trust, held_out, overlaps=True)

    if search.folds and result.recalls_rows(task) and len(search.folds) <= MAX_FOLD_COUNT:
        return [
            make_fold(to_float32(fit.metric.embed(task.data.X)), search_task, samples)
            for (_, samples), fit in search.folds
        ]
    query_count = MAX_PROBABILITY_COUNT // (task.strata.max() + 1)
    max_count = limit_query_count(MAX_QUERY_COUNT, embedding)
    query_count = int(np.clip(query_count, MIN_QUERY_COUNT, max_count))
    assert isinstance(result.refit_task, RowTask)  # It lacks the rows reserved for validation.
    return [make_fold(embedding, result.refit_task.sample(query_count, task.seed), slice(None))]


def _select_widest(
    candidates: Sequence[Weighting], gains: Matrix, weights: Vector
) -> tuple[int, int]:
    """Return the indices of the widest weighting within a standard error, and of its smoothing."""
    weights = weights / weights.sum()
    smoothings = (gains @ weights).argmax(axis=1)
    gains = gains[range(len(candidates)), smoothings]
    best = int((gains @ weights).argmax())
    differences = gains[best] - gains
    means = differences @ weights
    errors = np.linalg.norm((differences - means[:, None]) * weights, axis=1)
    is_same_type = np.array([type(each) is type(candidates[best]) for each in candidates])
    index = int(np.flatnonzero(is_same_type & (means <= errors + PLATEAU))[-1])
    return index, int(smoothings[index])
