"""The commands with a second file, of pairs or triplets."""

import numpy as np
import pytest

from support.commands import refusal, run, wine_arrays, write_rows

Y = wine_arrays()[1]
FIT = ("fit", "wine.csv", "--id", "bottle", "--drop", "cultivar", "--config", "quick.toml")
A, B, C = np.random.default_rng(0).integers(len(Y), size=(3, 400))


@pytest.mark.parametrize("words", [("no", "yes"), ("-1", "1")])
def test_pairs_are_answered_in_the_files_own_words(words):
    labels = np.array(words)[(Y[A] == Y[B]).astype(int)]
    rows = [[f"w{a}", f"w{b} ", label] for a, b, label in zip(A, B, labels, strict=True)]
    write_rows("pairs.csv", [["left", "right", "verdict"], *rows], delimiter=";")
    assert run(*FIT, "--pairs", "pairs.csv", "--json").json["pairs"] == 400
    found = run("predict", "wine.model.npz", "wine.csv", "--pairs", "pairs.csv").records
    assert np.mean([line["predicted"] for line in found] == labels) > 0.85
    assert (found[0]["left"], found[0]["right"]) == (f"w{A[0]}", f"w{B[0]}")
    assert "--pairs" in refusal("predict", "wine.model.npz", "wine.csv")


def test_row_numbers_are_not_confused_with_labels():
    np.save("X.npy", wine_arrays()[0])
    write_rows("pairs.csv", [["ok", "a", "b"], *np.c_[Y[A] == Y[B], A, B]])
    run("fit", "X.npy", "--pairs", "pairs.csv", "--target", "ok", "--config", "quick.toml")
    found = run("predict", "X.model.npz", "X.npy", "--pairs", "pairs.csv", "--json").json
    assert [(line["a"], line["b"]) for line in found] == list(zip(A, B, strict=True))


def test_a_file_with_no_labels_lists_matches(folder):
    rows = [[f"w{a}", f"w{b}", 1 + a % 2] for a, b in zip(A, B, strict=True) if Y[a] == Y[b]]
    write_rows("matches.csv", [["left", "right", "times"], *rows])
    fit = *FIT, "--pairs", "matches.csv", "--weights", "times", "--report", "r.html"
    assert run(*fit, "--json").json["pairs"] == len(rows)
    assert "Recall at 1" in (folder / "r.html").read_text("utf-8")
    write_rows("pairs.csv", [["a", "b"], *([f"w{a}", f"w{b}"] for a, b in zip(B, C, strict=True))])
    found = run("predict", "wine.model.npz", "wine.csv", "--pairs", "pairs.csv", "--json").json
    assert np.mean([line["predicted"] for line in found] == (Y[B] == Y[C])) > 0.75


def test_triplets():
    rows = [[f"w{n}" for n in row] for row in np.c_[A, B, C][(Y[A] == Y[B]) & (Y[A] != Y[C])]]
    write_rows("triplets.csv", [["anchor", "near", "far"], *rows])
    run(*FIT, "--tuples", "triplets.csv")
    found = run("predict", "wine.model.npz", "wine.csv", "--tuples", "triplets.csv", "--json").json
    assert np.mean([line["in_order"] for line in found]) > 0.9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,same\nw0,w1,1\nw0,w999,0\n", "row 3, column 'b': 'w999' is no bottle of wine.csv"),
        ("a,b,same\nw0,w1,1\nw0,w2,maybe\n", "row 3, column 'same': 'maybe'"),
        ("a,b,same\nw0,w1,1\nw0,w2,0\nw0,w3,-1\n", "both 0 and -1"),
        ("w0,w1,1\nw0,w2,0\n", "no header"),
        ("a\nw0\nw1\n", "2 columns of ids"),
    ],
)
def test_refusals(folder, text, message):
    (folder / "pairs.csv").write_text(text)
    assert message in refusal(*FIT, "--pairs", "pairs.csv")


def test_ids_must_be_given_and_distinct(folder):
    (folder / "pairs.csv").write_text("a,b,same\n2,3,1\n2,4,0\n")
    fit = ("fit", "wine.csv", "--pairs", "pairs.csv", "--drop", "bottle")
    assert "Give --id" in refusal(*fit)
    assert "rows 2 and 3 have the same cultivar" in refusal(*fit, "--id", "cultivar")
