"""Files with text, units and timestamps, fitted with no option but the target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metricframe import load
from support.commands import attempt, run
from support.schemas import make_texts

FORMAT2 = Path(__file__).parents[1] / "files/models/format2-commands"
GENERATOR = np.random.default_rng(0)
TOPICS, DISTANCES = GENERATOR.integers(3, size=150), GENERATOR.integers(1000, 90_000, 150)
PRICES = 30_000 + 4000 * TOPICS - DISTANCES // 10
TABLE = pd.DataFrame(
    {
        "listing": [f"L-{row + 100}" for row in range(150)],
        "note": make_texts(TOPICS),
        "odometer": [f"{distance:,} km" for distance in DISTANCES],
        "sold": pd.date_range("2025-01-01", periods=150)[GENERATOR.permutation(150)],
        "price": [f"${price:,}" for price in PRICES],
    }
).assign(sold=lambda table: table.sold.dt.strftime("%d/%m/%y"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("raw")
    TABLE[:120].to_csv(directory / "train.csv", index=False)
    TABLE[120:].to_csv(directory / "new.csv", index=False)
    model = directory / "model.npz"
    return directory, run("fit", directory / "train.csv", "--target", "price", "--out", model)


def test_fit_prints_how_each_column_was_read(fitted):
    _, result = fitted
    for line in "text: note", "number in km: odometer", "date (trend, weekday): sold":
        assert line in result.out
    assert "left out (identifier): listing" in result.out
    assert "'price' has 120 distinct numbers, so it is a regression target" in result.err


def test_the_command_and_python_predict_the_same(fitted):
    directory, _ = fitted
    records = run("predict", directory / "model.npz", directory / "new.csv").records
    predictions = [float(record["predicted"]) for record in records]
    assert np.corrcoef(predictions, PRICES[120:])[0, 1] > 0.9
    model = load(directory / "model.npz")
    assert model.predict(TABLE[120:]) == pytest.approx(predictions, rel=1e-4)
    # One date does not show the order of day and month, so that of training applies.
    ambiguous, iso = (TABLE[:1].assign(sold=text) for text in ("02/03/25", "2025-03-02"))
    assert model.predict(ambiguous) == model.predict(iso)


def test_neighbors_are_explained_by_shared_terms(fitted):
    directory, _ = fitted
    arguments = directory / "model.npz", directory / "new.csv", "-k", 1, "--explain"
    for record in run("neighbors", *arguments).records:
        query, neighbor = TABLE.note[[118 + int(record["row"]), int(record["neighbor"]) - 2]]
        shared = set(record["shared_terms"].removeprefix("note: ").split(", "))
        assert shared == set(query.split()) & set(neighbor.split())
        assert "share_note" in record


def test_predict_warns_once_of_drift(fitted):
    directory, _ = fitted
    TABLE.assign(odometer=None).to_csv(directory / "empty.csv", index=False)
    result = run("predict", directory / "model.npz", directory / "empty.csv")
    assert result.err.count("column 'odometer' is empty") == 1


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        (np.arange(120) % 30, [], "classifier"),
        (np.tile(np.random.default_rng(0).permutation(77)[:30], 4), [], "classifier"),
        (np.arange(120) % 30 * 500, [], "regressor"),
        (np.arange(120) % 30 + 18, [], "regressor"),
        (np.arange(120) % 30 + 0.5, [], "regressor"),
        (np.arange(120) % 30 + 0.5, ["--classify"], "classifier"),
        (np.arange(120) % 5, ["--regress"], "regressor"),
    ],
)
def test_the_target_decides_the_estimator(tmp_path, target, options, expected):
    pd.DataFrame({"x": target + GENERATOR.random(120), "y": target}).to_csv(tmp_path / "t.csv")
    (tmp_path / "run.toml").write_text('alpha = inf\nrobust = false\nscale = "standard"\n')
    files = tmp_path / "t.csv", "--config", tmp_path / "run.toml", "--out", tmp_path / "m.npz"
    assert run("fit", *files, "--target", "y", "--json", *options).json["estimator"] == expected


def test_every_ambiguous_column_is_listed_with_its_remedy(tmp_path):
    table = TABLE.assign(sold="01/02/2025")
    table.loc[::3, "odometer"] = "5 mi"
    table.to_csv(tmp_path / "t.csv", index=False)
    first, second = attempt("fit", tmp_path / "t.csv", "--target", "price").err.splitlines()
    assert "mixes the units 'km' (100 rows), 'mi' (50 rows)" in first
    assert "--dates dmy" in second


def test_a_format2_model_of_vector_entries_predicts_as_before():
    expected = pd.read_csv(FORMAT2 / "predict.csv")
    records = pd.DataFrame(run("predict", FORMAT2 / "model.npz", FORMAT2 / "new.parquet").records)
    assert records.predicted.tolist() == expected.predicted.tolist()
    assert records.probability.astype(float).tolist() == pytest.approx(expected.probability)
    probabilities = load(FORMAT2 / "model.npz").predict_proba(
        pd.read_parquet(FORMAT2 / "new.parquet")
    )
    assert probabilities.max(axis=1) == pytest.approx(expected.probability, abs=1e-4)
