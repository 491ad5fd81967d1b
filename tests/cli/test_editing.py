"""Rejecting unfamiliar rows, and changing which rows a model holds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from metricframe import MetricClassifier, load
from metricframe.cli import program
from support.commands import WINE, refusal, run, wine_arrays

X, Y = wine_arrays()


@pytest.fixture
def roses(folder):
    """Three wines of a new class, far from all the others."""
    rows = pd.read_csv("wine.csv")[:3].assign(bottle=["r1", "r2", "r3"], cultivar="Rosé")
    rows.assign(flavanoids=[30, 30.1, 30.2]).to_csv("roses.csv", index=False)
    return "roses.csv"


def nearest(model, path):
    return [line["neighbor"] for line in run("neighbors", model, path, "-k", 1).records]


def test_a_rejected_row_has_no_prediction(roses):
    pd.concat([pd.read_csv(roses), pd.read_csv("wine.csv")[5:8]]).to_csv("new.csv", index=False)
    lines = run("predict", "model.npz", "new.csv", "--reject", 0.05).records
    assert [line["predicted"] for line in lines] == [""] * 3 + ["Barolo"] * 3
    novelty = load("model.npz").novelty(pd.read_csv("new.csv"))
    assert [float(line["novelty"]) for line in lines] == pytest.approx(novelty)
    assert "--reject" in refusal("predict", "model.npz", "new.csv", "--reject", 5)


def test_added_rows_vote_and_go_by_their_ids(roses):
    assert run("add", "model.npz", roses, "--json").json["rows"] == 181
    assert {line["predicted"] for line in run("predict", "model.npz", roses).records} == {"Rosé"}
    found = nearest("model.npz", roses)
    assert set(found) <= {"r1", "r2", "r3"}
    assert found[0] != "r1"
    assert "row 2: the id 'r1' is taken" in refusal("add", "model.npz", roses)
    assert "--id" in refusal("add", "model.npz", WINE)


def test_concurrent_commands_lose_no_rows(roses):
    def add_batch(index):
        pd.read_csv(roses).assign(bottle=[f"{index}{suffix}" for suffix in "abc"]).to_csv(
            f"batch{index}.csv", index=False
        )
        program.main(["add", "model.npz", f"batch{index}.csv"], standalone_mode=False)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_batch, range(3)))
    assert len(load("model.npz").row_weights_) == len(X) + 9


def test_a_label_joins_its_class_in_any_spelling(roses):
    pd.read_csv(roses).assign(cultivar="barolo ").to_csv(roses, index=False)
    run("add", "model.npz", roses)
    assert list(load("model.npz").classes_) == sorted(set(Y))


def test_a_removed_row_is_gone_from_the_file(folder):
    before = (folder / "model.npz").read_bytes()
    embedding = load("model.npz").embedding_[177].tobytes()
    (folder / "list.csv").write_text("bottle,trust\nw5,0.1\n")
    result = run("remove", "model.npz", "w177", "--listed", "list.csv", "--out", "less.npz")
    assert result.out == "Removed 2 rows; less.npz now holds 176.\n"
    for trace in "w177".encode("utf-32-le"), embedding:
        assert trace in before
        assert trace not in (folder / "less.npz").read_bytes()
    assert not {"w5", "w177"} & set(nearest("less.npz", "wine.csv"))
    assert "'w999'" in refusal("remove", "model.npz", "w1", "w999")
    assert (folder / "model.npz").read_bytes() == before


def test_without_ids_rows_go_by_numbers_that_are_never_given_again(roses):
    run("fit", WINE, "--target", "cultivar", "--config", "quick.toml", "--out", "m.npz")
    run("remove", "m.npz", 2, 179)
    assert "numbered 180 to 182" in run("add", "m.npz", roses).err
    assert set(nearest("m.npz", roses)) == {"180", "181", "182"}
    lines = run("neighbors", "m.npz", WINE, "-k", 1).records
    assert not any(line["neighbor"] in (line["row"], "2", "179") for line in lines)


def test_a_model_from_python_with_whole_labels(roses):
    MetricClassifier(alpha=np.inf).fit(X, np.unique(Y, return_inverse=True)[1]).save("m.npz")
    add = "add", "m.npz", roses, "--target", "cultivar", "--drop", "bottle"
    assert "'Rosé' is unlike the model's labels: 0, 1, 2" in refusal(*add)
    pd.read_csv(roses).assign(cultivar=7).to_csv(roses, index=False)
    run(*add)
    run("remove", "m.npz", 0, 180)
    model = load("m.npz")
    assert list(model.classes_) == [0, 1, 2, 7]
    assert sorted(model.model_.reference_set.first_rows) == list(range(1, 180))


def test_add_reads_the_training_weights_and_remove_reads_escaped_ids():
    table = pd.read_csv("wine.csv").assign(bottle=lambda rows: "+" + rows.bottle, count=7)
    table[:170].to_csv("train.csv", index=False)
    table[170:].to_csv("more.csv", index=False)
    options = ["--target", "cultivar", "--id", "bottle", "--config", "quick.toml"]
    run("fit", "train.csv", *options, "--weights", "count", "--out", "weighted.npz")
    assert "'count'" in refusal("add", "weighted.npz", "wine.csv")
    run("add", "weighted.npz", "more.csv")
    assert (load("weighted.npz").row_weights_ == 7).all()
    run("predict", "weighted.npz", "more.csv", "--out", "listed.csv")
    assert pd.read_csv("listed.csv").bottle[0] == "'+w170"
    assert run("remove", "weighted.npz", "--listed", "listed.csv", "--json").json["removed"] == 8


@pytest.mark.parametrize("among", [[], ["--among", "shelved.csv"]])
def test_neighbors_stay_within_a_column(among):
    table = pd.read_csv("wine.csv")
    table["shelf"] = ["own", *(["top", "middle", "bottom"] * 59)]
    table.to_csv("shelved.csv", index=False)
    run("fit", "shelved.csv", "--target", "cultivar", "--id", "bottle", "--config", "quick.toml")
    arguments = ["shelved.model.npz", "shelved.csv", "-k", 2, "--within", "shelf", *among]
    lines, shelves = run("neighbors", *arguments).records, table.set_index("bottle").shelf
    assert len(lines) == 2 * 177  # The first bottle has no other on its shelf.
    assert all(shelves[line["bottle"]] == shelves[line["neighbor"]] for line in lines)
