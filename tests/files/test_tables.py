"""However a table was saved, it gives the same numbers or a message that names the cause."""

import csv
import re

import numpy as np
import polars as pl
import psutil
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from metricframe.files.dataset import read_dataset
from metricframe.files.formats import read_table
from metricframe.files.tables import Reading
from metricframe.kernel import MetricFrameError
from support.commands import WINE, wine_arrays, wine_rows, write_rows

TEXT = WINE.read_text()
X, Y = wine_arrays()


def assert_is_wine(path, **options):
    data = read_dataset(path, "cultivar", **options)
    np.testing.assert_array_equal(data.X, X)
    np.testing.assert_array_equal(data.y, Y)
    return data


def german(text):
    return text.replace(",", ";").replace(".", ",")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


SAVED = {
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "tabs": TEXT.replace(",", "\t"),
    "semicolons": TEXT.replace(",", ";"),
    "decimal commas": german(TEXT),
    "thousands points": re.sub(r";1(\d{3});", r";1.\1;", german(TEXT)),
    "thousands spaces": re.sub(r";1(\d{3});", ";1\u202f\\1;", german(TEXT)),
    "thousands commas": re.sub(r",1(\d{3}),", r',"1,\1",', TEXT),
    "spaces": TEXT.replace(",", " , "),
    "spaces before quotes": re.sub(r",(\w+)\n", r', "\1"\n', TEXT),
    "spaces alone": TEXT.replace(",", " "),
    "aligned columns": re.sub(r"([^,\n]+),?", lambda cell: cell[1].rjust(32), TEXT),
    "a title": "Wines, 1986; Piedmont\n\n" + TEXT,
    "a padded title": "Wines" + "," * 13 + "\n" + "," * 13 + "\n" + TEXT,
    "Excel's hint": "sep=;\n" + german(TEXT),
    "empty rows": TEXT.replace("Barolo\n", "Barolo\n\n  \n,,,\n", 2) + "," * 13,
    "an empty column each side": re.sub(r"(?m)^(.+)$", r",\1,", TEXT),
    "a footnote": TEXT + "\nSource: Forina and others\n",
    "a row of units": TEXT.replace("\n", "\n" + "mg/l," * 13 + "\n", 1),
    "row labels": "".join(f"{n or ''},{line}\n" for n, line in enumerate(TEXT.splitlines())),
}


@pytest.mark.parametrize("way", SAVED)
def test_delimited_text(tmp_path, way):
    (tmp_path / "wine.csv").write_text(SAVED[way], "utf-8", newline="")
    assert_is_wine(tmp_path / "wine.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "wine.csv").write_text(TEXT.replace("Barbera", "Rosé"), encoding)
    data = read_dataset(tmp_path / "wine.csv", "cultivar")
    assert (data.names[0], data.y[-1]) == ("alcohol", "Rosé")
    assert any("--encoding" in notice for notice in data.notices) == (encoding == "cp1252")


def test_a_named_encoding(tmp_path):
    (tmp_path / "wine.csv").write_text(TEXT.replace("Barbera", "Вино"), "cp1251")
    data = read_dataset(tmp_path / "wine.csv", "cultivar", reading=Reading(encoding="cp1251"))
    assert data.y[-1] == "Вино"


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(4, 30), st.integers(1, 6)),
    separator=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    name=st.sampled_from(["x", "mass, kg", "a;b", 'the "x"', "l'eau"]),
    label=st.sampled_from(["a", "red, dry", "a|b", '5" disk', "'t Hoff", "#1"]),
)
def test_any_dialect(tmp_path_factory, seed, shape, separator, mark, quoting, name, label):
    values = np.random.default_rng(seed).normal(0, 100, shape).round(2)
    names, labels = [name, *(f"x{n}" for n in range(1, shape[1]))], [label, "b"] * shape[0]
    rows = [[*(str(v).replace(".", mark) for v in row), labels[n]] for n, row in enumerate(values)]
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    write_rows(path, [[*names, "y"], *rows], delimiter=separator, quoting=quoting)
    data = read_dataset(path, "y")
    np.testing.assert_array_equal(data.X, values)
    assert (data.names, data.y.tolist()) == (names, labels[: shape[0]])


@pytest.mark.parametrize(
    ("name", "separator", "ids"),
    [
        ("t.tsv", "\t", ['"Heroes', "b", 'Mix 12"']),
        ("t.tsv", "\t", ["1,2,3,4", "5,6,7,8", "9,0,1,2"]),
        ("t.csv", ",", ['5" disk', "b", '3" disk']),
    ],
)
def test_unquoted_values_may_contain_quotes(tmp_path, name, separator, ids):
    lines = [["id", "x", "y"], *([id, "1", "a"] for id in ids)]
    (tmp_path / name).write_text("\n".join(map(separator.join, lines)))
    assert read_dataset(tmp_path / name, "y", id="id").ids.tolist() == ids


@pytest.mark.parametrize("separator", ",;\t ")
def test_quoted_values_round_trip(tmp_path, separator):
    ids = ['Lot, "B0"', 'a; "b"', "two\nlines", "x" * 200_000]
    path = write_rows(
        tmp_path / "t.txt", [["id", "x", "y"], *([i, 1, "a"] for i in ids)], delimiter=separator
    )
    assert read_dataset(path, "y", id="id").ids.tolist() == ids


def test_one_column_is_not_cut_at_the_space_in_its_name(tmp_path):
    (tmp_path / "t.csv").write_text("body mass\n1\n2\n3\n")
    assert read_dataset(tmp_path / "t.csv", supervision="pairs").names == ["body mass"]


def test_recurring_strings_above_numbers_are_not_a_second_header(tmp_path):
    (tmp_path / "t.csv").write_text("doors,seats,y\n" + ("many,many,a\n" + "2,4,b\n" * 20) * 2)
    assert len(read_table(tmp_path / "t.csv").rows) == 42


def test_a_header_of_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("400.5,401,y\n1,2,a\n3,4,a\n")
    assert read_dataset(tmp_path / "t.csv", "y").names == ["400.5", "401"]
    (tmp_path / "t.csv").write_text("2019,2020\n1,2\n3,4\n")
    assert read_dataset(tmp_path / "t.csv", "2020", reading=Reading(header=True)).names == ["2019"]
    assert len(read_dataset(tmp_path / "t.csv", "2", reading=Reading(header=False)).X) == 3


def test_a_header_that_starts_like_a_bitmap(tmp_path):
    (tmp_path / "t.csv").write_text("BMI,y\n" + "21.5,a\n30,b\n" * 20)
    assert read_dataset(tmp_path / "t.csv", "y").names == ["BMI"]


def test_a_name_is_never_taken_for_a_pattern(tmp_path):
    (tmp_path / "t.csv").write_text("*,^x$,y\n1,2,a\n3,4,b\n")
    assert read_dataset(tmp_path / "t.csv", "y").X.tolist() == [[1, 2], [3, 4]]


def test_an_inch_mark_is_no_quote(tmp_path):
    (tmp_path / "t.csv").write_text('x,y\n1,5" disk\n2,tape\n3,5" disk\n')
    assert read_dataset(tmp_path / "t.csv", "y").y.tolist() == ['5" disk', "tape", '5" disk']


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,234.50", 1234.5),
        ("12 €", 12),
        ("12.5%", 0.125),
        ("−3", -3),
        ("($1,200.50)", -1200.5),
        ("3.5-", -3.5),
        ("１２", 12),
        ("1'000", 1e3),
    ],
)
def test_formatted_numbers(tmp_path, cell, value):
    path = write_rows(tmp_path / "t.csv", [["x", "y"], [cell, "a"], [0.5, "b"], [1.5, "b"]])
    assert read_dataset(path, "y").X[0, 0] == value


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_an_ambiguous_number_is_never_guessed(tmp_path, cell):
    path = write_rows(tmp_path / "t.csv", [["x", "y"], [7, "a"], [cell, "b"]], delimiter=";")
    with pytest.raises(MetricFrameError, match=rf"row 3, column 'x': '{cell}' could be.*--decimal"):
        read_dataset(path, "y")
    for mark in ".,":
        found = read_dataset(path, "y", reading=Reading(decimal=mark)).X[1, 0]
        assert found == (1.234 if mark in cell else 1234)


def test_a_workbook_gives_its_largest_sheet(tmp_path):
    rows = [["Wines"], [], *([None, *row] for row in wine_rows())]
    path = workbook(tmp_path / "w.XLSX", notes=[["x", "y"], ["1.234", "a"]], data=rows)
    data = assert_is_wine(path)
    assert data.rows[0] == 4
    assert "'data'" in data.notices[0]
    # A cell that holds a number is that number, whatever the decimal mark of cells of text.
    assert read_dataset(path, "y", reading=Reading(sheet="notes", decimal=",")).X[0, 0] == 1.234


def test_a_cell_merged_down_a_column_counts_for_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:C1", "A title")
        sheet.write_column("B2", ["x", 1, 2, 3])
        sheet.write_column("C2", ["y", "a"])
        sheet.merge_range("C4:C5", "b")
    assert read_dataset(tmp_path / "t.xlsx", "y").y.tolist() == ["a", "b", "b"]


def test_parquet_with_a_column_of_vectors(tmp_path):
    frame = pl.DataFrame({"first": X[:, 0], "vector": X[:, 1:].tolist(), "cultivar": Y})
    frame.cast({"cultivar": pl.Categorical}).write_parquet(tmp_path / "w[1].parquet")
    assert assert_is_wine(tmp_path / "w[1].parquet").names[:2] == ["first", "vector"]


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "w.npz", embeddings=X, cultivar=Y)
    assert_is_wine(tmp_path / "w.npz")
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    np.save(tmp_path / "y.npy", np.arange(len(X)) % 3 - 1)
    data = read_dataset(tmp_path / "X.npy", str(tmp_path / "y.npy"))
    assert isinstance(data.X, np.memmap)
    assert data.X.dtype == np.float32
    assert data.y[:3].tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "x,y\n", "no rows"),
        ("t.csv", "1.5,2\n2.5,3\n", "no header"),
        ("t.csv", "1.5,2,a\n2.5,3,b\n", "--no-header"),
        ("t.data", "5.1,3.5,a\n4.9,3,a\n", "no header.*--no-header"),
        ("t.data", "p,x,s\ne,x,s\np,b,y\n", "no header.*--no-header"),
        ("t.tsv", "x,y\n1,a\n", "--separator"),
        ("t.txt", "# x y\n1 a\n2 b\n", "row 2: 2 space-separated fields"),
        ("t.arff", "x,y\n1,a\n", "ARFF"),
        ("t.arff", "@relation r\n@attribute y {a}\n@data\n5%\n", "5% not found .* line 4"),
        ("t.libsvm", "x,y\n1,a\n", "libsvm"),
        ("t.csv", "x,x,y\n1,2,a\n", "2 columns are named 'x'"),
        ("t.csv", "x,y\n" + "1,a\n" * 200 + "1,5,b\n", "row 202: 'b' is in column 3"),
        ("t.csv", "x,z,y\n1,2,a\n3,b\n\n4\n5,6,a\n", "line 3 has 2, line 5 has 1"),
        ("t.csv", 'x,z,y\n1,"p,\nq",a\n"3,4",b\n', "3 columns.*line 4 has 2"),
        ("t.csv", 'x,z,y\n1,5" disk,a\n3,b\n', "line 3 has 2"),
        ("t.csv", "size,size,y\nw,h,kind\n1,2,a\n3,4,b\n", "two header rows, 1 and 2"),
        ("t.csv", "size,size,y\nw,h,\n1,2,a\n3,4,b\n", "two header rows"),
        ("t.csv", "w,h,y\ncm,m2,kg\n1,2,3\n4,5,6\n", "two header rows"),
        ("t.csv", 'x,y\n1,"a\n2,b\n', "quotation mark"),
        ("t.csv", "x,y\n1,a\n2,a\nc. 3,b\n", r"row 4, column 'x': 'c. 3' is not a number"),
        ("t.csv", "x,y\n1,a\ninf,b\n", "row 3, column 'x': 'inf' is infinite"),
        ("t.csv", "x,yy\n1,a\n", "Did you mean 'yy'"),
        ("t.xlsx", "x,y\n1,a\n", "not a workbook"),
        ("t.parquet", "x,y\n1,a\n", "not a Parquet"),
        ("t.npy", "x,y\n1,a\n2,b\n", r"not a \.npy"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(MetricFrameError, match=f"{name}.*{message}"):
        read_dataset(tmp_path / name, "y")


def test_a_file_too_large_for_memory_is_rejected_unread(tmp_path):
    with open(tmp_path / "vast.csv", "wb") as file:
        file.truncate(psutil.virtual_memory().total)  # Sparse: it takes no room.
    with pytest.raises(MetricFrameError, match=r"vast\.csv needs about .* GB.*\.npy"):
        read_dataset(tmp_path / "vast.csv", "y")
