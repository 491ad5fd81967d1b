"""Learning from matches alone: similar pairs, and no labeled dissimilar ones."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from operator import methodcaller
from typing import Self

import numpy as np

from metricframe.geometry import draw_from_other_classes, linked_groups
from metricframe.geometry.affine import unit_length
from metricframe.kernel import DataError, FeatureMap, Indices, Mask, Matrix, Pairs, Vector
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.metrics.scorers import ConstraintOutcome, Scorer
from metricframe.model_selection.sampling import SAMPLE_SLACK
from metricframe.model_selection.splitters import RepeatedGroupKFold
from metricframe.preprocessing.duplicates import find_distinct_tuples, find_first_duplicates
from metricframe.tasks.base import FoldEmbedding
from metricframe.tasks.members import Constraints
from metricframe.tasks.pairs import PairTask

COSINE_COLUMNS = 32
"""With fewer columns, a row's norm carries too much information to discard for a cosine."""
NON_MATCHES_PER_MEMBER = 4
"""Random partners for each member of a match: enough to measure a false-accept rate of 1%."""
HELD_OUT_MATCHES = 200
"""Folds are used until about this many matches are held out. Each is a query both ways."""
MAX_SPLITS = 8
"""Two rounds of folds."""
MAX_SAMPLE_GROWTH = 5
"""With few matches, a sample has up to this many times `row_count` rows, as negatives."""
MIN_SCREENED_ERROR_RATE = 0.02
"""On wide rows, a lower rate of label errors does not justify a second search."""


class MatchTask(PairTask):
    """A constraint is a match. All distinct rows are samples, since any can be a negative.

    Its data holds the matches and then some random non-matches, as dissimilar pairs.
    """

    kind = "matches"
    scorers = (
        Scorer("mrr", "mean reciprocal rank", methodcaller("compute_reciprocal_rank", 10)),
        Scorer("recall", "recall at 1", methodcaller("compute_reciprocal_rank", 1)),
        *PairTask.scorers,
    )
    fold_count = 4

    def _find_used_rows(self) -> Mask:
        if self.constraints.groups is not None:  # A row outside every match would have no group.
            return super()._find_used_rows()
        return find_first_duplicates(self.X) == np.arange(self.X.shape[0])

    def make_data(self, X: Matrix, constraints: Constraints) -> Pairs:
        matches, _, weights, _ = constraints
        others = _draw_non_matches(matches, X.shape[0], self.seed) if len(matches) else matches
        if not len(others):
            raise DataError("Matches are needed, and rows that do not match. Pass more of them.")
        pairs = np.r_[matches, others]
        weights = None if weights is None else np.r_[weights, np.ones(len(others))]
        return Pairs(X, pairs, np.arange(len(pairs)) < len(matches), self.seed, weights)

    @staticmethod
    def get_constraints(data: Pairs) -> Constraints:
        return PairTask.get_constraints(data).take(data.similar)

    def list_comparisons(self, data: Pairs) -> Constraints:
        return PairTask.get_constraints(data)

    def _create_group_folds(self) -> RepeatedGroupKFold:
        split_count = round(HELD_OUT_MATCHES * self.fold_count / self.target_count)
        return RepeatedGroupKFold(self.fold_count, int(np.clip(split_count, 1, MAX_SPLITS)))

    def sample(self, row_count: int, seed: int) -> Self:
        """Sample whole groups of matches, and other rows up to `row_count` squared distances."""
        matches, generator = self.constraints.members, np.random.default_rng(seed)
        group_ranks = generator.permutation(self.groups.max() + 1)[self.groups[matches[:, 0]]]
        occurrences = matches[np.argsort(group_ranks, kind="stable")].ravel()
        matched = occurrences[np.sort(np.unique(occurrences, return_index=True)[1])]
        unmatched = generator.permutation(np.setdiff1d(np.arange(self.X.shape[0]), matched))
        if len(matched) > SAMPLE_SLACK * row_count:
            matched = matched[:row_count]
        capacity = min(row_count**2 // len(matched), MAX_SAMPLE_GROWTH * row_count)
        kept = np.zeros(self.X.shape[0], bool)
        kept[matched] = kept[unmatched[: max(capacity - len(matched), row_count // 2)]] = True
        if kept.all():
            return self
        inside = self.constraints.take(kept[matches[:, 0]] & kept[matches[:, 1]])
        if inside.groups is not None:
            kept = np.isin(np.arange(len(kept)), inside.members)
        return replace(self, constraints=inside)._select_rows(kept)

    def should_screen(self, feature_map: FeatureMap) -> bool:
        is_embedding = self.shape[1] >= COSINE_COLUMNS and not self.columns.from_frame
        if not is_embedding or self.is_sparse or not feature_map.is_linear:
            return True
        trust = self.estimate_trust(self.data, [self.X - self.X.mean(axis=0, dtype=float)])
        return bool(np.mean(trust < TRUST_THRESHOLD) >= MIN_SCREENED_ERROR_RATE)

    def estimate_trust(self, data: Pairs, embeddings: Iterable[Matrix]) -> Vector:
        if self.shape[1] >= COSINE_COLUMNS:  # Any fit to wide rows memorizes label errors.
            embeddings = map(unit_length, map(np.copy, islice(embeddings, 1)))
        return super().estimate_trust(data, embeddings)

    def compute_outcome(self, embedding: FoldEmbedding[Pairs]) -> ConstraintOutcome:
        return super().compute_outcome(embedding)._replace(pairs=embedding.held_out)


def _draw_non_matches(matches: Indices, row_count: int, seed: int) -> Indices:
    """Draw distinct pairs of a matched row and a random row that is not linked to it."""
    groups, members = linked_groups(matches, row_count), matches.ravel()
    generator = np.random.default_rng(seed)
    partners = draw_from_other_classes(groups, NON_MATCHES_PER_MEMBER, generator)[members]
    drawn = np.c_[members.repeat(NON_MATCHES_PER_MEMBER), partners.ravel()]
    pairs, codes = find_distinct_tuples(np.sort(np.r_[matches, drawn], axis=1))
    pairs = np.delete(pairs, codes[: len(matches)], axis=0)
    return pairs[pairs[:, 0] != pairs[:, 1]]
