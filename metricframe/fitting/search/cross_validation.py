"""Scoring candidates on splits. No fit ever sees the held-out side of its split."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, log
from typing import Any, NamedTuple

import numpy as np

from metricframe.fitting.components import Components
from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.fold import Fold, FoldMetric, FoldState
from metricframe.fitting.problem import ProblemBuilder
from metricframe.fitting.search.predictors import FOLD_FITTERS
from metricframe.kernel import Candidate, Data, DataError, Matrix, Split, Stopping, Vector, toy_data
from metricframe.model_selection.parallel import Run
from metricframe.tasks.base import FoldEmbedding, Task

SEARCH_TOL, SEARCH_MAX_ITER = 1e-2, 100
"""Neighbors settle long before the objective does, so the search solves roughly."""
STRONG = 0.3
"""From this strength up the objective is nearly flat, and a rough solve would stop at its start."""
KEPT_FOLDS = 20
"""The folds whose rows and bound loss stay in memory between rounds: those of four paths."""
TOY_ROWS = (50, 400)
"""The sizes between which the growth of a loss is measured."""

Scores = dict[str, Vector]
"""The "score" that the selector maximizes, and any others that are reported, by name."""


class Failure(NamedTuple):
    """Why a candidate has no score on a split."""

    reason: str


class Result(NamedTuple):
    """A candidate on one split: its metric, and its scores for each decision rule."""

    metric: FoldMetric
    trust: Vector | None
    scores: Scores
    block_scores: Matrix | None
    loss_state: Mapping[str, Any] | None
    predictions: Matrix | None
    """Of the held-out rows, from a predictor other than neighbor weighting."""


class SplitKey(NamedTuple):
    """A split, in a form that can be looked up."""

    train: bytes
    held_out: bytes


@dataclass(frozen=True, eq=False)
class SearchContext:
    """What every fit of one search needs."""

    task: Task
    config: FitConfig
    sampled_fraction: float = 1.0
    """The fraction of the refit's targets that `task` has."""
    has_reserved_rows: bool = False
    """Whether other rows will validate the final model, so that the folds need not."""


class CrossValidation:
    """Fits each candidate once on each split, and shares all the work that can be shared."""

    def __init__(self, task: Task, run: Run, on_progress: Callable[[int], object] | None) -> None:
        self.task, self.run, self.on_progress = task, run, on_progress
        self.splits: dict[SplitKey, Split] = {}
        self.states: dict[tuple[bytes, CandidateParams], FoldState] = {}
        """By training rows and by what is fitted on them, least recently used first."""
        self.results: dict[Candidate, dict[SplitKey, Result | Failure]] = defaultdict(dict)

    def score(self, candidates: Sequence[Candidate], splits: Sequence[Split]) -> Matrix:
        """See `Search.score`."""
        keys = self._register_splits(splits)
        pending = self._list_pending(candidates, keys)
        jobs = [
            (self.splits[key], self._find_state(key, params), todo)
            for (key, params), todo in pending.items()
        ]
        outputs = self.run(fit_and_score_path, jobs)
        for (key, params), (state, results) in zip(pending, outputs, strict=True):
            self.states.pop((key.train, params), None)
            self.states[key.train, params] = state
            for candidate, result in results.items():
                self.results[candidate][key] = result
        for state_key in list(self.states)[:-KEPT_FOLDS]:
            self.states[state_key] = replace(self.states[state_key], fold=None, sibling=None)
        if self.on_progress:
            self.on_progress(sum(map(len, pending.values())))
        return np.array([self.get_scores(candidate, splits)["score"] for candidate in candidates])

    def get_splits(self, candidate: Candidate) -> list[Split]:
        """The splits on which a candidate has been tried."""
        return [self.splits[key] for key in self.results[candidate]]

    def get_results(self, candidate: Candidate, splits: Sequence[Split]) -> list[Result | Failure]:
        return [self.results[candidate][key] for key in self._register_splits(splits)]

    def list_scored(self, splits: Sequence[Split]) -> list[Candidate]:
        """The candidates that have been tried on all these splits."""
        keys = set(self._register_splits(splits))
        return [candidate for candidate, results in self.results.items() if keys <= results.keys()]

    def get_score_tables(self, candidate: Candidate, splits: Sequence[Split]) -> dict[str, Matrix]:
        """Each of a candidate's scores, by split and by decision rule.

        A split that gives no score counts as the mean of the others. With none, the score is −∞.
        """
        results = self.get_results(candidate, splits)
        scored = [result.scores for result in results if isinstance(result, Result)]
        if not scored:
            return {"score": np.full((len(splits), 1), -inf)}
        tables = {}
        for name in scored[0]:
            known = np.array([scores[name] for scores in scored])
            tables[name] = np.tile(known.mean(axis=0), (len(splits), 1))
            tables[name][[isinstance(result, Result) for result in results]] = known
        return tables

    def get_scores(self, candidate: Candidate, splits: Sequence[Split]) -> Scores:
        """A candidate's scores on each split, under its best decision rule."""
        tables = self.get_score_tables(candidate, splits)
        rule = find_best_rule([table.mean(axis=0) for table in tables.values()])
        return {name: table[:, rule] for name, table in tables.items()}

    def get_paired_scores(
        self, first: Candidate, second: Candidate, splits: Sequence[Split]
    ) -> list[Vector]:
        """Two candidates' scores on the same blocks of held-out rows, or else on the splits."""
        paired = []
        for candidate in first, second:
            results = self.get_results(candidate, splits)
            blocks = [r.block_scores for r in results if isinstance(r, Result)]
            if len(blocks) < len(splits) or any(each is None for each in blocks):
                return [self.get_scores(each, splits)["score"] for each in (first, second)]
            table = np.hstack(blocks)  # type: ignore[arg-type]
            paired.append(table[table.mean(axis=1).argmax()])
        return paired

    def embed_split(self, candidate: Candidate, split: Split) -> FoldEmbedding | None:
        """Both sides of the split under the candidate's metric, if it could be fitted there."""
        [key] = self._register_splits([split])
        if isinstance(result := self.results[candidate][key], Failure):
            return None
        path = replace(CandidateParams.of(candidate), residual=0.0)
        fold = self.states[key.train, path].fold
        if fold and fold.last_scored and fold.last_scored[0] is result:
            return fold.last_scored[1]
        train, held_out = (
            replace(side, X=result.metric.embed(side.X)) for side in self.task.split_data(split)
        )
        embedding = FoldEmbedding(train, result.trust, held_out, result.predictions)
        if fold:
            fold.last_scored = result, embedding
        return embedding

    def _register_splits(self, splits: Sequence[Split]) -> list[SplitKey]:
        keys = [
            SplitKey(*(np.asarray(side, np.intp).tobytes() for side in split)) for split in splits
        ]
        self.splits.update(zip(keys, splits, strict=True))
        return keys

    def _list_pending(
        self, candidates: Sequence[Candidate], keys: Sequence[SplitKey]
    ) -> dict[tuple[SplitKey, CandidateParams], list[Candidate]]:
        """The candidates yet to be scored, strongest first, for each split and path."""
        pending = defaultdict(list)
        for candidate in sorted(set(candidates), key=lambda c: (-c.strength, repr(c.settings))):
            params = replace(CandidateParams.of(candidate), residual=0.0)  # It needs no solve.
            for key in dict.fromkeys(keys):
                if key not in self.results[candidate]:
                    pending[key, params].append(candidate)
        return pending

    def _find_state(self, key: SplitKey, params: CandidateParams) -> FoldState:
        """The work done on this path and split, or else what another path can lend."""
        if (key.train, params) in self.states:
            return self.states[key.train, params]
        shared = FoldState()
        for (train, other), state in self.states.items():
            if train == key.train and other.preprocesses_like(params):
                if other.trust == params.trust:
                    return FoldState(state.preprocessor, state.trust, sibling=state.fold)
                shared = FoldState(state.preprocessor, sibling=state.fold)
        return shared


def find_best_rule(means: Sequence[Vector]) -> int:
    """The index of the highest first score, with ties broken by the other scores in order."""
    return int(np.lexsort([-mean.round(12) for mean in reversed(means)])[0])


def fit_and_score_path(
    context: SearchContext, split: Split, state: FoldState, candidates: list[Candidate]
) -> tuple[FoldState, dict[Candidate, Result | Failure]]:
    """Fit and score, on one split, candidates that differ in strength or residual alone."""
    params, results = CandidateParams.of(candidates[0]), dict[Candidate, Result | Failure]()
    try:
        train, held_out = context.task.split_data(split)
        fold = state.fold or Fold(context.task, train, params, context.config, state)
        preprocessed = fold.preprocessor.transform(held_out.X)
        for candidate in candidates:
            results[candidate] = _fit_and_score(context, fold, held_out, preprocessed, candidate)
    except DataError as error:  # A fold of very small data may have nothing to learn from.
        return state, dict.fromkeys(candidates, Failure(str(error))) | results
    return fold.state, results


def _fit_and_score(
    context: SearchContext, fold: Fold, held_out: Data, preprocessed: Matrix, candidate: Candidate
) -> Result | Failure:
    strength, params = candidate.strength, CandidateParams.of(candidate)
    if strength < inf and strength not in fold.factors:
        asked = context.config.stopping
        is_strong = context.config.alphas is None and strength >= STRONG
        stopping = Stopping(
            asked.tol if is_strong else max(asked.tol, SEARCH_TOL),
            min(asked.max_iter, SEARCH_MAX_ITER),
        )
        fold.solve(strength, _convert_alpha(context, fold, strength), stopping)
    is_uncut = context.task.is_sparse and params.residual > 0 and not context.config.n_projected
    metric = fold.get_metric(strength, 0.0 if is_uncut else params.residual)
    if not metric.factor.any() or not np.isfinite(metric.factor).all():
        return Failure("The metric shrank to zero, or did not stay finite.")
    predictor = None
    if fit_predictor := FOLD_FITTERS.get(context.config.methods[params.preset].predictor):
        if strength not in fold.predictors:
            fold.predictors[strength] = fit_predictor(fold, metric, strength)
        predictor = fold.predictors[strength]
        metric = predictor.metric
    if is_uncut:  # Only for comparison: a model could not hold it.
        sides = metric.embed_uncut(fold.rows.X, held_out.X)
    else:
        sides = metric.embed(fold.rows.X, fold.train.X), metric.embed(held_out.X, preprocessed)
    embedding = FoldEmbedding(
        train=replace(fold.train, X=sides[0]),
        trust=fold.trust if params.trust == "vetted" else None,
        held_out=replace(held_out, X=sides[1]),
        predictions=predictor and predictor.predict(sides[1]),
        has_training_distances=not is_uncut,
    )
    scores, block_scores = context.task.evaluate(embedding)
    if np.isnan(scores["score"]).any():
        return Failure("The score is not defined on the held-out rows.")
    result = Result(
        metric,
        embedding.trust,
        scores,
        block_scores,
        fold.loss_states.get(strength),
        embedding.predictions,
    )
    fold.last_scored = None if is_uncut else (result, embedding)
    return result


def _convert_alpha(context: SearchContext, fold: Fold, strength: float) -> float:
    """The `alpha` that does on this fold what the candidate's will do in the refit."""
    if strength and context.config.alphas is None:
        return strength * fold.problems.alpha_max
    if strength and context.sampled_fraction < 1:
        return strength * context.sampled_fraction ** _measure_growth_exponent(
            fold.problems.components
        )
    return strength


def _measure_growth_exponent(components: Components) -> int:
    """The power of the number of rows by which the loss outgrows the regularizer.

    It is 0 for a mean, and 1 for LMNN, whose push is a sum over all other rows.
    """
    kind = components.loss.supervision[0]
    few, many = (ProblemBuilder(toy_data(kind, n), components).alpha_max for n in TOY_ROWS)
    return round(log(many / few) / log(TOY_ROWS[1] / TOY_ROWS[0]))
