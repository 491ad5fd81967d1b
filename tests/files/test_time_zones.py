"""Time zones in text give the same instant on every machine."""

import time
from datetime import datetime

import pytest

from metricframe.files.formats import read_table
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.types.dates import Date


@pytest.fixture(autouse=True, params=["UTC0", "EST-10"])
def local_zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def parse_time(directory, text):
    (directory / "t.csv").write_text(f"time,value\n{text},1\n")
    table = read_table(directory / "t.csv")
    return Date.infer(table, "time")[1][0]


@pytest.mark.parametrize(
    ("zone", "expected_hour"),
    [
        ("", 10),
        ("UTC", 10),
        ("+02:00", 8),
        ("UTC+02:00", 8),
        ("GMT+0200", 8),
        ("GMT-3", 13),
        ("EST", 15),
        ("-0500 (EST)", 15),
        ("CEST", 8),
    ],
)
def test_zone_is_converted_to_utc(tmp_path, zone, expected_hour):
    assert parse_time(tmp_path, f"2026-01-05 10:00 {zone}") == datetime(2026, 1, 5, expected_hour)


def test_month_name_is_not_a_zone(tmp_path):
    assert parse_time(tmp_path, "05-OCT-2026") == datetime(2026, 10, 5)


def test_ambiguous_abbreviation_is_named(tmp_path):
    with pytest.raises(DataError, match=r"row 2.*time zone IST"):
        parse_time(tmp_path, "2026-01-05 10:00 IST")
