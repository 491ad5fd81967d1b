"""Type inference and parsing of frames from each library."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from metricframe import MetricLearner, load
from metricframe.kernel import DataError, SettingError
from metricframe.preprocessing.columns.frames import get_row_names, is_frame
from metricframe.preprocessing.columns.schema import Schema
from support.schemas import encode_frame, infer_schema, make_texts

nan = np.nan
VALUES = {
    "count": [3, None, 5, 3],
    "price": [Decimal("1.5"), Decimal("2.0"), None, Decimal("0.0")],
    "paid": [True, False, None, True],
    "day": [date(1970, 1, 3), None, date(1970, 1, 1), date(1969, 12, 31)],
    "moment": [datetime(1970, 1, 2, 12, tzinfo=UTC), None, None, datetime(1970, 1, 1, tzinfo=UTC)],
    "wait": [timedelta(minutes=1), timedelta(0), None, timedelta(days=1)],
    "hour": [time(1), None, time(0, 1), time(0)],
    "color": ["red", "blue", None, "red"],
    "vector": [[1.0, 2.0], None, [3.0, 4.0], [5.0, 6.0]],
    "nothing": [None] * 4,
}
MATRIX = np.array(
    [
        [3, 1.5, 1, 2, 1.5, 60, 3600, 1, 1, 2, nan],
        [nan, 2, 0, nan, nan, 0, nan, 0, nan, nan, nan],
        [5, nan, nan, 0, nan, nan, 60, nan, 3, 4, nan],
        [3, 0, 1, -1, 0, 86400, 0, 1, 5, 6, nan],
    ]
)
FRAMES = {
    "pandas": pd.DataFrame(VALUES),
    "objects": pd.DataFrame(VALUES, dtype=object),
    "strings": pd.DataFrame({k: [v if v is None else str(v) for v in VALUES[k]] for k in VALUES}),
    "nullable": pd.DataFrame(VALUES).convert_dtypes(),
    "pandas on arrow": pa.table(VALUES).to_pandas(types_mapper=pd.ArrowDtype),
    "category": pd.DataFrame(VALUES).astype({"color": pd.CategoricalDtype(["z", "red", "blue"])}),
    "polars": pl.DataFrame(VALUES),
    "lazy": pl.LazyFrame(VALUES),
    "enum": pl.DataFrame(VALUES).cast({"color": pl.Enum(["red", "blue"])}),
    "arrow": pa.table(VALUES),
    "batch": pa.record_batch(VALUES),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_library_and_dtype_gives_the_same_matrix(frame):
    schema = infer_schema(frame)
    assert is_frame(frame)
    assert schema == Schema.from_dict(schema.to_dict())
    assert schema.kinds == infer_schema(FRAMES["polars"]).kinds
    assert schema.categorical.tolist() == [name == "color" for name in schema.matrix_names]
    assert schema.notes == ["Left out column 'nothing', which is empty."]
    assert_array_equal(schema.to_matrix(frame), MATRIX)
    assert_array_equal(schema.to_matrix(FRAMES["strings"]), MATRIX)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", timezone(timedelta(hours=5, minutes=30))])
def test_times_do_not_depend_on_unit_or_zone(unit, zone):
    moments = pd.to_datetime(["1970-01-11 06:00", None], utc=True).tz_convert(zone).as_unit(unit)
    frame = pd.DataFrame({"at": moments, "for": pd.to_timedelta(["90s", None]).as_unit(unit)})
    for same in frame, pa.table(frame), frame.astype(object):
        assert_array_equal(encode_frame(same), [[10.25, 90], [nan, nan]])


def test_a_float_frame_is_not_copied():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    assert np.shares_memory(encode_frame(frame), frame.to_numpy())


def test_arrow_dictionaries_and_wide_decimals():
    table = pa.table(pd.DataFrame({"postcode": pd.Categorical([80331, 10115, None])}))
    prices = pa.array([Decimal("1.5"), None, Decimal(2)], pa.decimal256(50, 2))
    table = table.append_column("price", prices)
    assert infer_schema(table).categories == (("10115", "80331"), ())
    assert_array_equal(encode_frame(table), [[1, 1.5], [0, nan], [nan, 2]])


def test_a_model_of_an_indexed_arrow_table_or_a_lazy_frame_can_be_loaded(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    frame = frame.sample(frac=1, random_state=0)
    for X in pa.Table.from_pandas(frame), pl.from_pandas(frame).lazy():
        model = MetricLearner(alpha=np.inf).fit(X, frame.a > 0)
        model.save(tmp_path / "model.npz")
        assert load(tmp_path / "model.npz").feature_names_in_.tolist() == ["a", "b"]
        assert_array_equal(model.transform(X), model.transform(frame))


def test_new_frames_are_matched_by_name_and_category():
    training = {"size": pd.Categorical([1, 2, 1, 2]), "town": pd.Categorical(list("abab"))}
    schema = infer_schema(pd.DataFrame(training))
    new = pd.DataFrame({"town": [" B", "c", "", pd.NA], "extra": 0, "size": [2.0, nan, 7, 1]})
    assert_array_equal(schema.to_matrix(new), [[1, 1], [nan, 2], [2, nan], [0, nan]])
    assert_array_equal(schema.to_matrix(pl.DataFrame({"size": [9], "town": [nan]})), [[2, nan]])
    with pytest.raises(DataError, match="lacks 1 column that the model needs: 'size'"):
        schema.to_matrix(new[["town"]])


def test_one_error_names_every_invalid_column():
    frame = pd.DataFrame({"a": [1, np.inf, 2], "b": [1, 2, "x"], "c": [[1], [2, 3], [3]]})
    expected = (
        r"row 1, column 'a': 'inf' is infinite.*\n.*row 2, column 'b': 'x' is not a number.*"
        r"categorical=\['b'\].*\n.*row 1, column 'c'.* has 2 entries, but 1"
    )
    with pytest.raises(DataError, match=expected):
        infer_schema(frame)


def test_a_new_frame_is_rejected_for_a_changed_type_or_an_infinity():
    schema = infer_schema(pd.DataFrame({"a": [1.0, 2], "b": ["x", "y"], "c": [1.0, 2]}))
    new = pd.DataFrame({"a": ["1 kg"], "b": [3.5], "c": [date(2020, 1, 1)]})
    expected = "(?s)'1 kg' is not a number.*'3.5' is not a string.*'2020-01-01' is not a number"
    with pytest.raises(DataError, match=expected):
        schema.to_matrix(new)
    with pytest.raises(DataError, match="row 0, column 'a': '-inf' is infinite"):
        infer_schema(pd.DataFrame({"a": [1.0]})).to_matrix(pd.DataFrame({"a": [-np.inf]}))


ROWS = np.random.default_rng(0).permutation(300)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("n", range(300), "id"),
        ("lab_id", ROWS + 100, "id"),
        ("customerId", ROWS // 3, "id"),
        ("age", ROWS + 100, "number"),
        ("uv_index", ROWS % 12, "number"),
        ("store_id", ROWS % 12, "category"),
        ("code", [f"C-{row + 1000}" for row in ROWS], "id"),
        ("name", [f"wine {row}" for row in ROWS], "id"),
        ("key", [f"{row * 2654435761 % 2**32:08x}" for row in ROWS], "id"),
        ("store", [f"s{row % 100}" for row in ROWS], "category"),
        ("zip", [f"{row % 50 * 1000:05}" for row in ROWS], "category"),
        ("children", ["0", "1", "2", "3+"] * 75, "category"),
        ("rank", ["1st", "2nd", "3rd"] * 100 + ["*"], "category"),
        ("seat", [f"{row % 17}{'ABCDEF'[row % 6]}" for row in ROWS], "category"),
        ("age", [*map(str, ROWS[1:] % 70), "?"], "number"),
        ("day", [20250101 + row % 28 for row in ROWS], "date"),
        ("population", 20250101 + ROWS * 7, "number"),
        ("address", [f"{row} {'ABCDEFG'[row % 7]}ton Street" for row in ROWS], "text"),
        ("review", make_texts(ROWS[:30] % 3) * 4, "text"),
        ("review", ["good film", "bad plot", "great"], "text"),
        ("title", ["".join(chr(0x4E00 + row + k) for k in range(6)) for row in ROWS], "text"),
    ],
)
def test_inferred_kind(name, values, kind):
    assert infer_schema(pd.DataFrame({name: values})).kinds == (kind,)


def test_an_identifier_is_not_needed_later_and_can_be_forced():
    frame = pl.DataFrame({"postcode": [f"P{row}" for row in range(30)], "x": 1.5})
    assert_array_equal(infer_schema(frame).to_matrix(frame[:1, 1:]), [[nan, 1.5]])
    assert infer_schema(frame, categorical=["postcode"]).kinds == ("category", "number")
    with pytest.raises(SettingError, match="Did you mean 'postcode'"):
        infer_schema(frame, categorical=["postcod"])


def test_long_integers_stay_distinct_categories():
    frame = pl.DataFrame({"shop": [2**60, 2**60 + 1, None]})
    assert_array_equal(encode_frame(frame, categorical=["shop"]), [[0], [1], [nan]])


def test_column_names_must_be_unique_but_may_be_anything():
    with pytest.raises(DataError, match="2 columns are named 'a'"):
        infer_schema(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    frame = pd.DataFrame({"*": ["1 kg", "2 kg"], "^x$": ["a", "b"], "": [5, 6], 3: [True, False]})
    assert_array_equal(encode_frame(frame), [[1, 0, 5, 1], [2, 1, 6, 0]])


def test_an_index_names_the_rows_and_is_no_column():
    frame = pd.DataFrame({"x": [1.0, 2, 3]})
    assert get_row_names(frame) is None
    assert get_row_names(pl.DataFrame(frame)) is None
    assert get_row_names(frame[1:]).tolist() == [1, 2]
    assert get_row_names(frame.set_axis(list("abc"))).tolist() == ["a", "b", "c"]
    assert get_row_names(frame.set_axis(pd.date_range("2020-01-01", periods=3)))[0] == "2020-01-01"
    assert get_row_names(frame.set_index([list("abc"), [7, 8, 9]]))[0] == "a, 7"
    assert infer_schema(pa.table(frame.set_axis(list("abc")))).names == ("x",)
