"""A table's column types, and the matrix that they encode a frame as."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from zlib import crc32

import numpy as np
import polars as pl

from metricframe._memory import check_memory
from metricframe._text import counted, listed
from metricframe.kernel import DataError, Indices, Mask, Matrix
from metricframe.preprocessing.columns.drift import summarize_columns, warn_of_drift
from metricframe.preprocessing.columns.frames import collect_frame, get_float_view
from metricframe.preprocessing.columns.inference import infer_columns
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.types.base import ColumnType, Hashes, mix_bits
from metricframe.preprocessing.columns.types.categories import Category, ManyCategories
from metricframe.preprocessing.columns.types.dates import Date
from metricframe.preprocessing.columns.types.quantities import Boolean, Duration, Number
from metricframe.preprocessing.columns.types.text import Text
from metricframe.preprocessing.columns.types.unused import Empty, Identifier, Unused
from metricframe.preprocessing.columns.types.vectors import Vector
from metricframe.preprocessing.serialization import State, read_array

TYPES: dict[str, type[ColumnType]] = {
    "number": Number,
    "boolean": Boolean,
    "duration": Duration,
    "date": Date,
    "category": Category,
    "many_categories": ManyCategories,
    "text": Text,
    "vector": Vector,
    "empty": Empty,
    "id": Identifier,
}
"""Each column type, by its name in a model file."""
TYPE_NAMES = {column_type: name for name, column_type in TYPES.items()}


@dataclass(frozen=True)
class Schema:
    """One column type per user column. Each yields one or more adjacent matrix columns."""

    columns: tuple[ColumnType, ...]
    summaries: Matrix | None = field(default=None, compare=False)
    """For each column, the training summary against which new rows are checked for drift."""

    @classmethod
    def infer(
        cls, frame: RawFrame, categorical: Collection[str] = (), names: Sequence[str] | None = None
    ) -> tuple[Self, list[pl.Series]]:
        """Return the unfitted schema of the columns `names` (default: all) and their values."""
        names = frame.data.columns if names is None else names
        columns, series = infer_columns(frame, names, categorical)
        summaries = summarize_columns(columns, _encode_for_drift(columns, series))
        return cls(tuple(columns), summaries), series

    @classmethod
    def from_numeric_names(cls, names: Sequence[str]) -> Self:
        """Return the schema in which each of these columns is a number."""
        return cls(tuple(map(Number, names)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        return tuple(column.kind for column in self.columns)

    @property
    def categories(self) -> tuple[tuple[str, ...], ...]:
        """Each user column's categories, indexed by code; empty if it is not categorical."""
        return tuple(getattr(column, "categories", ()) for column in self.columns)

    @cached_property
    def sources(self) -> Indices:
        """For each matrix column, the index of the user's column that it encodes."""
        widths = [len(column.outputs) for column in self.columns]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def matrix_names(self) -> list[str]:
        """A name for each matrix column."""
        return [column.name + output.suffix for column in self.columns for output in column.outputs]

    @cached_property
    def roles(self) -> np.ndarray:
        """The `Output.role` of each matrix column."""
        return np.array([output.role for column in self.columns for output in column.outputs], str)

    @property
    def categorical(self) -> Mask:
        """The matrix columns that hold category codes."""
        return np.equal(self.roles, "category")

    @property
    def is_date(self) -> Mask:
        """The matrix columns that hold days since 1970."""
        return np.equal(self.roles, "date")

    @property
    def is_embedding(self) -> Mask:
        """The matrix columns that are axes of an encoded text or vector."""
        return np.equal(self.roles, "embedding")

    @property
    def is_fitted_output(self) -> Mask:
        """The matrix columns whose meaning depends on the training rows."""
        return np.isin(self.roles, ("score", "embedding"))

    @property
    def has_fitted_encoders(self) -> bool:
        """Whether the matrix depends on statistics of the training rows."""
        return any(column.needs_fit for column in self.columns)

    @property
    def needs_frame(self) -> bool:
        """Whether new rows must be a frame, since an array of numbers cannot stand for one."""
        has_cycles = any(isinstance(column, Date) and column.cycles for column in self.columns)
        return self.has_fitted_encoders or has_cycles or "category" in self.kinds

    @property
    def notes(self) -> list[str]:
        """A sentence for each column that is left out."""
        reasons = {"empty": "is empty", "id": "is an identifier"}
        return [
            f"Left out column {column.name!r}, which {reasons[column.kind]}."
            for column in self.columns
            if isinstance(column, Unused)
        ]

    def sum_by_column(self, values: Matrix) -> Matrix:
        """Sum the last axis, which indexes matrix columns, within each of the user's columns."""
        starts = np.searchsorted(self.sources, np.arange(len(self.columns)))
        return np.add.reduceat(values, starts, axis=-1)

    def replace_columns(self, columns: Sequence[ColumnType]) -> Self:
        """Return a copy in which these columns replace those of the same names."""
        changed = {column.name: column for column in columns}
        return replace(self, columns=tuple(changed.get(each.name, each) for each in self.columns))

    def replace_categories(self, name: str, categories: Sequence[str]) -> Self:
        """Return a copy with other categories for one column. "" reserves an erased code."""
        column: Any = self.columns[self.names.index(name)]
        return self.replace_columns([replace(column, categories=tuple(categories))])

    def parse(self, frame: RawFrame, names: Sequence[str | None] | None = None) -> list[pl.Series]:
        """Parse new rows. `names` gives each column's name in the frame, or `None` if absent."""
        if names is None:
            present = set(frame.data.columns)
            names = [name if name in present else None for name in self.names]
        pairs = list(zip(self.columns, names, strict=True))
        if absent := [repr(c.name) for c, name in pairs if not (name or isinstance(c, Unused))]:
            count = counted(len(absent), "column")
            raise DataError(
                f"{frame.source} lacks {count} that the model needs: {listed(absent, 20)}."
            )
        series, problems = [], []
        for column, name in pairs:
            try:
                series.append(column.parse(frame, name or ""))
            except DataError as error:
                problems.append(str(error))
        if problems:
            raise DataError("\n".join(problems))
        return series

    def to_frame(self, series: Sequence[pl.Series]) -> pl.DataFrame:
        """Return parsed columns as a typed frame, in which no value is ambiguous."""
        return pl.DataFrame(list(map(pl.Series.alias, series, self.names, strict=True)))

    def to_matrix(self, data: Any) -> Matrix:
        """Encode a frame as float64, with NaN for missing values. Columns are found by name."""
        matrix = values = self.get_view(data)
        if matrix is None or values is None or np.isinf(matrix).any():
            series = self.parse(RawFrame.from_frame(data))
            matrix = values = self.encode(self.prepare(series))
            if len(self.sources) > len(self.columns) or self.has_fitted_encoders:
                values = _encode_for_drift(self.columns, series)
        if self.summaries is not None:
            warn_of_drift(self.columns, self.summaries, values)
        return matrix

    def get_view(self, data: Any) -> Matrix | None:
        """Return the frame's own memory, if that already is the matrix."""
        if set(self.kinds) != {"number"} or (view := get_float_view(data)) is None:
            return None
        return view if tuple(map(str, collect_frame(data).columns)) == self.names else None

    def prepare(self, series: Sequence[pl.Series]) -> list[Any]:
        """Apply each column's `prepare`."""
        return [column.prepare(values) for column, values in zip(self.columns, series, strict=True)]

    def hash_rows(self, prepared: Sequence[Any]) -> Hashes:
        """Hash each row, independently of the column order."""
        hashes = [
            mix_bits(column.hash_values(values) + np.uint64(crc32(column.name.encode())))
            for column, values in zip(self.columns, prepared, strict=True)
            if not isinstance(column, Unused)
        ]
        return np.sum(hashes, axis=0, dtype=np.uint64)

    def encode(self, prepared: Sequence[Any]) -> Matrix:
        """Return the matrix of prepared columns."""
        row_hashes = self.hash_rows(prepared) if self.has_fitted_encoders else None
        shape = len(prepared[0] if row_hashes is None else row_hashes), len(self.sources)
        check_memory(8 * shape[0] * shape[1], "The encoded table", "Pass fewer rows.")
        matrix, start = np.empty(shape, order="F"), 0
        for column, values in zip(self.columns, prepared, strict=True):
            block = column.encode(values, row_hashes)
            matrix[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return matrix

    def to_dict(self) -> dict[str, Any]:
        columns = [{"type": TYPE_NAMES[type(each)]} | each.to_dict() for each in self.columns]
        return {"columns": columns, "summaries": self.summaries}

    @classmethod
    def from_dict(cls, state: State) -> Self:
        """Invert `to_dict`, or read the names, kinds and categories of a format 2 file."""
        if "columns" not in state:
            entries = zip(state["names"], state["kinds"], state["categories"], strict=True)
            upgraded = [
                {"name": name, "type": "category", "categories": categories}
                if kind == "text"
                else {"name": name, "type": kind}
                for name, kind, categories in entries
            ]
            state = {"columns": upgraded, "summaries": None}
        columns = []
        for entry in map(dict, state["columns"]):
            if (type_name := entry.pop("type")) not in TYPES:
                raise ValueError(f"column {entry['name']!r} has the unknown type {type_name!r}")
            columns.append(TYPES[type_name].from_dict(entry))
        names = {column.name for column in columns if isinstance(column.name, str)}
        if len(names) != len(columns):
            raise ValueError("its column names are not distinct strings")
        if state["summaries"] is None:
            return cls(tuple(columns))
        return cls(tuple(columns), read_array(state, "summaries", float, len(columns), 4))


def _encode_for_drift(columns: Sequence[ColumnType], series: Sequence[pl.Series]) -> Matrix:
    """Return the matrix that `drift` takes, with one column per user column."""
    matrix = np.empty((len(series[0]) if series else 1, len(series)), order="F")
    for index, (column, values) in enumerate(zip(columns, series, strict=True)):
        if isinstance(column, Category):
            matrix[:, index] = Category.prepare(column, values)[:, 0]
        elif isinstance(column, Text | Vector):
            matrix[:, index] = np.where(values.is_null().to_numpy(), np.nan, 0)
        else:
            matrix[:, index] = column.prepare(values)[:, 0]
    return matrix
