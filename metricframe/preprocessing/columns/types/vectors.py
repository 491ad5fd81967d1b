"""Columns of fixed-length vectors, such as embeddings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from metricframe._memory import check_memory
from metricframe.kernel import Matrix
from metricframe.preprocessing.columns.parsing.missing import clean_quantities
from metricframe.preprocessing.columns.projection import TrainingRows, fit_projection
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.types.base import (
    Hashes,
    Inferred,
    Output,
    is_mostly,
    sample_values,
)
from metricframe.preprocessing.columns.types.projected import Projected
from metricframe.preprocessing.columns.types.quantities import reject_invalid_values

AXIS_COUNT = 32
"""A vector with no more entries than this is not projected."""
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|null|None"
VECTOR = rf"^\[\s*(?:{NUMBER})(?:[,\s]+(?:{NUMBER}))*\s*\]$"
"""A JSON array or a printed NumPy array, as a CSV file holds a vector."""


@dataclass(frozen=True)
class Vector(Projected):
    """A vector. With an `axis_count` of 0, each entry is a numeric column of the matrix."""

    kind = "vector"
    dimension: int = 0
    mean: Matrix | None = None
    """The training mean, which is imputed for missing entries before the projection."""

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> Inferred:
        column = frame.get_column(name)
        is_list = isinstance(column.dtype, pl.List | pl.Array) and (
            column.dtype.inner.is_numeric() or column.dtype.inner == pl.Boolean
        )
        if not (is_list or is_mostly(column, lambda strings: strings.str.contains(VECTOR))):
            return None
        lengths = sample_values(_parse_lists(frame, name).list.len())
        dimension = lengths.mode().max()
        assert isinstance(dimension, int)
        vector = cls(name, dimension, axis_count=AXIS_COUNT if dimension > AXIS_COUNT else 0)
        return (vector, vector.parse(frame, name)) if dimension else None

    @property
    def outputs(self) -> list[Output]:
        if self.axis_count:
            return super().outputs
        return [Output(f"_{index}") for index in range(self.dimension)]

    @property
    def needs_fit(self) -> bool:
        return self.axis_count > 0

    def describe(self) -> str:
        return f"vector ({self.dimension:,} entries)"

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        size = 24 * len(frame.rows) * self.dimension
        check_memory(size, f"Column {name!r}", "Pass fewer rows, or a memory-mapped .npy file.")
        lists = _parse_lists(frame, name)
        lists = lists.gather(pl.Series(np.arange(len(lists))).set(lists.list.len() == 0, None))
        for index in (lists.list.len() != self.dimension).arg_true()[:1]:
            problem = f"has {len(lists[index]):,} entries, but {self.dimension:,} are expected."
            raise frame.make_value_error(name, index, f"{problem} {frame.get_remedy('drop', name)}")
        values = lists.list.to_array(self.dimension)
        is_infinite = pl.Series(np.isinf(self.prepare(values)).any(axis=1))
        reject_invalid_values(frame, name, is_infinite, "a finite vector")
        return values

    def prepare(self, values: pl.Series) -> Matrix:
        entries = values.cast(pl.Array(pl.Float64, self.dimension)).to_numpy()
        if values.null_count():
            entries = np.where(values.is_null().to_numpy()[:, None], np.nan, entries)
        return entries

    def hash_values(self, prepared: Matrix) -> Hashes:
        return super().hash_values(prepared[:, :AXIS_COUNT].astype(np.float32))

    def fit(self, prepared: Matrix, rows: TrainingRows) -> Self:
        if not self.axis_count:
            return self
        is_present = ~np.isnan(prepared)
        counts = is_present.sum(axis=0).clip(1)
        mean = np.nansum(prepared, axis=0) / counts
        centered = np.where(is_present, prepared - mean, 0).astype(np.float32)
        variances = np.einsum("ij,ij->j", centered, centered, dtype=float) / counts
        # Standardized entries, with rows of about unit length like TF-IDF's.
        scales = 1 / np.sqrt(self.dimension * np.where(variances > 0, variances, np.inf))
        centered *= scales
        rows = rows.group_by(self.hash_values(prepared))
        _, projection = fit_projection([centered], rows, self.axis_count)
        weights = projection.weights * scales[:, None].astype(np.float32)
        return replace(self, projection=replace(projection, weights=weights), mean=mean)

    def encode(self, prepared: Matrix, row_hashes: Hashes | None) -> Matrix:
        if self.projection is None or self.mean is None:
            return prepared
        centered = np.nan_to_num(prepared - self.mean)
        return self.projection.transform(centered, self.hash_values(prepared))


def _parse_lists(frame: RawFrame, name: str) -> pl.Series:
    column = frame.get_column(name)
    if isinstance(column.dtype, pl.List | pl.Array):
        inner = pl.Float32 if column.dtype.inner == pl.Float32 else pl.Float64
        return column.cast(pl.List(inner), strict=False)
    strings = clean_quantities(frame.get_strings(name))
    is_invalid = ~strings.str.contains(rf"{VECTOR}|^\[\]$")
    reject_invalid_values(frame, name, is_invalid, "a vector")
    return strings.str.extract_all(NUMBER).cast(pl.List(pl.Float64), strict=False)
