"""Parquet, with the index and the categorical columns that pandas records in its metadata."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metricframe.files.inputs import check_fits, check_input
from metricframe.files.tables import INDEX, Reading, Table, normalize_column_names
from metricframe.kernel import DataError

BYTES_PER_VALUE = 24
"""Peak memory per value: 8 bytes each as it is read, in the matrix and in its frame."""
COMPRESSION_RATIO = 5
"""A typical ratio for string columns."""
SAMPLE_ROWS = 100
"""The rows from which vector lengths are taken, before the file is read."""
MAX_DECIMAL_PRECISION = 38
"""polars has no 256-bit decimal type."""


def read_parquet(path: Path, reading: Reading) -> Table:
    """Read the typed columns of a file."""
    file_size = check_input(path)
    try:
        scan = _scan_file(path)
        row_count = scan.select(pl.len()).collect().item()
        sample = scan.head(SAMPLE_ROWS).collect()
        column_count = sum(max(_get_list_lengths(column), default=1) for column in sample)
        dense_size = BYTES_PER_VALUE * row_count * column_count
        check_fits(path, max(dense_size, COMPRESSION_RATIO * file_size))
        frame = scan.collect()
        with path.open("rb") as file:
            metadata = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    except (pl.exceptions.PolarsError, json.JSONDecodeError) as error:
        raise DataError(f"{path} is damaged or not a Parquet file ({error}).") from error

    frame, levels = _restore_index(frame, metadata.get("index_columns", []))
    categorical_names = {
        column.get("field_name")
        for column in metadata.get("columns", [])
        if column.get("pandas_type") == "categorical"
    }
    columns: list[pl.Series] = []
    for column in frame:
        if isinstance(column.dtype, pl.BaseExtension):  # Such as pandas' periods, which are counts.
            column = column.ext.storage()
        elif column.name in categorical_names and column.dtype.is_numeric():
            column = column.cast(pl.String).cast(pl.Categorical)
        elif column.dtype == pl.Datetime:
            column = column.dt.convert_time_zone("UTC")
        columns.append(column)
    # pandas calls an unnamed level of its index "__index_level_0__", and so on.
    stored = [INDEX if column.name == "__index_level_0__" else column.name for column in columns]
    names = normalize_column_names(str(path), stored)
    index = (INDEX, *normalize_column_names(str(path), levels))
    data = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    rows = np.arange(row_count)
    return Table(str(path), data, rows, index=index, reading=reading)


def _scan_file(path: Path) -> pl.LazyFrame:
    """Scan with timestamps in microseconds: in nanoseconds, INT96 dates past 2262 are clamped."""
    # Otherwise polars panics on a UTC offset that is not a whole hour.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    schema = dict(pl.scan_parquet(path, glob=False).collect_schema())
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns":
            schema[name] = pl.Datetime("us", dtype.time_zone)
        elif isinstance(dtype, pl.Decimal) and dtype.precision > MAX_DECIMAL_PRECISION:
            raise DataError(
                f"{path}: column {name!r} is a decimal of {dtype.precision} digits, and the limit "
                f"is {MAX_DECIMAL_PRECISION}. Save it as a float."
            )
    options = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    return pl.scan_parquet(path, glob=False, schema=schema, cast_options=options)


def _restore_index(frame: pl.DataFrame, levels: list[Any]) -> tuple[pl.DataFrame, list[str]]:
    """Return the frame and its index names. pandas stores a range index only in the metadata."""
    names = [level for level in levels if isinstance(level, str)]
    for level in (level for level in levels if isinstance(level, dict) and level["name"]):
        name, values = str(level["name"]), range(level["start"], level["stop"], level["step"])
        if name not in frame and len(values) == frame.height:
            frame = frame.with_columns(pl.Series(name, values))
            names.append(name)
    return frame, names


def _get_list_lengths(column: pl.Series) -> pl.Series:
    """Return the distinct lengths of a column's lists, which is empty for a scalar column."""
    if not isinstance(column.dtype, pl.List | pl.Array):
        return pl.Series(dtype=pl.UInt32)
    return column.cast(pl.List(column.dtype.inner)).list.len().drop_nulls().unique()
