"""`fit` on two tables, and `match`."""

import numpy as np
import polars as pl
import pytest

from support.commands import refusal, run
from support.customers import customers

ROW_COUNT = 120


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Two tables whose ids overlap and whose headers differ, and a model fitted on their pairs."""
    directory = tmp_path_factory.mktemp("match")
    (left, right), people = customers.make_tables(ROW_COUNT, 3)
    codes = [pl.Series("card", [f"X{7919 * person:07}" for person in each]) for each in people]
    left.with_columns(codes[0]).with_row_index("key").write_csv(directory / "left.csv")
    right = right.with_columns(codes[1], plan=pl.lit("basic")).rename({"name": "Name"})
    right.with_row_index("number").write_csv(directory / "right.csv", date_format="%d.%m.%Y")
    matches = np.argwhere(people[0][:, None] == people[1])
    pl.DataFrame(matches[:40], ["key", "number"]).write_csv(directory / "pairs.csv")
    np.save(directory / "matches.npy", matches)
    fit_model(directory, "--out", directory / "model.npz")
    return directory


def list_tables(directory):
    return directory / "left.csv", directory / "right.csv"


def fit_model(directory, *options):
    ids = "--id", "key", "--right-id", "number"
    return run("fit", *list_tables(directory), *ids, "--pairs", directory / "pairs.csv", *options)


def test_match_lists_ids_probabilities_clusters_and_columns(directory, tmp_path):
    clusters_file = tmp_path / "clusters.csv"
    options = "--clusters", clusters_file
    records = run("match", directory / "model.npz", *list_tables(directory), *options).records
    assert list(records[0]) == ["left_id", "right_id", "probability", "cluster", "columns"]
    found = {(int(record["left_id"]), int(record["right_id"])) for record in records}
    assert len(found ^ set(map(tuple, np.load(directory / "matches.npy").tolist()))) <= 2
    assert sum("card +" in record["columns"] for record in records) > len(records) / 2
    clusters = {(table, id): cluster for table, id, cluster in pl.read_csv(clusters_file).rows()}
    assert len(clusters) == 2 * ROW_COUNT
    assert all(clusters["left", left] == clusters["right", right] for left, right in found)


def test_a_labeled_review_file_is_read_back(directory, tmp_path):
    review = tmp_path / "review.csv"
    run("match", directory / "model.npz", *list_tables(directory), "--review", 6, "--out", review)
    table = pl.read_csv(review)
    assert table.columns[2:6] == ["match", "probability", "left_name", "right_name"]
    labels = (table["left_card"] == table["right_card"]).scatter(0, None)
    table.with_columns(match=labels).write_csv(review)
    facts = fit_model(directory, "--pairs", review, "--out", tmp_path / "model.npz", "--json").json
    assert facts["pairs"] == 45
    assert (facts["column_types"]["card"], facts["column_types"]["born"]) == (
        "text",
        "date (trend)",
    )
    assert any("'plan', which only" in note for note in facts["notes"])


def test_other_commands_take_a_model_of_records(directory, tmp_path):
    model, left = directory / "model.npz", directory / "left.csv"
    assert run("match", model, left).out.strip() == "left_id,right_id,probability,cluster,columns"
    assert len(run("transform", model, left).records) == ROW_COUNT
    (pairs := tmp_path / "pairs.csv").write_text("a,b\n0,0\n0,1\n")
    records = run("predict", model, left, "--pairs", pairs).records
    assert [record["predicted"] for record in records] == ["true", "false"]
    assert "not an affine map" in refusal("export", model)


def test_invalid_input_is_named(directory, tmp_path):
    tables = list_tables(directory)
    assert "requires --pairs" in refusal("fit", *tables, "--target", "city")
    (pairs := tmp_path / "pairs.csv").write_text("a,b\n0,1\n1,999\n")
    error = refusal("fit", *tables, "--id", "key", "--right-id", "number", "--pairs", pairs)
    assert "'999' is no number of" in error
    error = refusal("match", directory / "model.npz", *tables, "--out", tables[1])
    assert "also uses that file" in error
