"""The training rows that a classifier or regressor predicts from.

A *row* is numbered in the order given to `fit` and `add`, and keeps its number. A *sample* is an
entry of the index: it represents a row and its duplicates, and is renumbered by a removal.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metricframe.geometry import class_means
from metricframe.kernel import DataError, Indices, Matrix, Vector
from metricframe.neighbors.arrays import Removal, append_rows, ensure_writable
from metricframe.neighbors.index import ExactIndex, NeighborIndex, build_index, is_approximate
from metricframe.neighbors.keys import KeyColumns

UNWEIGHTED, REMOVED = -1, -2
"""In `sample_of_row`: a row of weight zero, and a row that was removed."""
CANCELLATION_TOLERANCE = 1e-6
"""A class total that a subtraction reduces below this fraction of itself is recomputed."""

_build_lock = Lock()


class SampleRemoval(NamedTuple):
    """What the removal of some rows did to the samples."""

    moves: Removal
    vectors: Matrix
    """The embedding of the samples that were erased."""
    changes_weights: bool
    """Whether a sample remains, but stands for fewer duplicates."""


@dataclass(eq=False)
class ReferenceSet:
    """Embedded samples with their targets and weights."""

    index: NeighborIndex
    """It holds the embedding. To search it, call `prepare_index`."""
    targets: NDArray[np.number]
    """Per sample: a class index, or regression targets."""
    counts: Vector
    """Per sample: the sum of `sample_weight` over its rows."""
    weights: Vector
    """Per sample: `counts` times its class weight and the trust in its target."""
    first_rows: Indices
    """Per sample: the first of its rows."""
    sample_of_row: Indices
    row_weights: Vector
    row_names: NDArray[Any] | None = None
    class_counts: Vector | None = None
    """Per class: the sum of `counts`. `None` unless `targets` are class indices."""
    class_weights: Vector | None = None
    index_kind: str = "exact"
    """The estimator's `index` parameter."""
    allows_float16: bool = False
    seed: int = 0
    keys: KeyColumns | None = None
    """`None` unless the rows came from a frame."""

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def row_count(self) -> int:
        """The number of rows that have not been removed."""
        return int(np.count_nonzero(self.sample_of_row != REMOVED))

    @property
    def base_rates(self) -> Vector:
        """The fraction of the weight in each class."""
        assert self.class_counts is not None
        assert self.class_weights is not None
        totals = self.class_counts * self.class_weights
        return totals / totals.sum()

    @cached_property
    def class_means(self) -> Matrix:
        """The mean embedding of each class."""
        return class_means(self.index.get_vectors(), self.targets.astype(np.intp), self.counts)

    @cached_property
    def _duplicate_rows(self) -> dict[int, dict[int, None]]:
        """Per merged sample: its rows after the first, as an ordered set with the earliest last."""
        samples, duplicate_rows = self.sample_of_row, defaultdict[int, dict[int, None]](dict)
        is_later = (samples >= 0) & (self.first_rows[samples.clip(0)] != np.arange(len(samples)))
        for row in np.flatnonzero(is_later)[::-1].tolist():
            duplicate_rows[int(samples[row])][row] = None
        return duplicate_rows

    def prepare_index(self) -> NeighborIndex:
        """Return `index`, after building an approximate one if `index_kind` now calls for it."""
        if isinstance(self.index, ExactIndex) and is_approximate(self.index_kind, len(self)):
            with _build_lock:
                if isinstance(self.index, ExactIndex):
                    self.index = build_index(
                        self.index.vectors, self.index_kind, self.seed, self.allows_float16
                    )
        return self.index

    def check_row_numbers(self, rows: Any) -> Indices:
        """Return the unique `rows`, each of which must exist and not have been removed."""
        rows, row_count = np.atleast_1d(rows), len(self.sample_of_row)
        if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise DataError("rows must be a list of integers. For row names, pass names=True.")
        for row in rows[(rows < 0) | (rows >= row_count)][:1]:
            raise DataError(f"There is no row {row}: row numbers are 0 to {row_count - 1}.")
        rows = np.unique(rows).astype(np.intp)
        for row in rows[self.sample_of_row[rows] == REMOVED][:1]:
            raise DataError(f"Row {row} has been removed already.")
        return rows

    def find_rows_by_name(self, names: Any) -> Indices:
        """Return the rows with these names. Rows without names are matched by number."""
        stored, requested = self.row_names, np.atleast_1d(names)
        if stored is None:
            return self.check_row_numbers(names)
        if "U" in (stored.dtype.kind, requested.dtype.kind) or requested.dtype.hasobject:
            stored, requested = stored.astype(str, copy=False), requested.astype(str)
        rows = np.flatnonzero(np.isin(stored, requested) & (self.sample_of_row != REMOVED))
        for name in requested[~np.isin(requested, stored[rows])][:1].tolist():
            raise DataError(f"No row is named {name!r}.")
        return rows

    def add_rows(
        self,
        X: Any,
        embedding: Matrix,
        targets: NDArray[Any],
        counts: Vector,
        names: NDArray[Any] | None,
    ) -> Indices:
        """Append rows, and return the indices among them of those that became samples."""
        weights = counts
        if self.class_counts is not None and self.class_weights is not None:
            weights = counts * self.class_weights[targets]
        rows, kept = len(self.sample_of_row) + np.arange(len(counts)), np.flatnonzero(weights)
        samples = np.full(len(rows), UNWEIGHTED)
        samples[kept] = len(self) + np.arange(len(kept))
        if names is not None and self.row_names is None:
            self.row_names = np.arange(rows[0])
        if self.row_names is not None:
            self.row_names = append_rows(self.row_names, rows if names is None else names)
        self.sample_of_row = append_rows(self.sample_of_row, samples)
        self.row_weights = append_rows(self.row_weights, counts)
        self.index.add(embedding[kept])
        if self.keys is not None:
            self.keys.add(X[kept])
        self.targets = append_rows(self.targets, targets[kept])
        self.counts = append_rows(self.counts, counts[kept])
        self.weights = append_rows(self.weights, weights[kept])
        self.first_rows = append_rows(self.first_rows, rows[kept])
        vars(self).pop("class_means", None)
        return kept

    def remove_rows(self, rows: Indices) -> SampleRemoval:
        """Erase these unique rows, and return the removal of the samples left without any."""
        weighted_rows = rows[self.sample_of_row[rows] >= 0]
        samples = self.sample_of_row[weighted_rows]
        affected, removed_counts = np.unique(samples, return_counts=True)
        row_counts = [1 + len(self._duplicate_rows.get(sample, ())) for sample in affected.tolist()]
        removal = Removal.from_indices(affected[removed_counts == row_counts], len(self))
        if not removal.remaining_count:
            raise DataError("That would remove every row of the reference set.")
        targets, row_weights = self.targets[samples], self.row_weights[weighted_rows]
        for row in weighted_rows[~np.isin(samples, removal.removed)].tolist():
            self._remove_duplicate(row)
        vectors = self.index.get_vectors(removal.removed)
        self._remove_samples(removal)
        self.sample_of_row[rows] = REMOVED
        self.row_weights = ensure_writable(self.row_weights)
        self.row_weights[rows] = 0
        if self.row_names is not None:
            self.row_names = ensure_writable(self.row_names)
            self.row_names[rows] = "" if self.row_names.dtype.kind in "OSU" else -1
        if (before := self.class_counts) is not None:
            self.class_counts = before - sum_by_class(targets, row_weights, len(before))
            if (self.class_counts < CANCELLATION_TOLERANCE * before).any():
                self.class_counts = sum_by_class(self.targets, self.counts, len(before))
        vars(self).pop("class_means", None)
        return SampleRemoval(removal, vectors, len(removal.removed) < len(affected))

    def renumber_classes(self, new_indices: Indices, class_count: int) -> None:
        """Move class `i` to `new_indices[i]`, which is -1 for a class that has no samples left."""
        assert self.class_counts is not None
        assert self.class_weights is not None
        kept = np.flatnonzero(new_indices >= 0)
        if (new_indices[kept] != kept).any():
            self.targets = new_indices[self.targets.astype(np.intp)]
        counts, weights = np.zeros(class_count), np.zeros(class_count)
        counts[new_indices[kept]] = self.class_counts[kept]
        weights[new_indices[kept]] = self.class_weights[kept]
        self.class_counts, self.class_weights = counts, weights
        vars(self).pop("class_means", None)

    def set_class_weights(self, class_weights: Vector) -> None:
        """Replace the class weights, and rescale `weights` to match."""
        assert self.class_weights is not None
        before, ratios = self.class_weights, np.ones(len(class_weights))
        np.divide(class_weights, before, out=ratios, where=before * class_weights > 0)
        if (ratios != 1).any():
            self.weights = ensure_writable(self.weights)
            self.weights *= ratios[self.targets.astype(np.intp)]
        self.class_weights = class_weights

    def validate(self) -> None:
        """Check the arrays against each other, since compiled loops index them unchecked."""
        vectors, sample_count, row_count = self.index.vectors, len(self), len(self.sample_of_row)
        sample_shapes = {each.shape for each in (self.counts, self.weights, self.first_rows)}
        row_arrays = self.sample_of_row, self.row_weights, self.row_names
        row_shapes = {each.shape for each in row_arrays if each is not None}
        if sample_shapes != {(sample_count,), vectors.shape[:-1]} or row_shapes != {(row_count,)}:
            raise ValueError("the arrays of its reference set differ in length")
        if not all(np.isfinite(each).all() for each in (vectors, self.targets, self.weights)):
            raise ValueError("its reference set is not finite")
        if not (
            self.weights.min() > 0
            and _is_in_range(self.first_rows, 0, row_count)
            and _is_in_range(self.sample_of_row, REMOVED, sample_count)
        ):
            raise ValueError("the weights or row numbers of its reference set are out of range")
        if self.keys and self.keys.values.shape != (sample_count, len(self.keys.columns)):
            raise ValueError("its key columns have the wrong shape")
        if self.class_counts is None:
            return
        if self.class_weights is None or self.class_weights.shape != self.class_counts.shape:
            raise ValueError("its class counts and class weights differ in length")
        if self.targets.ndim != 1 or not _is_in_range(self.targets, 0, len(self.class_counts)):
            raise ValueError("its class indices are out of range")
        if not self.base_rates.min() >= 0:
            raise ValueError("its class counts or class weights are out of range")

    def _remove_duplicate(self, row: int) -> None:
        """Subtract one row from a sample that also represents others."""
        sample = int(self.sample_of_row[row])
        self.first_rows, self.counts = (
            ensure_writable(self.first_rows),
            ensure_writable(self.counts),
        )
        if self.first_rows[sample] == row:
            self.first_rows[sample] = self._duplicate_rows[sample].popitem()[0]
        else:
            del self._duplicate_rows[sample][row]
        # The lower bound guards against cancellation.
        lower_bound = self.row_weights[self.first_rows[sample]]
        remaining = max(self.counts[sample] - self.row_weights[row], lower_bound)
        self.weights = ensure_writable(self.weights)
        self.weights[sample] *= remaining / self.counts[sample]
        self.counts[sample] = remaining

    def _remove_samples(self, removal: Removal) -> None:
        duplicate_rows = self._duplicate_rows
        self.index.remove(removal)
        if self.keys is not None:
            self.keys.remove(removal)
        self.targets, self.counts, self.weights, self.first_rows = map(
            removal.apply, (self.targets, self.counts, self.weights, self.first_rows)
        )
        self.sample_of_row = ensure_writable(self.sample_of_row)
        self.sample_of_row[self.first_rows[removal.destinations]] = removal.destinations
        for sample in removal.removed.tolist():
            duplicate_rows.pop(sample, None)
        moves = zip(removal.sources.tolist(), removal.destinations.tolist(), strict=True)
        for source, destination in moves:
            if source in duplicate_rows:
                duplicate_rows[destination] = duplicate_rows.pop(source)
                self.sample_of_row[list(duplicate_rows[destination])] = destination


def sum_by_class(labels: NDArray[Any], weights: Vector, class_count: int) -> Vector:
    """Return the total of `weights` for each class index."""
    return np.bincount(labels, weights, class_count).astype(float)


def _is_in_range(indices: NDArray[Any], start: int, stop: int) -> bool:
    return indices.dtype.kind == "i" and bool(start <= indices.min() <= indices.max() < stop)
