"""What a fit needs to know about one kind of supervision."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from metricframe.kernel import (
    Data,
    DataError,
    FeatureMap,
    Indices,
    Mask,
    Matrix,
    Selector,
    Split,
    Vector,
    check_choice,
    unknown,
)
from metricframe.metrics.scorers import Scorer
from metricframe.preprocessing.columns.training import TrainingTable


class Columns(NamedTuple):
    """The types and roles of the input columns."""

    categorical: Mask
    """The columns that hold category codes."""
    names: Sequence[str] | None = None
    """Their names, if `X` was a frame."""
    is_date: Mask | None = None
    time_index: int | None = None
    """The column that `time_column` names."""
    is_embedding: Mask | None = None
    sources: Indices | None = None
    """For each column of the matrix, the user's column that it encodes."""
    table: TrainingTable | None = None
    """Encodes the rows again for each split, if the matrix depends on the training rows."""

    @property
    def from_frame(self) -> bool:
        return self.names is not None

    def with_time_column(self, time_column: str | int | None) -> Columns:
        """The columns, with this name or index as the one that holds the time."""
        if time_column is None:
            return self
        if isinstance(time_column, str):
            if time_column not in (self.names or ()):
                raise unknown("time_column", time_column, self.names or ())
            time_column = list(self.names or ()).index(time_column)
        if time_column >= len(self.categorical) or self.categorical[time_column]:
            raise DataError("time_column must be a column of X that holds dates or numbers.")
        return self._replace(time_index=time_column)

    def expand_to_sources(self, columns: Indices) -> Indices:
        """Return every matrix column that encodes the same user's column as one of these."""
        if self.sources is None:
            return columns
        return np.flatnonzero(np.isin(self.sources, self.sources[columns]))

    def name(self, column: int) -> str:
        return f"column {column}" if self.names is None else repr(self.names[column])


@dataclass(frozen=True, eq=False)
class FoldEmbedding[Kind: Data]:
    """The rows on both sides of a split, embedded by a metric fitted to the training side."""

    train: Kind
    trust: Vector | None
    """The trust in each training target; `None` if all are trusted."""
    held_out: Kind
    predictions: Matrix | None = None
    """By held-out row and output, from the predictor. Without them, neighbors are weighted."""
    overlaps: bool = False
    """Whether the held-out rows are also training rows, and so must not be their own neighbors."""
    has_training_distances: bool = True
    """If not, only the distances from the held-out rows are right, which rules out kriging."""
    cache: dict[str, Any] = field(default_factory=dict, init=False)
    """What its task has computed from it."""


class Evaluation(NamedTuple):
    """A metric on the held-out side of one split."""

    scores: dict[str, Vector]
    block_scores: Matrix | None = None
    """If the score is a mean over rows: by decision rule, its terms for each block of rows."""


class Task[Kind: Data](ABC):
    """Training data in its original units, and how to split, screen and score it.

    A selector splits *samples*: the unique rows. Trust is per *target*: a row's, a pair or a tuple.
    """

    needs_fold_embeddings: ClassVar[bool] = False
    """Whether to validate even when there is nothing to choose, to calibrate on the folds."""

    scorers: ClassVar[tuple[Scorer, ...]]
    """The values of the `scoring` parameter. The first is the default."""

    scorer: Scorer
    columns: Columns
    groups: Indices | None
    """Samples with the same index stay on one side of every split."""

    @classmethod
    def get_scorer(cls, scoring: Any = "auto") -> Scorer:
        """Return the scorer that a `scoring` parameter names."""
        if callable(scoring):
            name = getattr(scoring, "__name__", "custom")
            return Scorer.from_function(name, name, scoring)
        offered = {scorer.name: scorer for scorer in cls.scorers}
        check_choice("scoring", scoring, "auto", *offered)
        return offered.get(scoring, cls.scorers[0])

    @property
    @abstractmethod
    def data(self) -> Kind:
        """The samples' rows, and their supervision."""

    @property
    @abstractmethod
    def strata(self) -> Indices:
        """A stratum index for each sample."""

    @property
    def shape(self) -> tuple[int, int]:
        """That of `data.X`."""
        return self.data.X.shape[0], self.data.X.shape[1]

    @property
    def is_sparse(self) -> bool:
        """Whether `data.X` is a sparse matrix."""
        return bool(issparse(self.data.X))

    @property
    def target_count(self) -> int:
        return self.shape[0]

    @property
    def time_columns(self) -> Indices:
        """If the samples are validated on later periods, the columns that hold the time."""
        return np.empty(0, np.intp)

    @property
    def serial_columns(self) -> Indices:
        """The columns that leak the target by numbering sorted rows. No fit uses them."""
        return np.empty(0, np.intp)

    def create_selector(self) -> Selector | None:
        """Return the default selector, if K-fold would ignore the dependence between samples."""
        return None

    def reserve(self, row_count: int) -> tuple[Self, Indices]:
        """Return the task without about `row_count` samples, and those that can validate it."""
        return self, np.empty(0, np.intp)

    @property
    def holds_out_classes(self) -> bool:
        """Whether the groups are such that each split validates on classes that it did not see."""
        return False

    def check_splits(self, splits: Sequence[Split]) -> None:  # noqa: B027
        """Raise an error if the score cannot distinguish candidates on these `splits`."""

    def as_given(self) -> tuple[Indices, Indices | None, Indices]:
        """See `Search.as_given`."""
        return self.strata, self.groups, np.arange(len(self.strata))

    @abstractmethod
    def sample(self, row_count: int, seed: int) -> Self:
        """Return the task on about `row_count` rows, or this task if it has no more."""

    @abstractmethod
    def subset(self, samples: Indices) -> Kind:
        """Return the rows of these `samples`, and the supervision that lies wholly among them."""

    def split_data(self, split: Split) -> tuple[Kind, Kind]:
        """The data on each side of a split, with column encoders fitted to the training side."""
        if not all(map(len, split)):
            raise DataError("One side of the split is empty.")
        train, held_out = map(self.subset, split)
        if self.columns.table is None:
            return train, held_out
        train_X, held_out_X = self.columns.table.encode_split(
            train.X, held_out.X, *self.get_target(train)
        )
        return replace(train, X=train_X), replace(held_out, X=held_out_X)

    @abstractmethod
    def keep(self, data: Kind, selected: Mask) -> Kind:
        """Return `data` with only the `selected` targets."""

    def prepare_for_loss(self, data: Kind) -> Kind:
        """`data` as a loss should be bound to it."""
        return data

    def get_target(self, data: Kind) -> tuple[Any, Vector | None]:
        """The target and the weight of each row, for a feature map, if rows have them."""
        return None, None

    def should_screen(self, feature_map: FeatureMap) -> bool:
        """Return whether to try a fit without the targets that screening flags."""
        return not feature_map.uses_targets  # Such a map has already fitted the label errors.

    @abstractmethod
    def find_inliers(self, data: Kind, outlier_rows: Mask) -> Mask:
        """Return the targets that are safe to fit on, given the `outlier_rows`."""

    @abstractmethod
    def estimate_trust(self, data: Kind, embeddings: Iterable[Matrix]) -> Vector:
        """Return the probability that each target is correct.

        `embeddings` of `data.X` are computed on demand: Euclidean first, then strongly regularized
        fits.
        """

    def estimate_wide_trust(self, data: Kind) -> Vector:
        """`estimate_trust` for rows that were left wide, in a time that suits a closed form."""
        return self.estimate_trust(data, [data.X])

    def fit_neighbor_guide(self, data: Kind) -> Matrix | None:
        """Return a better map than the identity for the neighbor search: see `Labels.guide`."""
        return None

    @abstractmethod
    def score_features(self, data: Kind, X: Matrix) -> Vector:
        """Return the relevance of each column of `X` to the supervision, to screen wide data."""

    def find_signal_directions(self, data: Kind, whitened: Matrix) -> Matrix:
        """Return the directions of the `whitened` columns that predict the targets, best first."""
        return np.empty((0, whitened.shape[1]))

    def describe(self, outcomes: Sequence[tuple[FoldEmbedding[Kind], int]]) -> dict[str, Any]:
        """Return further entries of `validation_`, from each split's embedding and rule."""
        return {}

    def score(self, embedding: FoldEmbedding[Kind]) -> dict[str, Vector]:
        return self.evaluate(embedding).scores

    @abstractmethod
    def evaluate(self, embedding: FoldEmbedding[Kind]) -> Evaluation:
        """Return the held-out "score", and any other scores to report; NaN where undefined.

        Each has one entry per decision rule, such as a neighbor count. The search takes the rule
        with the best mean score over the splits; the other scores break ties, in order.
        """


def normalize_weights(weights: Vector | None) -> Vector | None:
    """Return `weights` with a mean of 1, or `None` if they are all equal."""
    if weights is None or not len(weights) or weights.min() == weights.max():
        return None
    return weights / weights.mean()
