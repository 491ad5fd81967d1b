"""Numbers with units and timestamps, from strings; and drift in new rows."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from metricframe.kernel import DataError
from metricframe.preprocessing.columns.drift import DataDriftWarning
from support.schemas import encode_frame, infer_schema

NUMBERS = np.random.default_rng(0).integers(100, 200_000, 40)
MOMENTS = pd.Timestamp("2023-01-01") + pd.to_timedelta(NUMBERS * 6, "min")


def make_frame(values):
    return pd.DataFrame({"x": list(values)})


def get_days(*dates):
    return [(each - date(1970, 1, 1)).days for each in dates]


@pytest.mark.parametrize(
    ("template", "unit"),
    [
        ("{:,} mi.", "mi"),
        ("{} bhp", "bhp"),
        ("${:,} ", "$"),
        ("{}kg", "kg"),
        ("{} °C", "°c"),
        ("{} m²", "m2"),
        ("{:,} sq ft", "sq ft"),
        ("{:,.2f} €", "€"),
        ("USD {}", "USD"),
    ],
)
def test_a_number_with_a_unit(template, unit):
    frame = make_frame([*map(template.format, NUMBERS), "?"])
    schema = infer_schema(frame)
    assert schema.columns[0].describe() == f"number in {unit}"
    assert_array_equal(schema.to_matrix(frame)[:, 0], [*NUMBERS, np.nan])
    assert schema.to_matrix(make_frame([7]))[0, 0] == 7


def test_mixed_units_are_an_error_that_names_them():
    values = [f"{number} {'km' if index % 4 else 'mi'}" for index, number in enumerate(NUMBERS)]
    with pytest.raises(DataError, match=r"mixes the units 'km' \(30 rows\), 'mi' \(10 rows\)"):
        infer_schema(make_frame(values))
    with pytest.raises(DataError, match=r"row 40, column 'x': '5k' is not a number"):
        infer_schema(make_frame([*map(str, NUMBERS), "5k"]))
    schema = infer_schema(make_frame(["1 year", "2 Years"]))
    with pytest.raises(DataError, match="'3 months' is not a number in 'year'"):
        schema.to_matrix(make_frame(["3 months"]))


def test_the_training_decimal_mark_resolves_an_ambiguous_new_value():
    for training, expected in (["1,5 kg", "2 kg"], 1.25), (["1.5 kg", "2 kg"], 1250):
        assert infer_schema(make_frame(training)).to_matrix(make_frame(["1,250 kg"])) == expected


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%dT%H%MZ",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %d, %Y %H:%M",
    ],
)
def test_a_timestamp_gives_trend_hour_weekday_and_season(pattern):
    frame = make_frame(MOMENTS.strftime(pattern))
    names = [name.removeprefix("x ") for name in infer_schema(frame).matrix_names]
    actual = dict(zip(names, encode_frame(frame).T, strict=True))
    assert_allclose(actual["x"], (MOMENTS - pd.Timestamp(0)) / pd.Timedelta(days=1), rtol=1e-14)
    assert_allclose(actual["(hour)"], MOMENTS.hour + MOMENTS.minute / 60)
    assert_array_equal(actual["(weekday)"], MOMENTS.day_of_week)
    assert_allclose(
        actual["(season cos)"], np.cos(2 * np.pi * MOMENTS.day_of_year / 365), atol=0.03
    )


def test_only_cycles_that_the_dates_repeat_are_encoded():
    cases = {"D": ("weekday",), "MS": ("season",), "h": ("hour",), "min": ()}
    for frequency, expected in cases.items():
        frame = make_frame(pd.date_range("2020-01-01", periods=100, freq=frequency))
        assert infer_schema(frame).columns[0].cycles == expected


@pytest.mark.parametrize("years", [(1950, 1999), (1935, 1960), (1985, 2021), (2025, 2031)])
def test_two_digit_years_take_the_century_that_the_column_supports(years):
    dates = [date(year, 6, 15) for year in range(years[0], years[1] + 1)]
    schema = infer_schema(make_frame(each.strftime("%m/%d/%y") for each in dates))
    dates.append(date(years[1] + 10, 1, 2))  # Ambiguous alone, in both its century and its order.
    for each in dates[0], *dates[-2:]:
        assert schema.to_matrix(make_frame([each.strftime("%m/%d/%y")]))[0, 0] == get_days(each)[0]


def test_an_invalid_date_is_named():
    with pytest.raises(DataError, match="row 2, column 'x': '2026-02-30' is not a date"):
        infer_schema(make_frame(["2026-01-01", "2026-01-02", "2026-02-30"]))


TRAINING = pd.DataFrame({"area": NUMBERS + 500_000.0, "town": list("abcd") * 10, "at": MOMENTS})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"area": np.nan}, "column 'area' is empty"),
        ({"area": TRAINING.area * 0.0929}, "column 'area' is outside its training range"),
        ({"town": list("axyz") * 10}, "column 'town' has unseen categories in 75%"),
    ],
)
def test_drift_is_reported(change, message):
    with pytest.warns(DataDriftWarning, match=message):
        infer_schema(TRAINING).to_matrix(TRAINING.assign(**change))


def test_later_dates_a_few_outliers_and_single_rows_are_no_drift():
    schema = infer_schema(TRAINING)
    later = TRAINING.assign(at=MOMENTS + pd.Timedelta(days=2000), area=[0] * 5 + [600_000] * 35)
    with warnings.catch_warnings(record=True, action="always") as records:
        schema.to_matrix(later)
        schema.to_matrix(later[:1].assign(town="x"))
    assert records == []
