"""Every format is read from a real file, and one table gives one frame in all of them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.sparse import issparse
from sklearn.datasets import dump_svmlight_file

from metricframe import _memory
from metricframe.files.dataset import read_dataset, read_for
from metricframe.files.formats import LIBSVM, READERS
from metricframe.kernel import DataError
from support.commands import WINE, wine_arrays
from support.formats import fitted, write

X, Y = wine_arrays()
WORKBOOKS = [".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"]
TABLES = [".csv", ".tsv", ".tab", ".txt", *WORKBOOKS, ".parquet", ".pq", ".arff"]
MIXED = pd.DataFrame(
    {
        "mass": [1.234, None, 101.001, 4],
        "count": [1, 2, 3, 5],
        "flag": [True, False, None, True],
        "colour": ["red", None, "pale rosé", "red"],
        "day": pd.to_datetime(["2026-01-02", "2026-03-01", None, "1999-12-31"]),
        "moment": pd.to_datetime(["2026-01-02 10:30:00", None, "2026-01-03 00:00:00", None]),
        "y": [True, False, True, False],
    }
)


def test_the_docs_list_the_formats_that_are_tested():
    page = (Path(__file__).parents[2] / "docs/reference/tables.md").read_text("utf-8")
    cells = re.findall(r"(?m)^\| (`\..*?) \|", page.partition("## The header")[0])
    documented = set(re.findall(r"\.\w+", " ".join(cells)))
    assert set(READERS) <= documented <= {*TABLES, *LIBSVM, ".npy", ".npz"}


@pytest.mark.parametrize("suffix", TABLES)
def test_a_real_file_of_each_format(tmp_path, suffix):
    data = read_dataset(write(pd.read_csv(WINE), tmp_path / f"wine{suffix}"), "cultivar")
    np.testing.assert_allclose(data.X, X, rtol=1e-15)
    np.testing.assert_array_equal(data.y, Y)


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".xlsx", ".ods", ".parquet"])
def test_one_table_gives_one_frame(tmp_path, suffix):
    expected = pl.from_pandas(MIXED.drop(columns="y"))
    expected = expected.cast(
        {"count": pl.Float64, "colour": pl.Categorical, "day": pl.Datetime, "moment": pl.Datetime}
    )
    expected = expected.cast({pl.Datetime: pl.Datetime("us")})
    data = read_dataset(path := write(MIXED, tmp_path / f"t{suffix}"), "y")
    assert_frame_equal(data.features, expected)
    assert data.y.tolist() == ["True", "False"] * 2
    trained = read_dataset(write(MIXED, tmp_path / "training.parquet"), "y")
    np.testing.assert_array_equal(read_for(fitted(trained), path).X, trained.X)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_zones_and_durations(tmp_path, suffix):
    moments = pd.to_datetime(["2026-01-01 01:00", "2026-07-01 14:00"]).tz_localize("CET")
    waits = pd.to_timedelta([-90, 86_400.5], "s")
    frame = pd.DataFrame({"at": moments, "wait": waits, "y": ["a", "b"]})
    data = read_dataset(write(frame, tmp_path / f"t{suffix}"), "y")
    assert data.X.tolist() == [[20_454, -90], [20_635.5, 86_400.5]]


@pytest.mark.parametrize("names", [[None], ["sample"], ["site", None]])
def test_the_index_of_pandas_is_no_feature(tmp_path, names):
    index = pd.MultiIndex.from_arrays([[7, 3, 5]] * len(names), names=names)
    index = index if len(names) > 1 else index.get_level_values(0)
    path = write(pd.DataFrame({"x": [1, 2, 4], "y": list("aab")}, index), tmp_path / "t.parquet")
    assert read_dataset(path, "y").names == ["x"]
    if names[0]:
        assert read_dataset(path, "y", id=names[0]).ids.tolist() == ["7", "3", "5"]


def test_an_index_that_is_a_range_names_the_rows(tmp_path):
    frame = pd.DataFrame({"x": [1, 2], "y": ["a", "b"]}, pd.RangeIndex(10, 12, name="sample"))
    data = read_dataset(write(frame, tmp_path / "t.parquet"), "y", id="sample")
    assert (data.names, data.ids.tolist()) == (["x"], ["10", "11"])


def test_parquet_columns_that_are_not_single_values(tmp_path):
    columns = {"tags": [["x"], ["x", "z"]], "v": [[1, 2], [3, 4]], "y": ["a", "b"]}
    months = pd.period_range("1970-02", periods=2, freq="M")
    path = write(pd.DataFrame(columns | {"month": months}), tmp_path / "t.parquet")
    assert read_dataset(path, "y").schema.kinds == ("text", "vector", "number")
    ragged = write(pd.DataFrame(columns | {"v": [[1], [2, 3]]}), tmp_path / "ragged.parquet")
    with pytest.raises(DataError, match=r"row 0, column 'v'.* has 1 entries.*--drop v"):
        read_dataset(ragged, "y")
    assert read_dataset(path, "y", drop=["tags,v"]).X.tolist() == [[1], [2]]


def test_every_entry_of_a_vector_counts_against_memory(tmp_path, monkeypatch):
    pl.DataFrame({"v": np.zeros((100, 1000))}).write_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(_memory, "MIN_CHECKED_BYTES", 0)
    monkeypatch.setattr(_memory, "get_available_memory", lambda: 1e6)
    with pytest.raises(DataError, match=r"of memory.*\.npy"):
        read_dataset(tmp_path / "t.parquet", "y")


def test_arff_keeps_its_declared_types_and_may_be_sparse(tmp_path):
    head = "@relation r\n@attribute 'my x' real\n@attribute code {1,2,3}\n@attribute name string\n"
    rows = "@attribute y {a,é}\n@data\n1.5,3,'p, q',a\n?,3,r,é\n{2 s}\n"
    (tmp_path / "t.arff").write_text(head + rows, "utf-8")
    data = read_dataset(tmp_path / "t.arff", "y", id="name")
    assert data.features.to_dict(as_series=False) == {"my x": [1.5, None, 0], "code": list("331")}
    assert (data.ids.tolist(), data.y.tolist()) == (["p, q", "r", "s"], list("aéa"))


@pytest.mark.parametrize("from_zero", [False, True])
@pytest.mark.parametrize("suffix", LIBSVM)
def test_libsvm_stays_sparse_and_keeps_its_columns_in_place(tmp_path, suffix, from_zero):
    path = tmp_path / f"wine{suffix}"
    dump_svmlight_file(X, np.where(Y == "Barolo", 1, -1), str(path), zero_based=from_zero)
    data = read_dataset(path)
    assert issparse(data.X)
    assert set(data.y) == {-1, 1}
    np.testing.assert_allclose(data.X.toarray(), X)
    for line in "1 2:7\n", "1 2:7 99:1\n":  # With neither the first feature nor the last.
        path.write_text(line)
        assert read_for(fitted(data), path).X.toarray().tolist() == [
            list(7 * np.eye(13)[1 + from_zero])
        ]


def test_a_workbooks_numbers_stay_as_they_are(tmp_path):
    frame = pd.DataFrame({"id": [101.001, 7], "x": [1.234, "2,5"], "y": ["a", "b"]})
    data = read_dataset(write(frame, tmp_path / "t.xlsx"), "y", id="id")
    assert (data.ids.tolist(), data.X.tolist()) == (["101.001", "7"], [[1.234], [2.5]])


def test_formulas_that_were_never_computed(tmp_path):
    frame = pd.DataFrame(
        {"x": np.arange(40) % 7, "rare": np.arange(40) // 39, "y": ["a", "b"] * 20}
    )
    model = fitted(read_dataset(write(frame, tmp_path / "t.csv"), "y"))
    assert not read_for(model, write(frame[:30], tmp_path / "t.xlsx")).X[:, 1].any()
    path = write(frame.assign(x="=1+1"), tmp_path / "t.xlsx")
    with pytest.raises(DataError, match=r"every value is 0 in 'x'.*never computed"):
        read_for(model, path)
    assert "never computed" in read_dataset(path, "y").notices[0]
