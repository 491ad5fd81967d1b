"""The interface of a column type."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metricframe.kernel import Matrix
from metricframe.kernel.features import serialize_fields
from metricframe.preprocessing.columns.parsing.missing import clean_quantities
from metricframe.preprocessing.columns.projection import TrainingRows
from metricframe.preprocessing.columns.raw import MIN_SAMPLE_SIZE, RawFrame
from metricframe.preprocessing.serialization import State

SAMPLE_SIZE = 200
"""A column's type is chosen from about this many values, and then checked on all."""

type Hashes = NDArray[np.uint64]
type Inferred = tuple[ColumnType, pl.Series] | None
"""A column's type and its parsed values, or `None` if the type does not apply."""


class Output(NamedTuple):
    """One of the matrix columns that a column type produces."""

    suffix: str
    """Appended to the column's name."""
    role: Literal["number", "category", "date", "score", "embedding"] = "number"


@dataclass(frozen=True)
class ColumnType(ABC):
    """How one column is parsed and encoded: `encode(prepare(parse(frame, name)))`."""

    kind: ClassVar[str]
    name: str

    @property
    def outputs(self) -> list[Output]:
        """The matrix columns that `encode` returns."""
        return [Output("")]

    @property
    def needs_fit(self) -> bool:
        """Whether the encoding depends on statistics of the training rows."""
        return False

    def describe(self) -> str:
        """Say how the column is read, in a few words."""
        return self.kind

    @abstractmethod
    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        """Parse the column `name` of a new frame to this type's dtype, or raise a `DataError`."""

    def prepare(self, values: pl.Series) -> Any:
        """Do the stateless part of the encoding. The result can be indexed by rows."""
        return values.cast(pl.Float64).to_numpy()[:, None]

    def hash_values(self, prepared: Any) -> Hashes:
        """Hash each row's value, identically on every platform."""
        bits = (np.nan_to_num(prepared, nan=np.pi) + 0.0).astype(np.float64).view(np.uint64)
        return np.asarray(mix_bits(bits).sum(axis=1), np.uint64)

    def fit(self, prepared: Any, rows: TrainingRows) -> Self:
        """Return a copy that is fitted to these training rows."""
        return self

    def encode(self, prepared: Any, row_hashes: Hashes | None) -> Matrix:
        """Return a column for each of `outputs`, with NaN where a value is missing."""
        matrix: Matrix = prepared
        return matrix

    def to_dict(self) -> dict[str, Any]:
        return serialize_fields(self)

    @classmethod
    def from_dict(cls, state: State) -> Self:
        return cls(**state)


def mix_bits(bits: Hashes) -> Hashes:
    """Apply the finalizer of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def sample_values(values: pl.Series) -> pl.Series:
    """Return evenly spaced non-null values."""
    values = values.drop_nulls()
    return values.gather_every(step) if (step := -(-len(values) // SAMPLE_SIZE)) > 1 else values


def is_mostly_distinct(values: pl.Series) -> bool:
    """Whether the average value occurs in fewer than two rows, in a large enough column."""
    return values.n_unique() - values.has_nulls() > max(values.count(), MIN_SAMPLE_SIZE) // 2


def is_mostly(column: pl.Series, predicate: Callable[[pl.Series], pl.Series]) -> bool:
    """Whether this is a string column in which half of a sample, less the missing, matches."""
    if column.dtype != pl.String:
        return False
    sample = clean_quantities(sample_values(column)).drop_nulls()
    if not len(sample):
        sample = sample_values(clean_quantities(column))
    return 2 * predicate(sample).sum() >= len(sample)
