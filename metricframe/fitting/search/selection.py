"""The search: the race settles the method, and the selector then chooses `alpha` on its paths."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import ceil, inf
from typing import Any

import numpy as np

from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.search.axes import Axes
from metricframe.fitting.search.cross_validation import (
    CrossValidation,
    Failure,
    Result,
    Scores,
    SearchContext,
)
from metricframe.fitting.search.estimate import estimate_scores
from metricframe.fitting.search.lineup import Lineup
from metricframe.fitting.search.presets import DEFAULT_SELECTOR, NEIGHBORS
from metricframe.fitting.search.race import MARGIN, Race, Trial
from metricframe.kernel import (
    Candidate,
    Data,
    DataError,
    Indices,
    Matrix,
    Selector,
    Split,
    installed,
)
from metricframe.model_selection.parallel import workers
from metricframe.tasks.base import FoldEmbedding, Task

SPLIT_BUDGET = 0.25
"""The estimated seconds for all the folds of a method that has no path to search."""
MIN_VALIDATION_ROWS = 120
"""Its folds cover at least this many rows, which give an accuracy to about four points."""
RESIDUAL_WEIGHTS = (0.5, 1.0)
"""For what a reduction left out, relative to the mean weight of the solved directions."""
UNSEEN_CLASS_WEIGHTS = (0.95, 0.99)
"""The same for classes that come later. These also set a lower bound on every direction.

A few held-out classes are too noisy to rule out lower weights, which suit new classes less.
"""
NEGLIGIBLE_SCORE = 0.02
"""The score that may be given up to keep the directions outside the span of a few rows."""
ROWS_PER_COLUMN = 20
"""With so many rows, no one of them moves a closed form by enough to matter."""
AMPLE_ROWS = 5
"""A reduction that has this many rows for each column leaves out little but noise."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The candidate to refit, and the evidence for it, if there was anything to validate."""

    candidate: Candidate
    trials: Sequence[Trial] = ()
    tried: dict[Candidate, Scores] = field(default_factory=dict)
    estimate: dict[str, Any] = field(default_factory=dict)
    """What the choice should score on new rows."""
    baseline: Candidate | None = None
    """Euclidean distance on all the columns."""
    euclidean: dict[str, Any] = field(default_factory=dict)
    """The estimate for the baseline."""
    folds: list[tuple[Split, Result]] = field(default_factory=list)
    """The chosen candidate on each split where it could be fitted."""
    embeddings: list[FoldEmbedding] = field(default_factory=list)
    """The rows of those splits, under its metric."""
    failure: str | None = None
    """Why nothing could be validated, if that was attempted."""


class PathSet:
    """The `Search` that a selector is given. Without `validation`, it only records the splits."""

    def __init__(
        self,
        task: Task,
        config: FitConfig,
        paths: Sequence[Sequence[Candidate]],
        validation: CrossValidation | None = None,
    ) -> None:
        self.task, self.paths, self.validation = task, paths, validation
        self.seed, self.exhaustive = config.seed, bool(config.alphas)
        self.strata, self.groups = task.strata, task.groups
        self.splits: Sequence[Split] = ()

    def as_given(self) -> tuple[Indices, Indices | None, Indices]:
        return self.task.as_given()

    def score(self, candidates: Sequence[Candidate], splits: Sequence[Split]) -> Matrix:
        self.task.check_splits(splits)
        self.splits = splits
        if self.validation is None:
            return np.zeros((len(candidates), len(splits)))
        return self.validation.score(candidates, splits)


def get_selector(task: Task, config: FitConfig) -> Selector:
    return (
        config.selector
        or task.create_selector()
        or installed().create("selector", DEFAULT_SELECTOR)
    )


def list_splits(task: Task, config: FitConfig, candidate: Candidate) -> Sequence[Split]:
    """A selector does not expose its splits, so record those on which it scores one candidate."""
    recorder = PathSet(task, config, [[candidate]])
    get_selector(task, config).select(recorder)
    return recorder.splits


def run_search(
    context: SearchContext, lineup: Lineup, on_progress: Callable[[int], object] | None
) -> SearchResult:
    """Choose the candidate to refit, and estimate what it will score."""
    task, config = context.task, context.config
    has_choice = _has_choice(task, config, lineup)
    all_splits = list_splits(task, config, Candidate(inf)) if has_choice else []
    axes = Axes(task, config, _get_training_rows(task, all_splits))
    first = axes.create_params(lineup.entrants[0])
    fallback = config.create_candidate(first, config.get_middle_strength(first))
    if not has_choice:
        return SearchResult(fallback)

    with workers(context) as run:
        validation = CrossValidation(task, run, on_progress)
        fold_size = len(all_splits[0][1])
        split_count = _count_affordable_splits(context, first, lineup, fold_size)
        race = Race(validation, config, axes, all_splits[:split_count])
        # Few folds of a sample understate a flexible incumbent, and favor a lucky challenger.
        is_partial = len(race.splits) < len(all_splits)
        params = race.run(lineup.entrants, lineup.costs, MARGIN * (2 if is_partial else 1))
        paths = _list_paths(config, params)
        if split_count and _count_affordable_splits(context, params, lineup, fold_size):
            winner = paths[0][0]
            validation.score([winner], race.splits)
        else:
            winner = (
                get_selector(task, config).select(PathSet(task, config, paths, validation)).choice
            )
            race.splits = validation.get_splits(winner)
        results = validation.get_results(winner, race.splits)
        if all(isinstance(result, Failure) for result in results):
            return SearchResult(fallback, race.trials, failure=str(results[0][0]))
        return _collect_evidence(race, context, _race_residuals(race, context, winner))


def _has_choice(task: Task, config: FitConfig, lineup: Lineup) -> bool:
    method = config.methods[lineup.entrants[0]]
    axes = lineup.entrants, config.alphas or (), method.feature_maps, method.grid
    is_automatic = config.alphas is None or (config.robust and not config.trust)
    searches_scale = not (config.scale or method.feature_map.scale)
    needs_folds = task.needs_fold_embeddings or len(task.time_columns) > 0
    return max(map(len, axes)) > 1 or is_automatic or searches_scale or needs_folds


def _get_training_rows(task: Task, splits: Sequence[Split]) -> Data:
    """Those of the first split; all the rows if it has none, or nothing to learn from."""
    with suppress(DataError):
        if splits and len(splits[0][0]):
            return task.subset(splits[0][0])
    return task.data


def _count_affordable_splits(
    context: SearchContext, params: CandidateParams, lineup: Lineup, fold_size: int
) -> int | None:
    """The splits for a method that only needs validating, or `None` if it needs them all.

    Neighbor weighting and the audit use every fold, unless the final metric overfits no row.
    Periods differ too much for one to stand for all, and only the default score has a standard
    error within one fold.
    """
    config = context.config
    is_fixed = len(_list_paths(config, params)) == len(config.get_strengths(params)) == 1
    has_own_splits = config.selector or context.task.create_selector()
    has_own_score = context.task.scorer != context.task.get_scorer()
    row_count, column_count = context.task.shape
    has_many_rows = row_count / context.sampled_fraction > ROWS_PER_COLUMN * column_count
    needs_folds = config.methods[params.preset].predictor == NEIGHBORS and not (
        context.has_reserved_rows and has_many_rows and not context.task.is_sparse
    )
    if not is_fixed or has_own_splits or has_own_score or needs_folds:
        return None
    return max(
        ceil(MIN_VALIDATION_ROWS / max(1, fold_size)),
        int(SPLIT_BUDGET / lineup.costs[params.preset]),
    )


def _list_paths(config: FitConfig, params: CandidateParams) -> list[list[Candidate]]:
    """A path for each combination of the listed options, and one for Euclidean distance."""
    method = config.methods[params.preset]
    grid = (params.options,) if method.tuned_options else method.grid
    variants = [replace(params, options=options) for options in grid]
    paths = [[config.create_candidate(v, s) for s in config.get_strengths(v)] for v in variants]
    return paths + [[config.create_candidate(params, inf)]] * config.offers_euclidean(params)


def _race_residuals(race: Race, context: SearchContext, winner: Candidate) -> Candidate:
    """The winner, or the best learned metric with a weight on what its reduction left out."""
    task, config, validation = context.task, context.config, race.validation
    params, (row_count, column_count) = CandidateParams.of(winner), task.shape
    # The refit may find the directions that a sample misses, but new classes need other ones.
    has_ample_rows = row_count < AMPLE_ROWS * column_count <= row_count / context.sampled_fraction
    if not config.may_keep_residuals or (has_ample_rows and not task.holds_out_classes):
        return winner
    learned = [
        candidate
        for candidate in validation.list_scored(race.splits)
        if candidate.strength < inf and CandidateParams.of(candidate).preprocesses_like(params)
    ]
    if not learned or config.methods[params.preset].predictor != NEIGHBORS:
        return winner
    best = winner
    if winner.strength == inf:
        best = learned[validation.score(learned, race.splits).mean(axis=1).argmax()]
    results = [r for r in validation.get_results(best, race.splits) if isinstance(r, Result)]
    reducer = results[0].metric.preprocessor.reducer if results else None
    if (
        reducer is None
        or reducer.kind == "screen"
        or not config.get_feature_map(params).needs_reduction
    ):
        return winner

    weights = UNSEEN_CLASS_WEIGHTS if task.holds_out_classes else RESIDUAL_WEIGHTS
    challengers = [replace(CandidateParams.of(best), residual=w).at(best.strength) for w in weights]
    margin = 0 if task.holds_out_classes else MARGIN
    if reducer.kind == "span" and winner.strength < inf:
        # What lies outside the span of a few rows matters among new rows, which no score shows.
        own, *others = validation.score([winner, *challengers], race.splits).mean(axis=1)
        margin = -inf if max(others) > own - NEGLIGIBLE_SCORE else -MARGIN
    if not race.decide(challengers, [winner], "residual", margin):
        return winner
    return challengers[validation.score(challengers, race.splits).mean(axis=1).argmax()]


def _collect_evidence(race: Race, context: SearchContext, winner: Candidate) -> SearchResult:
    validation, splits, params = race.validation, race.splits, CandidateParams.of(winner)
    offered = [each for each in validation.list_scored(splits) if race.config.offers(each)]
    # Half of one fold would often prefer a challenger that the whole race never would.
    is_one_fold = len(splits) == 1 and not race.config.selector
    presets = {params.preset, *race.displaced} if is_one_fold else race.config.methods
    alternatives = [each for each in offered if CandidateParams.of(each).preset in presets]
    results = zip(splits, validation.get_results(winner, splits), strict=True)
    folds = [(split, result) for split, result in results if isinstance(result, Result)]
    baseline, is_reserved = race.find_baseline(like=params), context.has_reserved_rows
    needs_baseline = not is_reserved or context.task.is_sparse
    return SearchResult(
        candidate=winner,
        trials=race.trials,
        tried={candidate: validation.get_scores(candidate, splits) for candidate in offered},
        estimate={}
        if is_reserved
        else estimate_scores(validation, alternatives, splits, describe=True),
        baseline=baseline,
        euclidean=estimate_scores(validation, [baseline], splits) if needs_baseline else {},
        folds=folds,
        embeddings=[each for split in splits if (each := validation.embed_split(winner, split))],
    )
