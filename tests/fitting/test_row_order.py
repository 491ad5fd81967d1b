"""The order of rows and columns must not mislead a fit, and neither must a leaking column."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold

from metricframe import MetricClassifier, MetricLearner, MetricRegressor, PairLearner
from metricframe.kernel import DataError, SettingError
from metricframe.model_selection.leakage import find_leaking_columns, find_serial_columns
from metricframe.model_selection.splitters import ForwardSplitter
from support.imbalanced import overlapping
from support.labelled import base

PREDICTORS = pytest.mark.parametrize("predictor", ["auto", "neighbors"])


def make_time_series(row_count):
    generator = np.random.default_rng(0)
    state = np.cumsum(generator.random(row_count) < 0.03) % 2
    X = np.c_[generator.normal(size=(row_count, 3)), np.arange(row_count)]
    X[:, 0] += 2 * state
    return X, state


def make_grouped_table(seed):
    """Rows that are grouped by a store, whose effect dominates the target."""
    stores, generator = np.arange(30).repeat(10), np.random.default_rng(seed)
    names = np.random.default_rng(0).permutation(30)
    X = pd.DataFrame({"store": [f"s{name}" for name in names[stores]]})
    X["x"] = generator.normal(size=len(X))
    return X, np.random.default_rng(1).normal(size=30)[stores] + 0.3 * X["x"].to_numpy()


@pytest.mark.parametrize("is_counter", [True, False])
def test_a_time_column_does_not_take_over(is_counter):
    X, y = make_time_series(2000)
    if not is_counter:
        X[:, -1] = np.random.default_rng(1).exponential(size=2000).cumsum()
    model = MetricClassifier().fit(X[:1000], y[:1000])
    assert model.feature_importances_[-1] == 0
    assert model.validation_["accuracy"] == pytest.approx(model.score(X[1000:], y[1000:]), abs=0.07)
    assert any("Left out column 3, which holds the time" in note for note in model.notes_)


def test_time_column_validates_a_shuffled_series_on_later_periods():
    X, state = make_time_series(1200)
    y = 2.0 * state + 0.1 * np.random.default_rng(1).normal(size=1200)
    X, order = pd.DataFrame(X, columns=[*"abc", "day"]), np.random.default_rng(2).permutation(800)
    timed = MetricRegressor(time_column="day").fit(X.iloc[order], y[order])
    assert timed.validation_["r2"] == pytest.approx(timed.score(X[800:], y[800:]), abs=0.15)
    assert timed.feature_importances_[-1] == 0
    assert any("later periods" in note for note in timed.notes_)


def test_forward_splits_train_on_the_past_only():
    periods = np.random.default_rng(0).integers(10, size=200)
    splits = ForwardSplitter(periods).splits(None)
    assert [set(periods[held_out]) for _, held_out in splits] == [{8, 9}, {6, 7}, {4, 5}]
    assert all(periods[train].max() + 1 == periods[held_out].min() for train, held_out in splits)


def test_pairs_are_validated_on_later_periods():
    generator = np.random.default_rng(0)
    X = np.c_[generator.normal(size=(100, 3)).repeat(2, axis=0), np.arange(200) // 10]
    X[:, :3] += 0.2 * generator.normal(size=(200, 3))
    pairs = np.c_[np.arange(199), np.arange(1, 200)]
    model = PairLearner(time_column=3).fit(pairs, np.arange(199) % 2 == 0, X=X)
    assert [key for key in model.cv_results_ if "split" in key][-1] == "split2_test_score"


@pytest.mark.parametrize(
    ("time_column", "error"), [("dya", SettingError), ("kind", DataError), ("same", DataError)]
)
def test_a_bad_time_column_is_rejected(time_column, error):
    X, y = base(30)
    frame = pd.DataFrame({"day": X[:, 0], "kind": ["a", "b"] * 15, "same": 1.0})
    with pytest.raises(error, match="time_column"):
        MetricLearner(time_column=time_column).fit(frame, y)


@PREDICTORS
def test_a_grouped_file_fits_as_a_shuffled_one_and_reports_both_scores(predictor):
    model = MetricRegressor(predictor=predictor).fit(*make_grouped_table(0))
    assert model.score(*make_grouped_table(1)) > 0.9
    found = model.validation_
    assert found["shuffled_score"] > 0.9 > 0.5 > found["blocked_score"] == found["score"]
    assert any(f"{found['blocked_score']:.3f} on held-out blocks" in note for note in model.notes_)


def test_a_splitter_of_the_user_is_the_only_validation():
    model = MetricRegressor(selector=KFold(3, shuffle=True, random_state=0))
    found = model.fit(*make_grouped_table(0)).validation_
    assert found["score"] > 0.9
    assert "blocked_score" not in found


@pytest.mark.parametrize("error_count", [0, 30])
def test_a_file_that_is_sorted_by_class_is_validated_at_random(error_count):
    X, y = base(150)
    order = np.argsort(y)
    y[:error_count] = (y[:error_count] + 1) % 3
    model = MetricLearner().fit(X[order], y[order])
    assert "blocked_score" not in model.validation_
    assert np.isfinite(model.cv_results_["split4_test_score"]).all()


def test_a_file_that_is_sorted_by_a_feature_keeps_that_feature():
    X, fresh = np.random.default_rng(0).random((2, 300, 3))
    X = X[X[:, 0].argsort()]
    model = MetricClassifier().fit(X, (8 * X[:, 0]).astype(int) % 2)
    assert model.score(fresh, (8 * fresh[:, 0]).astype(int) % 2) > 0.9


def test_a_random_walk_beside_a_counter_is_a_time_series():
    walk = np.random.default_rng(0).normal(size=400).cumsum()
    X = np.c_[np.arange(400), np.random.default_rng(1).normal(size=400)]
    assert any("later periods" in note for note in MetricRegressor().fit(X, walk + X[:, 1]).notes_)


@PREDICTORS
@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_row_order_column_order_and_duplicates_leave_the_quality_alone(predictor, seed):
    (X, y), (fresh, truth) = overlapping(200, 0.5, 3, seed), overlapping(1000, 0.5, 3, seed + 1)
    rows, columns = np.lexsort((X[:, 1], y)), np.random.default_rng(seed).permutation(X.shape[1])
    twice = np.r_[rows, rows]
    scores = [
        MetricClassifier(predictor=predictor).fit(X[r][:, c], y[r]).score(fresh[:, c], truth)
        for r, c in [(slice(None), slice(None)), (rows, slice(None)), (twice, columns)]
    ]
    assert np.ptp(scores) < 0.03


@PREDICTORS
def test_a_serial_number_of_a_sorted_file_is_left_out(predictor):
    X, y = overlapping(200, 0.5, 1.5)
    X, y = np.c_[X[y.argsort()], 1001 + np.arange(200)], np.sort(y)
    model = MetricClassifier(predictor=predictor).fit(X, y)
    assert model.feature_importances_[-1] == 0
    assert model.validation_["accuracy"] < 0.85
    assert any("column 6: a serial number" in note for note in model.notes_)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([1, -7, 0.001]), st.booleans(), st.booleans())
def test_serial_numbers_are_found_at_any_step_in_any_order(seed, step, is_regression, has_skips):
    generator = np.random.default_rng(seed)
    y = np.sort(generator.normal(size=300) if is_regression else generator.integers(3, size=300))
    strata = np.arange(300) // 60 if is_regression else y
    serial = 5e4 + step * generator.integers(1, 1 + (20 if has_skips else 1), size=300).cumsum()
    informative = np.sort(generator.normal(size=300))
    X, rows = np.c_[informative, serial], generator.permutation(300)[:240]
    numeric, dates = np.ones(2, bool), np.zeros(2, bool)
    assert find_serial_columns(X, rows, y[rows], strata[rows], numeric, dates).tolist() == [1]


def test_an_evenly_spaced_feature_of_a_formula_is_kept():
    X = np.c_[np.linspace(0, 5, 100), np.random.default_rng(0).normal(size=100)]
    assert MetricRegressor().fit(X, X[:, 0] ** 2).score(X[::7], X[::7, 0] ** 2) > 0.95


def test_a_column_that_leaks_the_target_is_named():
    X, y = overlapping(100, 0.5, 1)
    frame = pd.DataFrame({"x": X[:, 0], "outcome": np.array(["paid", "late"])[y]})
    with pytest.warns(UserWarning, match="leakage: 'outcome' alone"):
        MetricClassifier().fit(frame, y)
    with warnings.catch_warnings(action="error"):
        MetricClassifier().fit(frame.assign(outcome=["paid", "late"] * 50), y)


def test_leaks_are_found_in_numbers_and_categories():
    generator = np.random.default_rng(0)
    y, codes = generator.normal(size=400), generator.integers(20, size=400)
    X, rows = np.c_[np.exp(y), y + 0.3 * generator.normal(size=400), codes], np.arange(400)
    categorical = np.array([False, False, True])
    assert find_leaking_columns(X, rows, y, (y > 0) * 1, categorical, 0).tolist() == [0]
    assert find_leaking_columns(X, rows, codes % 2, codes % 2, categorical, 0).tolist() == [2]
