"""The base of the tasks whose targets are constraints: labeled pairs, or tuples."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from metricframe.geometry import chunks
from metricframe.kernel import Indices, Mask, Matrix, Pairs, Selector, Tuples, Vector
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.label_noise.pairs import PairNoise
from metricframe.metrics.scorers import ConstraintOutcome, Scorer
from metricframe.metrics.verification import roc_auc
from metricframe.model_selection.groups import connected_groups, join_groups
from metricframe.model_selection.row_order import assign_periods
from metricframe.model_selection.sampling import SAMPLE_SLACK, sampling_generator
from metricframe.model_selection.splitters import ForwardSplitter, RepeatedGroupKFold
from metricframe.preprocessing.duplicates import find_first_duplicates
from metricframe.tasks.base import Columns, Evaluation, FoldEmbedding, Task, normalize_weights
from metricframe.tasks.members import (
    Constraints,
    assign_row_groups,
    measure_distances,
    merge_constraints,
)

CONSTRAINTS_PER_ROW = 8
"""A constraint is less informative than a label, so a subsample keeps this many per row."""
HELD_OUT_CONSTRAINTS = 400
"""Folds are repeated until about this many constraints are held out: a standard error of 2%."""
MAX_REPEATS = 4
"""More repeats would only hold out the same constraints again."""
CHUNK_PAIRS = 1024
"""The pairs whose differences are in memory at once."""


@dataclass(frozen=True, eq=False)
class ConstraintTask[ConstraintData: (Pairs, Tuples)](Task[ConstraintData]):
    """Its samples are the distinct rows in its constraints, which are pairs or quadruplets."""

    X: Matrix
    columns: Columns
    constraints: Constraints
    row_groups: Indices | None
    """The user's groups, if they were given by row."""
    scorer: Scorer
    seed: int
    conflict_count: int = 0
    """The constraints that contradict another, or require a row to be far from itself."""

    kind: ClassVar[str]
    """Its key in the table of presets."""
    fold_count: ClassVar[int]

    @classmethod
    def from_constraints(
        cls,
        X: Matrix,
        columns: Columns,
        constraints: Constraints,
        scorer: Scorer,
        seed: int = 0,
        merge_duplicates: bool = False,
        row_groups: Indices | None = None,
    ) -> Self:
        """Create the task in which duplicate rows are one, and so are a pair and its reverse."""
        if constraints.weights is not None:
            constraints = constraints.take(constraints.weights > 0)
        first_duplicates = find_first_duplicates(X)
        members = np.sort(first_duplicates[constraints.members].reshape(-1, 2)).reshape(
            constraints.members.shape
        )
        constraints = constraints._replace(members=members)
        conflict_count = int(cls.find_conflicts(constraints).sum())
        if merge_duplicates:
            constraints = merge_constraints(constraints)
        if row_groups is not None:
            row_groups = join_groups(row_groups, first_duplicates)
        task = cls(X, columns, constraints, row_groups, scorer, seed, conflict_count)
        return task._select_rows(task._find_used_rows())

    def _find_used_rows(self) -> Mask:
        """Return the rows that are in some constraint."""
        return np.bincount(self.constraints.members.ravel(), minlength=self.X.shape[0]) > 0

    def _select_rows(self, kept: Mask) -> Self:
        """Return the task on the rows `kept`, which must include those of every constraint."""
        if kept.all():
            return self
        members = (np.cumsum(kept) - 1)[self.constraints.members]
        return replace(
            self,
            X=self.X[kept],
            constraints=self.constraints._replace(members=members),
            row_groups=None if self.row_groups is None else self.row_groups[kept],
        )

    @abstractmethod
    def make_data(self, X: Matrix, constraints: Constraints) -> ConstraintData:
        """Return the data for a loss, or raise a `DataError` if it cannot be fitted or scored."""

    @staticmethod
    @abstractmethod
    def get_constraints(data: ConstraintData) -> Constraints:
        """Invert `make_data`."""

    @staticmethod
    @abstractmethod
    def find_conflicts(constraints: Constraints) -> Mask:
        """Return the constraints that no metric can satisfy together with the others."""

    @staticmethod
    @abstractmethod
    def compute_statistics(distances: Matrix, labels: Mask) -> tuple[Vector, Mask]:
        """Return values that are low where their label is true, first one per constraint."""

    @staticmethod
    @abstractmethod
    def get_scorer_arguments(distances: Matrix, labels: Mask) -> tuple[Vector, Vector | Mask]:
        """Return the arguments of this kind's scorers, except the weights."""

    def list_comparisons(self, data: ConstraintData) -> Constraints:
        """Return the constraints, followed by any negatives that were sampled for them."""
        return self.get_constraints(data)

    @cached_property
    def data(self) -> ConstraintData:
        return self._make_weighted_data(self.X, self.constraints)

    @property
    def strata(self) -> Indices:
        return np.zeros(self.X.shape[0], np.intp)

    @property
    def target_count(self) -> int:
        return len(self.constraints.members)

    @cached_property
    def groups(self) -> Indices:  # type: ignore[override]
        members, labels, _, constraint_groups = self.constraints
        if constraint_groups is not None:
            return assign_row_groups(members, labels, constraint_groups)
        if self.row_groups is not None:
            return self.row_groups
        return connected_groups(self.X.shape[0], members, *self._list_link_subsets())

    def _list_link_subsets(self) -> list[Indices]:
        """Return nested subsets of the constraints, for components that are too large a group."""
        return []

    def create_selector(self) -> Selector:
        if self.columns.time_index is None:
            return self._create_group_folds()
        return ForwardSplitter(assign_periods(self.X[:, self.columns.time_index]))

    def _create_group_folds(self) -> RepeatedGroupKFold:
        """Return folds of whole groups, repeated if they hold out few constraints."""
        target_count, size = self.constraints.members.shape
        # One round of folds validates only the constraints whose rows share a fold.
        held_out_count = target_count / self.fold_count ** (size // 2)
        repeat_count = int(np.clip(round(HELD_OUT_CONSTRAINTS / held_out_count), 1, MAX_REPEATS))
        return RepeatedGroupKFold(self.fold_count, self.fold_count * repeat_count)

    def sample(self, row_count: int, seed: int) -> Self:
        # Constraints are sampled, since a fraction f of the rows holds only f² of the pairs.
        labels, limit = self.constraints.labels, CONSTRAINTS_PER_ROW * row_count
        if len(labels) <= SAMPLE_SLACK * limit:
            return self
        order = sampling_generator(seed).permutation(len(labels))
        true, false = order[labels[order]], order[~labels[order]]
        # Each label gets half of the limit, and whatever the other label leaves unused.
        true_count, false_count = (max(limit // 2, limit - len(other)) for other in (false, true))
        kept = np.r_[true[:true_count], false[:false_count]]
        sample = replace(self, constraints=self.constraints.take(kept))
        return sample._select_rows(sample._find_used_rows())

    def subset(self, samples: Indices) -> ConstraintData:
        return self._make_weighted_data(self.X[samples], self.select_constraints(samples))

    def select_constraints(self, samples: Indices) -> Constraints:
        """Return the constraints whose rows are all in `samples`, as indices into `samples`."""
        new_indices = np.full(self.X.shape[0], -1)
        new_indices[samples] = np.arange(len(samples))
        renumbered = self.constraints._replace(members=new_indices[self.constraints.members])
        inside = renumbered.members.min(axis=1) >= 0
        if renumbered.groups is not None:
            inside &= np.isin(renumbered.groups, self.groups[samples])
        return renumbered.take(inside)

    def keep(self, data: ConstraintData, kept: Mask) -> ConstraintData:
        if kept.all():
            return data
        return self._make_weighted_data(data.X, self.get_constraints(data).take(kept))

    def _make_weighted_data(self, X: Matrix, constraints: Constraints) -> ConstraintData:
        return self.make_data(
            X, constraints._replace(weights=normalize_weights(constraints.weights))
        )

    def find_inliers(self, data: ConstraintData, outlier_rows: Mask) -> Mask:
        members, labels, *_ = self.get_constraints(data)
        return ~_limit_flags(outlier_rows[members].sum(axis=1) > 0, labels)

    def estimate_trust(self, data: ConstraintData, embeddings: Iterable[Matrix]) -> Vector:
        best_embedding = max(
            embeddings, key=lambda rows: roc_auc(*self._measure_statistics(data, rows))
        )
        members, labels, *_ = self.get_constraints(data)
        trust = self.compute_trust(
            data, best_embedding, measure_distances(best_embedding, members), labels
        )
        is_flagged = _limit_flags(trust < TRUST_THRESHOLD, labels)
        return np.where(is_flagged, trust, trust.clip(TRUST_THRESHOLD))

    def compute_trust(
        self, data: ConstraintData, embedded: Matrix, distances: Matrix, labels: Mask
    ) -> Vector:
        """Return the trust in constraints at `distances`, by a noise model fitted to `data`."""
        noise = PairNoise.fit(*self._measure_statistics(data, embedded))
        return noise.compute_trust(*self.compute_statistics(distances, labels))[: len(labels)]

    def _measure_statistics(
        self, data: ConstraintData, embedded: Matrix
    ) -> tuple[Vector, Mask, Vector | None]:
        members, labels, weights, _ = self.list_comparisons(data)
        values, observed = self.compute_statistics(measure_distances(embedded, members), labels)
        return values, observed, None if weights is None else np.resize(weights, len(values))

    def score_features(self, data: ConstraintData, X: Matrix) -> Vector:
        members, labels, *_ = self.list_comparisons(data)
        pairs = members.reshape(-1, 2)
        near = labels if members.shape[1] == 2 else np.arange(len(pairs)) % 2 == 0
        contrast = np.where(near, -1 / near.sum(), 1 / (~near).sum())
        contrasts, variances = np.zeros((2, X.shape[1]))
        for part in chunks(len(pairs), CHUNK_PAIRS):
            squares = (X[pairs[part, 0]] - X[pairs[part, 1]]).astype(float) ** 2
            contrasts += contrast[part] @ squares
            variances += np.square(contrast[part]) @ squares**2
        # In standard errors, so that a rare column does not rank first because of a few pairs.
        return contrasts / np.sqrt(variances).clip(np.finfo(float).tiny)

    def compute_outcome(self, embedding: FoldEmbedding[ConstraintData]) -> ConstraintOutcome:
        """Return the input of this kind's scorers."""
        members, labels, weights, _ = self.list_comparisons(embedding.held_out)
        distances = measure_distances(embedding.held_out.X, members)
        return ConstraintOutcome(self.get_scorer_arguments(distances, labels), weights)

    def evaluate(self, embedding: FoldEmbedding[ConstraintData]) -> Evaluation:
        outcome = self.compute_outcome(embedding)
        scorers: dict[str, Scorer] = {"score": self.scorer}
        scorers |= {each.name: each for each in self.scorers}
        values = {each: each.function(outcome) for each in {*scorers.values()}}
        return Evaluation({name: np.array([values[each]], float) for name, each in scorers.items()})


def _limit_flags(is_flagged: Mask, labels: Mask) -> Mask:
    """Return the flags, except for a label of which more than half are flagged."""
    counts = np.bincount(labels, minlength=2)
    is_minority = 2 * np.bincount(labels, is_flagged, minlength=2) <= counts
    return is_flagged & is_minority[labels.astype(int)]
