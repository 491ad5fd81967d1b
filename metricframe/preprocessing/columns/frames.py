"""Converting any frame that narwhals supports to polars."""

from collections import Counter
from contextlib import suppress
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import get_pyarrow, is_pandas_dataframe, is_pyarrow_table
from numpy.typing import NDArray

from metricframe.kernel import DataError, Matrix


def is_frame(data: Any) -> bool:
    """Whether `data` is an eager or lazy frame of any supported library."""
    if isinstance(data, np.ndarray):
        return False
    if is_pandas_dataframe(data) or is_pyarrow_table(data) or _is_record_batch(data):
        return True  # narwhals would raise on duplicate column names.
    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame)


def collect_frame(data: Any) -> Any:
    """Return an eager frame with unique column names, and without any stored pandas index."""
    if _is_record_batch(data):
        data = get_pyarrow().Table.from_batches([data])
    if is_pyarrow_table(data):
        _check_unique(data.column_names)
        index = (data.schema.pandas_metadata or {}).get("index_columns", [])
        return data.select([name for name in data.column_names if name not in index])
    if is_pandas_dataframe(data):
        _check_unique(list(map(str, data.columns)))
        return data
    frame = nw.from_native(data)
    return (frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_native()


def convert_to_polars(data: Any) -> pl.DataFrame:
    """Convert a frame. Python objects that are not vectors become strings, for the parsers."""
    if isinstance(data := collect_frame(data), pl.DataFrame) and pl.Object not in data.dtypes:
        return data
    columns = nw.from_native(data, eager_only=True).iter_columns()
    return pl.DataFrame([_convert_series(series).alias(str(series.name)) for series in columns])


def get_float_view(data: Any) -> Matrix | None:
    """Return the matrix of an all-float64 pandas frame, which is often a view of its memory."""
    if is_pandas_dataframe(data) and all(dtype == np.float64 for dtype in data.dtypes):
        return data.to_numpy()
    return None


def get_row_names(data: Any) -> NDArray[Any] | None:
    """A pandas frame's index as integers or strings, unless it is the default range."""
    if not is_pandas_dataframe(data):
        return None
    index = data.index
    if index.nlevels > 1:
        return np.array([", ".join(map(str, levels)) for levels in index])
    if index.dtype.kind not in "iu" or index.hasnans:
        return np.array(index.astype(str), dtype=str)
    numbers = np.array(index.tolist())
    return None if np.array_equal(numbers, np.arange(len(index))) else numbers


def _is_record_batch(data: Any) -> bool:
    return isinstance(data, getattr(get_pyarrow(), "RecordBatch", ()))


def _check_unique(names: list[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise DataError(f"{count} columns are named {name!r}. Column names must be unique.")


def _convert_series(series: nw.Series[Any]) -> pl.Series:
    native_dtype = getattr(series.to_native(), "dtype", None)
    if isinstance(native_dtype, np.dtype) and native_dtype.kind in "biuf":
        return pl.Series(series.to_native().to_numpy(), nan_to_null=True)
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return _convert_objects(series).cast(pl.String).cast(pl.Categorical)
    # polars panics on 256-bit decimals, and on time zones that are not whole hours.
    if dtype == nw.Decimal:
        series = series.cast(nw.Float64)
    elif isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC")
    if dtype not in (nw.Object, nw.Unknown):
        # This fails without pyarrow, and on a pandas column of mixed objects.
        with suppress(ImportError, TypeError, ValueError):
            return series.to_polars()
    return _convert_objects(series)


def _convert_objects(series: nw.Series[Any]) -> pl.Series:
    items = zip(series.to_list(), series.is_null().to_list(), strict=True)
    values = [None if is_null else value for value, is_null in items]
    present = [value for value in values if value is not None]
    types = set(map(type, present))
    if types == {str}:
        return pl.Series(values, dtype=pl.String)
    if types and all(issubclass(kind, list | tuple | np.ndarray) for kind in types):
        with suppress(TypeError, ValueError):
            vectors = np.array(present, dtype=float).reshape(len(present), len(present[0]))
            is_present = np.array([value is not None for value in values])
            indices = pl.Series(is_present.cumsum() - 1).set(pl.Series(~is_present), None)
            return pl.Series(vectors).gather(indices)
    if types and all(issubclass(kind, Integral | float) for kind in types) and float in types:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    return pl.Series(list(map(_format_object, values)), dtype=pl.String)


def _format_object(value: Any) -> str | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.ndarray | tuple):
        value = np.array(value, dtype=object).tolist()
    value = getattr(value, "start_time", value)  # A pandas Period.
    return None if value is None else str(value)
