"""The base of the tasks in which each row has a target."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse

from metricframe._text import counted
from metricframe.kernel import DataError, Indices, Mask, Matrix, Selector, Vector
from metricframe.metrics.scorers import Scorer
from metricframe.model_selection.dependence import repeats_by_chance
from metricframe.model_selection.leakage import find_leaking_columns, find_serial_columns
from metricframe.model_selection.row_groups import RowGroups, group_rows
from metricframe.model_selection.row_order import RowOrder, analyze_row_order, assign_periods
from metricframe.model_selection.sampling import SAMPLE_SLACK, sampling_generator, stratified_sample
from metricframe.model_selection.splitters import ForwardSplitter
from metricframe.neighbors.averaging import NEIGHBOR_COUNTS, Neighbors
from metricframe.neighbors.weighting import WeightedTargets, Weighting
from metricframe.preprocessing.duplicates import find_duplicate_sets, find_first_duplicates
from metricframe.preprocessing.sparse import to_dense
from metricframe.tasks.base import Columns, FoldEmbedding, Task
from metricframe.tasks.row_data import (
    GivenRows,
    LabelRows,
    RegressionRows,
    RowInfo,
    Targets,
    to_columns,
)

MAX_LEAK_OUTPUTS = 10
"""The outputs for which leaking columns are sought. Each costs a sort of every column."""
NOTED_DUPLICATE_FRACTION = 0.02
"""Near duplicates get a note if they exceed this fraction of the rows."""


@dataclass(frozen=True, eq=False)
class RowTask[Rows: (LabelRows, RegressionRows)](Task[Rows]):
    """One sample represents all the duplicates of a row that have its target.

    Discrete rows are the exception. New rows will equal them too, so each is its own sample.
    """

    supervision: ClassVar[str]
    """The kind of data that its losses take, which is also its key in the table of presets."""

    given: GivenRows
    columns: Columns
    rows: Indices
    """For each sample, its row among the given ones."""
    sample_of_row: Indices
    """For each given row, its sample before any subsampling, or −1 if it has no weight."""
    info: RowInfo
    row_groups: RowGroups
    row_order: RowOrder
    is_discrete: bool
    merges_duplicates: bool
    scorer: Scorer
    n_neighbors: int | str | None
    """The neighbor count that will use the metric, "auto", or `None` if there is no predictor."""
    seed: int

    @classmethod
    def accepts(cls, y: Any) -> bool:
        """Return whether it takes this `y` over from an estimator's default task."""
        return False

    @classmethod
    @abstractmethod
    def read_targets(cls, y: Any, row_count: int, known: Targets | None = None) -> Targets:
        """Validate the `y` of `fit` or, given a model's `known` classes and outputs, of `add`."""

    @classmethod
    @abstractmethod
    def stratify(cls, y: Any, weights: Vector) -> Indices:
        """Return a stratum index for each row."""

    @classmethod
    def from_rows(
        cls,
        given: GivenRows,
        columns: Columns,
        scorer: Scorer,
        merge_duplicates: bool = True,
        n_neighbors: int | str | None = None,
        seed: int = 0,
        is_one_solve: bool = False,
    ) -> Self:
        weights = given.weights
        if given.class_weights is not None:
            weights = weights * given.class_weights[given.strata]
        rows = np.flatnonzero(weights)
        if len(np.unique(given.strata[rows])) < 2:
            raise DataError(
                "The rows with a sample_weight above zero all have one class or target."
            )
        duplicate_ids = find_first_duplicates(given.X)
        is_discrete = repeats_by_chance(given.X, duplicate_ids)
        info = RowInfo(given.weights[rows], weights[rows], duplicate_ids[rows], rows)
        sample_of_row = np.full(len(weights), -1)
        sample_of_row[rows] = np.arange(len(rows))
        if merge_duplicates and not is_discrete:
            first, set_indices = find_duplicate_sets(info.duplicate_ids, given.y[rows])
            sample_of_row[rows] = set_indices
            rows, info = rows[first], info.merge(first, set_indices)
        is_validated = n_neighbors is not None or not is_one_solve
        row_order = RowOrder()
        if is_validated:
            row_order = _analyze_dependence(given, columns, rows, duplicate_ids)
        # Rows that recur over time will recur later too, so periods are not joined by duplicates.
        row_groups = group_rows(
            given.X,
            rows,
            given.strata[rows],
            info.duplicate_ids
            if is_validated and not is_discrete and row_order.periods is None
            else None,
            row_order.periods if given.groups is None else given.groups[rows],
        )
        return cls(
            given=given,
            columns=columns,
            rows=rows,
            sample_of_row=sample_of_row,
            info=info._replace(peers=row_groups.peers),
            row_groups=row_groups,
            row_order=row_order,
            is_discrete=is_discrete,
            merges_duplicates=merge_duplicates,
            scorer=scorer,
            n_neighbors=n_neighbors,
            seed=seed,
        )

    @abstractmethod
    def make_data(self, X: Matrix, y: Any, info: RowInfo) -> Rows:
        """Return the data for a loss."""

    @abstractmethod
    def weight_targets(self, y: Any, weights: Vector, trust: Vector | None) -> WeightedTargets:
        """Return the targets `y` with their weights in a neighbor average."""

    @abstractmethod
    def compute_weighting_gains(
        self, embedding: FoldEmbedding[Rows]
    ) -> tuple[list[Weighting], Matrix, Vector]:
        """Return the candidate weightings, their gains by smoothing and row, and row weights."""

    @cached_property
    def data(self) -> Rows:
        # Gathered on demand, since large data is only ever used in samples.
        X = self.given.X if len(self.rows) == self.given.X.shape[0] else self.given.X[self.rows]
        X = X.astype(np.float32) if X.dtype == np.float16 else X
        return self.make_data(X, self.y, self.info)

    @cached_property
    def y(self) -> Any:
        return self.given.y[self.rows]

    @cached_property
    def strata(self) -> Indices:
        return self.given.strata[self.rows]

    @property
    def groups(self) -> Indices | None:  # type: ignore[override]
        return self.row_groups.for_splits

    @property
    def time_columns(self) -> Indices:
        return self.row_order.time_columns

    @property
    def serial_columns(self) -> Indices:
        return self.row_order.serial_columns

    def create_selector(self) -> Selector | None:
        return None if self.row_order.periods is None else ForwardSplitter(self.row_order.periods)

    def find_leaking_columns(self) -> Indices:
        """The columns, other than `serial_columns`, that alone predict the target."""
        others = self.strata, self.columns.categorical, self.seed
        by_output = [
            find_leaking_columns(self.given.X, self.rows, y, *others)
            for y in to_columns(self.y).T[:MAX_LEAK_OUTPUTS]
        ]
        return np.setdiff1d(np.concatenate(by_output), self.serial_columns)

    def take(self, samples: Indices) -> Self:
        """Return the task on these `samples`."""
        return replace(
            self,
            rows=self.rows[samples],
            info=self.info.take(samples),
            row_groups=self.row_groups.take(samples),
            row_order=self.row_order.take(samples),
        )

    def reserve(self, row_count: int) -> tuple[Self, Indices]:
        if not row_count or self.n_neighbors is None or self.holds_out_classes:
            return super().reserve(row_count)
        # Whole groups, in random order or from the latest period, as new rows will come.
        generator = sampling_generator(self.seed + 1)
        groups = np.arange(len(self.rows)) if self.groups is None else self.groups
        order = generator.permutation(groups.max() + 1)[groups]
        if self.row_order.periods is not None:
            order = -self.row_order.periods
        is_reserved = order <= np.partition(order, row_count - 1)[row_count - 1]
        remaining = np.flatnonzero(~is_reserved)
        if 2 * len(remaining) < len(order) or len(np.unique(self.strata[remaining])) < 2:
            return super().reserve(row_count)
        reserved = generator.permutation(np.flatnonzero(is_reserved))[: 2 * row_count]
        return self.take(remaining), np.sort(reserved)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.given.X.shape[1]

    @property
    def is_sparse(self) -> bool:
        return bool(issparse(self.given.X))

    def __getstate__(self) -> dict[str, Any]:
        """Send a worker the rows that it needs, and not all that they were drawn from."""
        return {**vars(self), "data": self.data, "given": replace(self.given, X=self.given.X[:0])}

    def as_given(self) -> tuple[Indices, Indices | None, Indices]:
        return self.given.strata, self.given.groups, self.row_groups.first_rows

    def sample(self, row_count: int, seed: int) -> Self:
        if len(self.rows) <= SAMPLE_SLACK * row_count:
            return self
        samples = stratified_sample(self.strata, row_count, seed)
        # Rare classes are oversampled, so the weights are corrected.
        drawn_counts = np.bincount(self.strata[samples])[self.strata[samples]]
        excess = drawn_counts / np.bincount(self.strata)[self.strata[samples]]
        excess = np.where(excess > SAMPLE_SLACK * excess.min(), excess / excess.min(), 1)
        info = self.info.take(samples)
        info = info._replace(counts=info.counts / excess, weights=info.weights / excess)
        return replace(self.take(samples), info=info)

    def subset(self, samples: Indices) -> Rows:
        return self.keep(self.data, samples)

    def keep(self, data: Rows, selected: Mask | Indices) -> Rows:
        return self.make_data(data.X[selected], data.y[selected], data.info.take(selected))

    def prepare_for_loss(self, data: Rows) -> Rows:
        first, info = self.merge_discrete_rows(data.y, data.info)
        return data if info is data.info else self.make_data(data.X[first], data.y[first], info)

    def merge_discrete_rows(self, y: Any, info: RowInfo) -> tuple[Indices, RowInfo]:
        """Return the samples that represent equal ones in a fit, and their summed weights."""
        if not (self.is_discrete and self.merges_duplicates):
            return np.arange(len(y)), info
        first, set_indices = find_duplicate_sets(info.duplicate_ids, y)
        return first, info.merge(first, set_indices)

    @property
    def conflict_count(self) -> int:
        """The number of given rows that have a duplicate with another class."""
        return 0

    def list_notes(self, targets: Targets) -> list[str]:
        """Return notes on the duplicates among the rows."""
        notes = []
        distinct, _ = self.merge_discrete_rows(self.y, self.info)
        if merged_count := np.count_nonzero(self.sample_of_row >= 0) - len(distinct):
            notes.append(f"{merged_count} repeated rows were merged.")
        near_count = self.row_groups.near_duplicate_count
        if near_count > NOTED_DUPLICATE_FRACTION * len(self.rows):
            notes.append(
                f"{counted(near_count, 'row')} nearly equal others, and were validated with them."
            )
        return notes

    def get_target(self, data: Rows) -> tuple[Any, Vector | None]:
        return data.y, data.weights

    def average_neighbors(
        self, embedding: FoldEmbedding[Rows]
    ) -> tuple[list[Weighting], Matrix, WeightedTargets]:
        """Return the candidate weightings, their averages at the held-out rows, and the targets."""
        train, held_out = embedding.train, embedding.held_out
        first, info = self.merge_discrete_rows(train.y, train.info)
        trust = None if embedding.trust is None else embedding.trust[first]
        targets = self.weight_targets(train.y[first], info.weights, trust)
        peers = (held_out.info.peers, info.peers) if embedding.overlaps else None
        neighbors = Neighbors(train.X[first], held_out.X, peers)
        sizes = (self.n_neighbors,) if isinstance(self.n_neighbors, int) else NEIGHBOR_COUNTS
        is_auto = self.n_neighbors == "auto"
        # Kriging nearly interpolates the labels, so class weights would hardly move it.
        has_plain_classes = targets.standardized is None and self.given.class_weights is None
        kriging = is_auto and has_plain_classes and embedding.has_training_distances
        weightings, averages = neighbors.average_candidates(targets, sizes, is_auto, kriging)
        return weightings, averages, targets


def _analyze_dependence(
    given: GivenRows, columns: Columns, rows: Indices, duplicates: Indices
) -> RowOrder:
    """The serial-number columns among these rows, and what the rows' order shows."""
    is_numeric = ~columns.categorical
    is_date = np.zeros_like(is_numeric) if columns.is_date is None else columns.is_date
    X, strata = given.X, given.strata[rows]
    if (index := columns.time_index) is not None:
        periods = assign_periods(to_dense(X[:, [index]])[rows, 0].astype(float))
        if not periods.any():
            raise DataError(f"time_column {columns.name(index)} holds a single time.")
        return RowOrder(np.array([index] * (X.shape[1] > 1), np.intp), periods)
    first_output = to_columns(given.y)[rows, 0]
    serial_columns = find_serial_columns(X, rows, first_output, strata, is_numeric, is_date)
    if len(columns.expand_to_sources(serial_columns)) == X.shape[1]:
        serial_columns = serial_columns[:0]
    if given.groups is not None or len(serial_columns):
        return RowOrder(serial_columns=serial_columns)
    row_order = analyze_row_order(X, rows, strata, is_numeric, is_date)
    is_new = np.diff(duplicates[rows], prepend=-1) != 0
    if row_order.suspected_blocks is not None and not is_new.all():
        # Equal rows that are adjacent explain equal targets that are.
        distinct_order = analyze_row_order(X, rows[is_new], strata[is_new], is_numeric, is_date)
        row_order = RowOrder() if distinct_order.suspected_blocks is None else row_order
    return row_order
