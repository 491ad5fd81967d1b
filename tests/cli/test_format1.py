"""Models that version 0.1.0's command line fitted on a mixed table, beside what it answered."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metricframe import load
from metricframe.files.dataset import read_for
from support.commands import run

KEPT = Path(__file__).parents[1] / "files" / "models" / "format1-commands"
MODEL, NEW = KEPT / "classifier.npz", KEPT / "new.csv"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("predict.csv", ["predict", MODEL, NEW]),
        ("transform.csv", ["transform", MODEL, NEW]),
        ("judged.csv", ["predict", KEPT / "pairs.npz", NEW, "--pairs", KEPT / "pairs.csv"]),
    ],
)
def test_the_commands_answer_as_they_did(answer, words):
    run(*words, "--out", "found.csv")
    pd.testing.assert_frame_equal(pd.read_csv("found.csv"), pd.read_csv(KEPT / answer), atol=1e-5)


def test_the_neighbours_are_the_same_but_for_the_row_itself():
    then = pd.read_csv(KEPT / "neighbors.csv").query("name != neighbor").groupby("name", sort=False)
    found = run("neighbors", MODEL, NEW, "-k", 1).records
    assert [line["neighbor"] for line in found] == then["neighbor"].first().tolist()


def test_the_export_is_the_same():
    found = run("export", MODEL).json
    for name, array in np.load(KEPT / "export.npz").items():
        assert found[name] == (array.tolist() if name == "columns" else pytest.approx(array))


def test_python_answers_as_the_commands_did():
    model, expected = load(MODEL), pd.read_csv(KEPT / "predict.csv")["probability"]
    for rows in read_for(model, NEW).features, pd.read_csv(NEW):
        np.testing.assert_allclose(model.predict_proba(rows).max(axis=1), expected, atol=1e-5)
