"""Calibrating novelty: the nonconformity scores to expect of ordinary new rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.fitting.fold import Fold, FoldState
from metricframe.geometry import chunks, class_means
from metricframe.geometry.nearest_neighbors import exact_distances
from metricframe.kernel import DataError, Indices, Labels, Matrix, Search, Vector
from metricframe.model_selection.sampling import sampling_generator
from metricframe.model_selection.splits import assign_folds, make_split
from metricframe.neighbors.averaging import Neighbors, limit_query_count
from metricframe.neighbors.novelty import (
    MAX_DUPLICATE_COUNT,
    ClassSummary,
    NoveltyCalibration,
    score_nonconformity,
)
from metricframe.neighbors.ranges import BLOCK_SIZE, ColumnRanges
from metricframe.tasks.base import FoldEmbedding
from metricframe.tasks.rows import RowTask

QUANTILE_LEVELS = (np.arange(1000) + 0.5) / 1000
"""They give novelty to three decimals."""
QUERY_COUNT, MIN_FOLD_QUERY_COUNT = 2000, 50
"""The rows scored in total, which give a rate of 5% to half a point, and the fewest per fold."""
MIN_ROWS_PER_FEATURE = 20
"""With fewer, a metric overfits enough that its training rows underestimate new rows' scores."""
FOLD_COUNT = 3
"""For a fit with no search. Each is solved in full, since an early stop overfits differently."""
RANGE_ROW_COUNT = 2000
"""The sample size on which the margin around the column ranges is measured."""
RANGE_LEVEL, RANGE_FACTOR = 0.995, 1.25
"""The margin is this factor times this quantile of held-out rows' extents."""


class _Scores(NamedTuple):
    """Nonconformity scores, and the number of rows that each represents."""

    values: Vector
    counts: Vector


def calibrate_novelty(task: RowTask, result: FitResult, embedding: Matrix) -> NoveltyCalibration:
    """Calibrate the final metric, in which the task's samples have `embedding`.

    Each sample is scored against the others. The metric was fitted on it, so the score is too low,
    by a factor that the folds estimate. The folds' own scores are on the scales of other metrics.
    """
    folds, feature_count = result.search.embeddings, len(result.metric.preprocessor.scaler.mean)
    if not folds and len(task.rows) < MIN_ROWS_PER_FEATURE * feature_count:
        folds = _fit_folds(task, result)
    data = task.make_data(embedding, task.y, task.info)
    query_count = limit_query_count(QUERY_COUNT, embedding)
    quantiles = _compute_quantiles([_score_leave_one_out(data, query_count, task.seed)])
    if folds:
        # A metric overfits in inverse proportion to the number of its training rows.
        fraction = np.mean([len(fold.train.X) for fold in folds]) / result.refit_task.shape[0]
        factors = np.where(quantiles > 0, _estimate_optimism(folds, task.seed) ** fraction, 1)
        quantiles = np.sort(quantiles * factors)
    is_time = np.zeros(task.shape[1], bool)
    is_time[task.time_columns] = True
    if task.columns.is_date is not None:
        is_time |= task.columns.is_date
    return NoveltyCalibration(quantiles, *_measure_ranges(task), is_time, _score_categories(task))


def _score_categories(task: RowTask) -> Vector | None:
    """Return, per column, the fraction of ordinary rows with nothing as rare as a new category.

    A new category has the probability that a row's category is unique (Good-Turing).
    """
    columns = np.flatnonzero(task.columns.categorical)
    if not len(columns):
        return None
    rates = np.zeros(len(columns))
    for index, column in enumerate(columns):
        codes = task.given.X[task.rows, column]
        row_counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
        rates[index] = np.count_nonzero(row_counts == 1) / len(codes)
    novelty = np.zeros(task.shape[1])
    novelty[columns] = (1 - (rates <= rates[:, None]) @ rates).clip(0)
    return novelty


def _score_queries(data: Any, neighbors: Neighbors, own_samples: Indices | None = None) -> Vector:
    """Score the queries of `neighbors`, whose reference set is `data`."""
    scan_distances, samples = neighbors.find_nearest(MAX_DUPLICATE_COUNT)
    distances = exact_distances(neighbors.reference, neighbors.queries, samples)
    distances[np.isinf(scan_distances)] = np.inf  # Samples of the query's own group.
    counts, classes = data.info.counts, None
    if isinstance(data, Labels):
        classes = ClassSummary(data.y, class_means(neighbors.reference, data.y, counts))
    return score_nonconformity(neighbors.queries, distances, samples, counts, classes, own_samples)


def _score_leave_one_out(data: Any, query_count: int, seed: int) -> _Scores:
    """Score a random subset of `data`, each sample against those outside its group."""
    chosen, info = sampling_generator(seed).permutation(len(data.X))[:query_count], data.info
    neighbors = Neighbors(data.X, data.X[chosen], (info.peers[chosen], info.peers))
    return _Scores(_score_queries(data, neighbors, chosen), info.counts[chosen])


def _estimate_optimism(folds: Sequence[FoldEmbedding], seed: int) -> Vector:
    """Return, per quantile level, the ratio of held-out rows' scores to training rows'."""
    training, held_out = [], []
    for fold in folds:
        query_count = min(QUERY_COUNT // len(folds), 2 * len(fold.held_out.X))
        query_count = max(MIN_FOLD_QUERY_COUNT, query_count)
        scores = _score_leave_one_out(fold.train, query_count, seed)
        new_scores = _score_queries(fold.train, Neighbors(fold.train.X, fold.held_out.X))
        distances = scores.values[(scores.values > 0) & np.isfinite(scores.values)]
        unit = np.median(distances) if len(distances) else 1
        training.append(scores._replace(values=scores.values / unit))
        held_out.append(_Scores(new_scores / unit, fold.held_out.info.counts))
    before, after = _compute_quantiles(training), _compute_quantiles(held_out)
    is_comparable = (before > 0) & (after > 0) & np.isfinite(before)
    return np.divide(after, before, out=np.ones(len(QUANTILE_LEVELS)), where=is_comparable)


def _compute_quantiles(scores: Sequence[_Scores]) -> Vector:
    values, counts = map(np.concatenate, zip(*scores, strict=True))
    return np.quantile(values, QUANTILE_LEVELS, weights=counts, method="inverted_cdf")


def _fit_folds(task: RowTask, result: FitResult) -> list[FoldEmbedding]:
    """Embed every sample by a metric that was fitted without it, where one can be."""
    fold_of_sample, folds = assign_folds(cast(Search, task), FOLD_COUNT), []
    strength, params, config = result.search.candidate.strength, result.params, result.config
    for number in range(FOLD_COUNT):
        try:
            sides = task.split_data(make_split(fold_of_sample, [number]))
            fold = Fold(task, sides[0], params, config, FoldState())
            fold.solve(strength, result.alpha, config.stopping)
        except DataError:  # A fold of very few rows may have a single class.
            continue
        metric = fold.get_metric(strength, params.residual)
        train, held_out = (replace(side, X=metric.embed(side.X)) for side in sides)
        folds.append(FoldEmbedding(train, None, held_out))
    return folds


def _measure_ranges(task: RowTask) -> tuple[ColumnRanges, float]:
    """Return the column ranges, and the margin by which ordinary new rows may exceed them."""
    X, is_unbounded = task.given.X, task.columns.categorical.copy()
    is_unbounded[task.serial_columns] = True
    sample = sampling_generator(task.seed).permutation(task.rows)[:RANGE_ROW_COUNT]
    halves = X[sample[::2]], X[sample[1::2]]
    ranges, other_ranges = (ColumnRanges.from_rows(half, is_unbounded) for half in halves)
    extents = np.r_[ranges.compute_extents(halves[1]), other_ranges.compute_extents(halves[0])]
    margin = RANGE_FACTOR * max(1.0, float(np.quantile(extents, RANGE_LEVEL)))
    for block in chunks(len(task.rows), max(RANGE_ROW_COUNT, BLOCK_SIZE // X.shape[1])):
        ranges = ranges.include_rows(X[task.rows[block]])
    return ranges, margin
