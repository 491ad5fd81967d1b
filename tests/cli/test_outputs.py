"""Tags and several target columns on the command line."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import metricframe
from support.commands import refusal, run

pytestmark = pytest.mark.filterwarnings("ignore:Possible target leakage")

X = np.random.default_rng(0).normal(size=(90, 2))
TAGS, NAMES = X > 0, np.array(["big", "red"])
FEATURES = {"id": [f"r{row}" for row in range(90)], "a": X[:, 0], "b": X[:, 1]}
TAG_LISTS = [NAMES[row].tolist() for row in TAGS]
QUICK = ["--id", "id", "--config", "quick.toml", "--out", "outputs.npz"]


@pytest.fixture(autouse=True)
def files(folder):
    pl.DataFrame(FEATURES | {"tags": ["; ".join(row) for row in TAG_LISTS]}).write_csv("tags.csv")
    pl.DataFrame(FEATURES | {"tags": TAG_LISTS}).write_parquet("tags.parquet")
    pl.DataFrame(FEATURES | {"big": TAGS[:, 0], "red": 1 * TAGS[:, 1]}).write_csv("columns.csv")
    pl.DataFrame(FEATURES | {"u": X.sum(axis=1), "v": 100 * X[:, 1]}).write_csv("targets.csv")
    Path("new.csv").write_text("id,a,b,tags,v,u\nn1,1,1,Red;big,100,2\nn2,-1,-1,,-100,-2\n")


def test_every_file_of_tags_gives_the_same_probabilities():
    found = []
    for arguments in (
        ["tags.csv", "--target", "tags", "--tag-separator", ";"],
        ["tags.parquet", "--target", "tags"],
        ["columns.csv", "--target", "big,red"],
    ):
        assert "2 columns, 2 tags" in run("fit", *arguments, *QUICK).out
        records = run("predict", "outputs.npz", "new.csv", "--probabilities").records
        found.append([[row[f"probability_{name}"] for name in NAMES] for row in records])
    assert found[0] == found[1] == found[2]
    assert [(row["predicted_big"], row["predicted_red"]) for row in records] == [
        ("1", "1"),
        ("0", "0"),
    ]


def test_tags_are_predicted_and_added_as_the_file_writes_them():
    run("fit", "tags.csv", "--target", "tags", "--tag-separator", ";", *QUICK)
    predicted = run("predict", "outputs.npz", "new.csv").records
    assert [row["predicted"] for row in predicted] == ["big;red", ""]
    assert run("neighbors", "outputs.npz", "new.csv", "-k", 1).records[0]["label"] == "big;red"
    run("add", "outputs.npz", "new.csv")
    assert metricframe.load("outputs.npz").suggested_labels_[-2:].tolist() == [[1, 1], [0, 0]]
    Path("other.csv").write_text("id,a,b,tags\nn3,1,1,blue\n")
    assert "new tag 'blue'" in refusal("add", "outputs.npz", "other.csv")


def test_several_targets_are_matched_by_name_and_get_intervals():
    assert "2 targets" in run("fit", "targets.csv", "--target", "u", "--target", "v", *QUICK).out
    row = run("predict", "outputs.npz", "new.csv", "--interval", 0.9).records[0]
    assert [float(row["predicted_u"]), float(row["predicted_v"])] == pytest.approx([2, 100], 0.3)
    assert float(row["lower_v"]) < float(row["predicted_v"]) < float(row["upper_v"])
    run("add", "outputs.npz", "new.csv")
    assert metricframe.load("outputs.npz").model_.reference_set.targets[-1].tolist() == [-2, -100]


def test_the_audit_names_the_row_and_the_output():
    table = pl.read_csv("targets.csv")
    table[11, "v"] = 1e4
    table.write_csv("targets.csv")
    [line] = run("audit", "targets.csv", "--target", "u,v", *QUICK[:4], "--top", 1).records
    assert (line["id"], line["output"], float(line["target"])) == ("r11", "v", 1e4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "targets.csv", "--target", "u,v", "--classify"], "is not 0 or 1"),
        (["fit", "targets.csv", "--target", "u,v", "--tag-separator", ";"], "exactly one"),
        (["fit", "tags.csv", "--target", "tags", "--tag-separator", ";", "--regress"], "--regress"),
        (["audit", "columns.csv", "--target", "big,red", "--review", 5], "one class label"),
    ],
)
def test_contradictory_options_are_named(arguments, message):
    assert message in refusal(*arguments)


@pytest.mark.parametrize(("file", "names"), [("columns.csv", "big,red"), ("targets.csv", "u,v")])
def test_the_report_names_each_output(file, names):
    run("fit", file, "--target", names, *QUICK, "--report", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert all(f">{name}<" in page for name in names.split(","))
