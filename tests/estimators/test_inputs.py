"""Rows, labels and groups, in the forms in which people pass them."""

import warnings

import numpy as np
import pandas as pd
import pyarrow
import pytest

from metricframe import MetricClassifier
from metricframe.estimators.rows import check_rows
from metricframe.kernel import DataError
from metricframe.tasks.targets import describe_singleton_classes, encode_labels, encode_values

RANDOM = np.random.default_rng(0)


def warnings_about(y):
    with warnings.catch_warnings(record=True, action="always") as caught:
        encode_labels(y, len(y))
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (object, [0, 1]),
        ("boolean", [False, True]),
        ("Int64", [2**60, 2**60 + 1]),
        ("category", ["a", "b"]),
        ("string", ["NA", "nan"]),
    ],
)
def test_labels_keep_their_type(dtype, values):
    classes, labels = encode_labels(pd.Series(values * 2, dtype=dtype), 4)
    assert (repr(classes.tolist()), labels.tolist()) == (repr(values), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", float("nan"), "a"], "missing, NaN or infinite in row 2"),
        (pd.Series([1, None, 1, 2], dtype="Int64"), "missing, NaN or infinite in row 1"),
        ([["a"], ["a", "b"], ["b"], ["a"]], "multi-label"),
        (pd.Series([["a"], ["a", "b"], ["b"], ["a"]]), "multi-label"),
        (["a", 1, "a", 1], "mixes strings and numbers"),
        ([1, 1, 2.5, 2], r"2\.5 in row 2.*MetricRegressor"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(DataError, match=message):
        encode_labels(y, 4)


def test_weights_are_not_taken_for_groups():
    with pytest.raises(DataError, match="sample_weight="):
        encode_values("groups", [1, 0.5, 2], 3)
    assert encode_values("groups", [7.0, 3.0, 7.0], 3)[1].tolist() == [1, 0, 1]


@pytest.mark.parametrize(("mean", "spread"), [(2000, 100), (45, 12)], ids=["prices", "ages"])
def test_an_amount_is_questioned(mean, spread):
    assert "MetricRegressor" in warnings_about(RANDOM.normal(mean, spread, 1000).round() * 1.0)


@pytest.mark.parametrize(
    "y",
    [
        np.arange(500) // 2,
        RANDOM.choice(10**6, 250, replace=False).repeat(2),
        np.arange(300).repeat(1 + 60 // np.arange(1, 301)),
        (1000 + 3 * np.arange(200)).repeat(RANDOM.integers(1, 9, 200)),
        RANDOM.integers(3, 9, 500),
        np.array([-1, 1] * 20),
    ],
    ids=["pairs", "long ids", "long tail", "uneven", "grades", "signs"],
)
def test_real_classes_are_not_questioned(y):
    assert not warnings_about(y)


def test_minus_one_beside_classes_from_zero_is_questioned():
    assert "unlabeled" in warnings_about([-1, 0, 1, 2] * 3)


def test_a_class_of_one_row_is_named_unless_most_are():
    assert (
        "'elk'"
        in describe_singleton_classes(*encode_labels(["ash", "elm", "elk", "ash", "elm"], 5))[0]
    )
    assert describe_singleton_classes(*encode_labels(list("aabcd"), 5)) == []


def test_a_half_precision_memory_map_is_not_copied(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float16, (10, 3))
    assert np.shares_memory(check_rows(MetricClassifier(), X, reset=True), X)


@pytest.mark.parametrize("frame", [pd.DataFrame, pyarrow.table])
def test_frames_give_their_names_and_column_types(frame):
    model = MetricClassifier()
    X = check_rows(model, frame({"a": [1, 2], "b": [0.5, 3]}), reset=True)
    assert (X.tolist(), model.feature_names_in_.tolist()) == ([[1, 0.5], [2, 3]], ["a", "b"])
    codes = [f"w{row}" for row in range(30)]
    check_rows(model, frame({"a": [1, 2] * 15, "b": codes, "c": codes}), reset=True)
    assert model.schema_.kinds == ("number", "id", "id")
