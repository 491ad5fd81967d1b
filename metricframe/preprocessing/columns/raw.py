"""A frame before parsing, with what the parsers need to resolve and report ambiguous values."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from metricframe.kernel import DataError, Indices
from metricframe.preprocessing.columns.frames import convert_to_polars

MIN_SAMPLE_SIZE = 20
"""With fewer rows, a pattern such as all values being distinct is no evidence."""


@dataclass(frozen=True, kw_only=True)
class ParseOptions:
    """The user's settings for what the values leave ambiguous. `None` infers a setting."""

    decimal: str | None = None
    separator: str | None = ","
    """The field delimiter of the file, if any. Beside commas, the decimal mark is a point."""
    day_first: bool | None = None
    spellings: str | None = None
    """Whether to "merge" or "keep" frequent categories that differ only in case."""


@dataclass(frozen=True, eq=False)
class RawFrame:
    """Columns as they were given: typed, or still strings."""

    REMEDIES: ClassVar[dict[str, str]] = {
        "decimal": "Convert the column to a numeric dtype.",
        "dates": "Convert the column to a datetime dtype.",
        "categorical": "pass categorical=[{name!r}]",
        "drop": "Drop the column.",
    }
    """How the user resolves each kind of error. The command line overrides these."""

    source: str
    data: pl.DataFrame
    rows: Indices
    """Each row's number in messages."""
    numbers: pl.DataFrame | None = field(default=None, kw_only=True)
    """For a workbook, whose cells are typed individually: the values that are stored as numbers."""
    reading: ParseOptions = field(default=ParseOptions(), kw_only=True)
    notices: list[str] = field(default_factory=list, kw_only=True)
    cache: dict[str, Any] = field(default_factory=dict, init=False)
    """Evidence that the parsers gather once from all columns."""

    @classmethod
    def from_frame(cls, data: Any) -> Self:
        """Wrap a frame of any supported library."""
        if isinstance(data, cls):
            return data
        data = convert_to_polars(data)
        return cls("X", data, np.arange(data.height))

    def get_column(self, name: str) -> pl.Series:
        """Return a column under a neutral name, since polars reads some names as patterns."""
        return self.data.get_column(name).alias("value")

    def get_strings(self, name: str) -> pl.Series:
        """Return a column's values as a CSV file would have them."""
        column = self.get_column(name)
        if column.dtype == pl.Boolean:
            return column.cast(pl.String).str.to_titlecase()
        if column.dtype == pl.Duration:
            return column.dt.to_string("polars")
        if column.dtype.is_float():
            column = column.fill_nan(None)
        if not column.dtype.is_nested():
            with suppress(pl.exceptions.PolarsError):  # Binary data that is not UTF-8.
                return column.cast(pl.String)
        problem = f"has the unsupported type {column.dtype}. {self.get_remedy('drop', name)}"
        raise self.make_column_error(name, problem)

    def get_remedy(self, kind: str, name: str) -> str:
        """Return the entry of `REMEDIES` for this column."""
        return self.REMEDIES[kind].format(name=name)

    def make_column_error(self, name: str, problem: str) -> DataError:
        """Create the error about a whole column."""
        return DataError(f"{self.source}: column {name!r} {problem}")

    def make_value_error(self, name: str, index: int, problem: str) -> DataError:
        """Create the error about the value at this row index."""
        value = str(self.data.get_column(name).slice(int(index), 1).to_list()[0])[:60]
        location = f"{self.source}, row {self.rows[index]}, column {name!r}"
        return DataError(f"{location}: {value!r} {problem}")
