"""The review loop on the command line: audit, fill in, refit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metricframe import load
from metricframe.evaluation import flip_labels
from support.commands import WINE, refusal, run

CLEAN = pd.read_csv(WINE).replace("Barbera", "=1+1").rename(columns={"hue": "trust"})
CLEAN.insert(0, "bottle", [f"{index:04}" for index in range(len(CLEAN))])
NOISY = CLEAN.assign(cultivar=flip_labels(CLEAN["cultivar"].to_numpy(str), 0.15))
ARGUMENTS = "noisy.csv", "--target", "cultivar", "--id", "bottle", "--config", "lda.toml"


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NOISY.to_csv("noisy.csv", index=False)
    Path("lda.toml").write_text('loss = "lda"\nscale = "standard"\ntrust = "tame"')


def test_the_review_loop():
    messages = run("audit", *ARGUMENTS, "--review", 40, "--out", "review.csv").err
    assert "the data allows" in messages
    assert "labeled 'Barolo'" in messages
    review = pd.read_csv("review.csv")  # Like a spreadsheet, it drops the leading zeros.
    assert review["verified_label"].isna().all()
    assert "'=1+1" in set(review["label"])
    np.testing.assert_array_equal(review["trust_"], NOISY["trust"][review["bottle"]])
    assert (review["neighbor_1"] != review["bottle"]).all()
    neighbor_labels = review["neighbor_2_label"].str.removeprefix("'")
    np.testing.assert_array_equal(neighbor_labels, NOISY["cultivar"][review["neighbor_2"]])

    review["verified_label"] = CLEAN["cultivar"][review["bottle"]].str.lower().to_numpy()
    review[:25].sort_values("label").to_csv("a.csv", sep=";", decimal=",", index=False)
    review[25:].to_csv("b.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    facts = run("fit", *ARGUMENTS, "--verified", "a.csv", "--verified", "b.csv", "--json").json
    assert facts["verified_labels"] == 40
    assert facts["noise_rate"] == pytest.approx(0.15, abs=0.03)
    suggested = load(facts["model"]).suggested_labels_[review["bottle"]]
    np.testing.assert_array_equal(suggested, CLEAN["cultivar"][review["bottle"]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bottle,verified_label\n0001,\n", "'verified_label' is empty"),
        ("bottle,verified_label\n0001,Merlot\n", "row 2, column 'verified_label': 'Merlot' is not"),
        ("bottle,verified_label\n9999,Barolo\n", "'9999' matches no labeled rows"),
        ("bottle,verified_label\n1,Barolo\n1,Grignolino\n", "contradicts an earlier entry"),
        ("bottle,label,verified_label\n1,other,Grignolino\n", "differs from this bottle's label"),
        ("row,verified_label\n2,Barolo\n", "bottle"),
    ],
)
def test_an_invalid_review_file_is_rejected(text, expected):
    Path("review.csv").write_text(text)
    assert expected in refusal("fit", *ARGUMENTS, "--verified", "review.csv")


def test_the_review_file_is_not_overwritten_by_the_next_round():
    Path("review.csv").write_text("bottle,verified_label\n1,Barolo\n")
    options = "--verified", "review.csv", "--review", 5, "--out", "review.csv"
    assert "review.csv" in refusal("audit", *ARGUMENTS, *options)


def test_regression_targets_are_listed_with_their_interval():
    CLEAN.assign(alcohol=CLEAN["alcohol"] * np.where(CLEAN.index == 7, 10, 1)).to_csv("t.csv")
    arguments = "t.csv", "--target", "alcohol", "--regress", "--id", "bottle"
    (record,) = run("audit", *arguments).records
    assert record["bottle"] == "0007"
    assert float(record["lower"]) < CLEAN["alcohol"][7] < float(record["upper"])
    assert "class label" in refusal("audit", *arguments, "--review", 5)
    assert "class label" in refusal("fit", *arguments, "--verified", "noisy.csv")
