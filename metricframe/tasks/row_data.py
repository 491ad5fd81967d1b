"""Rows with a target each: as the user gave them, and as a loss receives them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metricframe.kernel import Amounts, DataError, Indices, Labels, Mask, Matrix, Vector

MAX_TARGET_VALUES = 50_000_000
"""The limit on rows times outputs. A fit holds several float64 arrays of that size."""


@dataclass(frozen=True, eq=False)
class Outputs:
    """The columns of a 2-D `y`."""

    names: NDArray[Any]
    """A frame's column names, the tags of tag sets, or else the column indices."""
    indicator_values: NDArray[Any] | None = None
    """If the outputs are tags: 0 and 1, in the type that the user gave them in."""


class Targets(NamedTuple):
    """A validated `y`."""

    values: NDArray[Any]
    """Class indices, float regression targets, or an int8 matrix of tag indicators."""
    classes: NDArray[Any] | None = None
    outputs: Outputs | None = None


def check_output_size(row_count: int, output_count: int = 1) -> None:
    """Reject a `y` whose dense form would be too large."""
    if row_count * output_count > MAX_TARGET_VALUES:
        raise DataError(
            f"y has {row_count:,} rows and {output_count:,} outputs, which exceeds the limit of "
            f"{MAX_TARGET_VALUES:,} values. Drop the rarest tags, or fit on fewer rows."
        )


def to_columns(y: NDArray[Any]) -> NDArray[Any]:
    """Return a view of `y` with a column per output."""
    return y if y.ndim > 1 else y[:, None]


class RowInfo(NamedTuple):
    """The weights and the identities of samples."""

    counts: Vector
    """The rows that it represents: its weight, with that of duplicates and unsampled rows."""
    weights: Vector
    """Its weight in the loss, the scores and the predictor: `counts` times any class weight."""
    duplicate_ids: Indices
    """Equal rows have the same number."""
    peers: Indices
    """Rows with the same number are dependent, so they are no evidence for each other."""

    def take(self, rows: Indices | Mask | slice) -> RowInfo:
        return RowInfo(
            self.counts[rows], self.weights[rows], self.duplicate_ids[rows], self.peers[rows]
        )

    def merge(self, first: Indices, set_indices: Indices) -> RowInfo:
        """Return the info of the `first` rows, each with the total weight of its set."""
        counts, weights = (
            np.bincount(set_indices, each).astype(float) for each in (self.counts, self.weights)
        )
        return RowInfo(counts, weights, self.duplicate_ids[first], self.peers[first])


@dataclass(frozen=True, eq=False)
class LabelRows(Labels):
    info: RowInfo = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class RegressionRows(Amounts):
    info: RowInfo = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class GivenRows:
    """The rows as the user passed them."""

    X: Matrix
    y: Any
    strata: Indices
    """The stratum of each row: its class, its rarest tag, or the bin of its target."""
    weights: Vector
    class_weights: Vector | None = None
    groups: Indices | None = None
    verified_rows: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose class in `y` a person confirmed or corrected."""
    original_labels: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The class that each of those had before, or -1 if no row has that class any more."""
