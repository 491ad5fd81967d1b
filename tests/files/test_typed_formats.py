"""Parquet and ARFF types that their libraries would misread."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from metricframe import _memory
from metricframe.files.formats import arff, read_table
from metricframe.kernel import DataError


def round_trip(directory, column, **options):
    pq.write_table(pa.table({"x": column}), directory / "t.parquet", **options)
    return read_table(directory / "t.parquet").data["x"].to_list()


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_half_hour_offset_keeps_the_instant(tmp_path, unit):
    time = datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    assert round_trip(tmp_path, pa.array([time], pa.timestamp(unit, "+05:30"))) == [time]


def test_int96_dates_outside_the_nanosecond_range(tmp_path):
    times = [datetime(year, 1, 1, tzinfo=UTC) for year in (1500, 2026, 9999)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert round_trip(tmp_path, times, **options) == times


def test_decimal256_is_named_in_the_error(tmp_path):
    with pytest.raises(DataError, match="'x' is a decimal of 50 digits"):
        round_trip(tmp_path, pa.array([Decimal(1)], pa.decimal256(50, 2)))


def test_integer_categories_remain_categorical(tmp_path):
    pd.DataFrame({"postcode": pd.Categorical([10115, 80331, None])}).to_parquet(tmp_path / "t.pq")
    column = read_table(tmp_path / "t.pq").data["postcode"]
    assert (column.dtype, column.to_list()) == (pl.Categorical, ["10115", "80331", None])


def test_arff_integer_attribute_is_not_truncated(tmp_path, monkeypatch):
    monkeypatch.setattr(arff, "VALUES_PER_BATCH", 1)
    header = "@relation r\n@ATTRIBUTE x INTEGER\n@attribute y {a,b}\n@data\n"
    (tmp_path / "t.arff").write_text(header + "0.7,b\n2,a\n")
    assert read_table(tmp_path / "t.arff").data.rows() == [(0.7, "b"), (2, "a")]


def test_sparse_arff_is_checked_at_its_dense_size(tmp_path, monkeypatch):
    header = "".join(f"@attribute x{index} real\n" for index in range(500))
    (tmp_path / "t.arff").write_text(f"@relation r\n{header}@data\n" + "{1 1}\n" * 500)
    monkeypatch.setattr(_memory, "MIN_CHECKED_BYTES", 0)
    monkeypatch.setattr(_memory, "get_available_memory", lambda: 1e6)
    with pytest.raises(DataError, match=r"of memory.*\.libsvm"):
        read_table(tmp_path / "t.arff")
