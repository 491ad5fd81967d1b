"""Ids, categories, missing values and labels, in training and again in new files."""

import numpy as np
import pytest

from metricframe.files.dataset import read_dataset, read_for
from metricframe.files.tables import Reading
from metricframe.kernel import DataError
from support.commands import write_rows
from support.formats import fitted


@pytest.fixture
def write_table(tmp_path):
    def write(**columns):
        return write_rows(tmp_path / "t.csv", [columns, *zip(*columns.values(), strict=True)])

    return write


def test_roles_are_never_features(write_table):
    path = write_table(code=["007", "x"], a=[1, 2], b=[3, 4], c=[5, 6], site="nn", y="pq")
    data = read_dataset(path, "Y", id="code", drop=["a,b"], groups="site")
    assert (data.names, data.ids.tolist()) == (["c"], ["007", "x"])
    assert data.groups[0] == data.groups[1]


def test_categories_and_missing_values_reach_the_frame(write_table):
    colour = ["red", "red", "Red ", "white", "", "pink"]
    data = read_dataset(
        write_table(x=[1, "n/a", 2, 9, "#DIV/0!", 3], colour=colour, y="aaabbb"), "y"
    )
    assert data.features.to_dict(as_series=False) == {
        "x": [1, None, 2, 9, None, 3],
        "colour": ["red", "red", "red", "white", None, "pink"],
    }


def test_new_files_are_matched_by_name_and_spelling(write_table):
    training = write_table(name="pqrs", pH_value=[1, 2, 4, 8], c=["a", "a", "007", "b"], y="mmnn")
    model = fitted(read_dataset(training, "y", id="name"))
    path = write_table(extra="uvw", c=["B", "new", "7"], name="xyz", **{"PH value": [100, "", 300]})
    data = read_for(model, path)
    assert data.features.rows() == [(100, "b"), (None, "new"), (300, "007")]
    assert data.ids.tolist() == list("xyz")
    assert "'new'" in data.notices[0]
    with pytest.raises(DataError, match="lacks 2 columns that the model needs: 'pH_value', 'c'"):
        read_for(model, write_table(other=[1]))


def test_an_identifier_is_left_out_with_a_note(write_table):
    path = write_table(x=np.arange(30) % 7, name=[f"wine {n}" for n in range(30)], y="ab" * 15)
    data = read_dataset(path, "y")
    assert data.names == ["x"]
    assert data.notices == ["Left out column 'name', which is an identifier."]
    assert read_dataset(path, "y", categorical=["name", "x"]).X.shape == (30, 2)


def test_a_row_counter_is_excluded(write_table):
    count = np.arange(30)
    data = read_dataset(
        write_table(no=count + 1, lab_id=count * 7 + 90, x=count**2, y="ab" * 15), "y"
    )
    assert data.names == ["x"]
    assert len(data.notices) == 2


def test_an_id_is_detected_from_its_values(write_table):
    count = np.arange(30)
    path = write_table(
        mass_index=[1, *(count[1:] + 0.5)],
        userId=10**18 + count % 2 + count // 2 * 10**6,
        y="ab" * 15,
    )
    assert read_dataset(path, "y").names == ["mass_index"]


def test_a_row_counter_is_detected_despite_unlabeled_rows(write_table):
    path = write_table(no=np.arange(30) + 1, x=np.arange(30) % 7, y=["", "a", "b"] * 10)
    assert read_dataset(path, "y").names == ["x"]


def test_one_error_names_every_invalid_column(write_table):
    model = fitted(read_dataset(write_table(a=[1, 2], b=[1, 2], y="ab"), "y"))
    path = write_table(a=[1, "x", 3], b=[1, 2, "inf"], c="pqr", d="stu", y="aab")
    with pytest.raises(DataError, match=r"--categorical a.\n.*'b': 'inf' is inf"):
        read_dataset(path, "y")
    with pytest.raises(DataError, match=r"'a': 'x' is not.*\n.*'b': 'inf' is inf"):
        read_for(model, path)


@pytest.mark.parametrize(
    "days",
    [
        ["1970-01-02", "1970-01-13T00:00:00Z"],
        ["1970/1/2", "1970/1/13"],
        ["02/01/1970", "13/01/1970"],
        ["1/2/1970", "1/13/1970 12:00 AM"],
        ["2.1.1970", "13.1.1970"],
        ["2 Jan 1970", "January 13, 1970"],
    ],
)
def test_dates_are_days(write_table, days):
    data = read_dataset(write_table(day=[*days, "n/a"], y="abb"), "y")
    np.testing.assert_equal(data.X[:, 0], [1, 12, np.nan])


def test_the_order_of_day_and_month_is_never_guessed(write_table):
    path = write_table(day=["01/01/1970", "01/02/1970"], y="ab")
    with pytest.raises(DataError, match=r"row 3.*'01/02/1970'.*--dates"):
        read_dataset(path, "y")
    for day_first, days in (True, 31), (False, 1):
        assert read_dataset(path, "y", reading=Reading(day_first=day_first)).X[1, 0] == days


def test_strings_that_only_resemble_dates_are_categories(write_table):
    data = read_dataset(write_table(month=["May", "June"], place=["1st", "2nd"], y="ab"), "y")
    assert data.schema.kinds == ("category", "category")


def test_na_is_missing_among_categories_if_it_is_among_numbers(write_table):
    path = write_table(x=[1, "NA", 3, 4], c=["p", "q", "p", "NA"], y=["ash", "elm", "NA", "elm"])
    data = read_dataset(path, "y")
    assert (data.y.tolist(), data.features["c"].to_list()) == (
        ["ash", "elm", "elm"],
        ["p", "q", None],
    )
    assert "NA" in read_dataset(path, "y", spellings="keep").y


def test_unlabelled_rows_are_left_out_and_counted(write_table):
    data = read_dataset(write_table(x=range(6), y=["1", "", "1.0", "NA", "-1", "-1"]), "y")
    assert (data.y.tolist(), data.rows.tolist()) == ([1, 1, -1, -1], [2, 4, 6, 7])
    assert "Left out 2 rows with no label: 3, 5." in data.notices


@pytest.mark.parametrize(("last", "count"), [(435, 30), (436.9, 30), (500, 31)])
def test_a_total_row_is_excluded(write_table, last, count):
    path = write_table(c=["a", "b"] * 15 + ["Total"], x=[0.5] * 30 + [15], y=[*range(30), last])
    assert len(read_dataset(path, "y", supervision="amounts").y) == count


def test_na_among_strings_is_a_class(write_table):
    data = read_dataset(write_table(x=range(4), y=["EU", "NA", "EU", "NA"]), "y")
    assert set(data.y) == {"EU", "NA"}
    assert "'NA'" in data.notices[0]


def test_a_rare_spelling_is_merged_into_its_class(write_table):
    labels = ["Rosé"] * 10 + ["ROSÉ", " Rosé ", "Rose\u0301", "Rosé."] + ["red"] * 2
    data = read_dataset(write_table(x=range(16), y=labels), "y")
    assert data.y.tolist() == ["Rosé"] * 14 + ["red"] * 2
    assert "'ROSÉ' as 'Rosé' (1 row)" in data.notices[0]


def test_two_frequent_spellings_require_an_option(write_table):
    path = write_table(x=range(9), y="aaaAAAbbb")
    with pytest.raises(DataError, match=r"both 'A' \(3 rows\) and 'a' \(3 rows\).*--spellings"):
        read_dataset(path, "y")
    assert len(set(read_dataset(path, "y", spellings="keep").y)) == 3
    assert len(set(read_dataset(path, "y", spellings="merge").y)) == 2


def test_a_measurement_is_rejected_as_a_label(write_table):
    with pytest.raises(DataError, match="measurement"):
        read_dataset(write_table(x=np.arange(40) % 3, y=np.arange(40) / 7), "y")
