"""The commands on a table with class labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file

from metricframe import MetricClassifier, load
from support.commands import WINE, refusal, run, wine_arrays, wine_rows, write_rows

X, Y = wine_arrays()
FIT = ("fit", "wine.csv", "--target", "cultivar", "--id", "bottle", "--config", "quick.toml")


def test_fit_with_nothing_but_a_target():
    output = run("fit", WINE, "--target", "cultivar").out
    lines = {line[:12].strip(): line[12:] for line in output.splitlines()}
    model = load("wine.model.npz")
    found = model.validation_
    assert "178 rows, 13 columns, 3 classes" in lines["Data"]
    assert f"accuracy {found['accuracy']:.1%} ± " in lines["Validation"]
    assert f"(Euclidean {found['euclidean_accuracy']:.1%})" in lines["Validation"]
    assert f"alpha {model.alpha_:.3g}" in lines["Chosen"]
    assert model.feature_names_in_[model.feature_importances_.argmax()] in lines["Top columns"]


def test_the_model_is_the_one_that_python_fits():
    direct = MetricClassifier(alpha=0.3, scale="standard", robust=False).fit(X, Y)
    model, frame = load("model.npz"), pd.read_csv(WINE).drop(columns="cultivar")
    np.testing.assert_allclose(
        cdist(*[model.transform(frame)] * 2), cdist(*[direct.transform(X)] * 2), atol=1e-3
    )
    np.testing.assert_equal(model.predict(frame), direct.predict(X))


def test_json_is_strict_and_warnings_are_plain_lines(folder):
    (folder / "quick.toml").write_text('alpha = 1e-3\nmax_iter = 1\nscale = "none"\nrobust = false')
    result = run(*FIT, "--json")
    assert result.json["converged"] is False
    assert sum(result.json["importances"].values()) == pytest.approx(1)
    assert result.err.startswith("warning: The solver stopped")
    (folder / "quick.toml").write_text("alpha = inf")
    assert run(*FIT, "--json").json["alpha"] == "inf"


def test_transform_matches_columns_by_name():
    model, frame = load("model.npz"), pd.read_csv("wine.csv")
    frame[frame.columns[::-1]].assign(extra="?").to_csv("new.csv", index=False)
    run("transform", "model.npz", "new.csv", "--out", "z.csv")
    found = pd.read_csv("z.csv", index_col="bottle")
    np.testing.assert_allclose(found, (X - model.mean_) @ model.components_.T, atol=1e-12)
    assert found.index[5] == "w5"
    frame.drop(columns=["hue", "ash"]).to_csv("new.csv", index=False)
    assert "'ash', 'hue'" in refusal("transform", "model.npz", "new.csv")


def test_export_keeps_every_neighbour_of_data_far_from_zero():
    far = X / X.std(axis=0) + 1e7
    np.savez("far.npz", X=np.asfortranarray(far), y=Y)
    run("fit", "far.npz", "--config", "quick.toml", "--out", "far.model")
    run("transform", "far.model", "far.npz", "--out", "z.npy")
    run("export", "far.model", "--out", "map.npz")
    Z, affine = np.load("z.npy"), np.load("map.npz")
    exact = far @ affine["components"].T + affine["bias"]
    assert (Z.dtype, Z.flags.c_contiguous) == (np.float32, True)
    np.testing.assert_allclose(Z, exact, atol=1e-5)
    np.testing.assert_equal(cdist(Z, Z).argsort()[:, :6], cdist(exact, exact).argsort()[:, :6])
    assert run("export", "far.model").json["mean"] == affine["mean"].tolist()


def test_predict():
    rows = run("predict", "model.npz", "wine.csv", "--probabilities", "--json").json
    assert np.mean([row["predicted"] for row in rows] == Y) > 0.97
    assert (rows[0]["bottle"], rows[0]["probability"]) == ("w0", rows[0]["probability_Barolo"])


def test_neighbors_among_the_training_rows():
    np.save("queries.npy", queries := X[::30] * 1.01)
    model = load("model.npz")
    exact = cdist(queries @ model.components_.T, X @ model.components_.T)
    lines = run("neighbors", "model.npz", "queries.npy", "-k", 2).records
    expected = exact.argsort()[:, :2].ravel()
    assert [(r["neighbor"], r["label"]) for r in lines] == [(f"w{n}", Y[n]) for n in expected]
    assert float(lines[1]["distance"]) == pytest.approx(np.sort(exact[0])[1], rel=1e-4)


def test_a_metric_alone_holds_no_rows_and_still_finds_neighbours():
    run(*FIT, "--metric-only", "--out", "metric.npz")
    with np.load("metric.npz") as arrays:
        assert not any(
            (a.ndim == 2 and len(a) == len(X)) or "w5" in str(a) for a in arrays.values()
        )
    assert "--metric-only" in refusal("predict", "metric.npz", "wine.csv")
    Z = X @ load("metric.npz").components_.T
    lines = run("neighbors", "metric.npz", "wine.csv", "-k", 1).records
    assert [line["neighbor"] for line in lines] == [f"w{n}" for n in cdist(Z, Z).argsort()[:, 1]]
    first = run("neighbors", "metric.npz", "wine.csv", "--among", WINE).records[0]
    assert (first["neighbor"], float(first["distance"])) == ("2", 0)


def test_a_model_fitted_in_python_without_names():
    MetricClassifier(alpha=np.inf, scale="standard").fit(X, Y.astype(object)).save("bare.npz")
    assert "--drop" in refusal("predict", "bare.npz", WINE)
    assert (
        run("predict", "bare.npz", WINE, "--drop", "cultivar").records[0]["predicted"] == "Barolo"
    )


@pytest.mark.parametrize("model", ["model.npz", "numbered.npz", "bare.npz"])
def test_no_training_row_is_its_own_neighbour(model):
    run("fit", WINE, "--target", "cultivar", "--config", "quick.toml", "--out", "numbered.npz")
    MetricClassifier(alpha=np.inf, scale="standard").fit(X, Y).save("bare.npz")
    Z = X @ load(model).components_.T
    words = "neighbors", model, "wine.csv", "--id", "bottle", "--drop", "cultivar", "-k", 2
    expected = cdist(Z, Z).argsort()[:, 1:3].ravel()
    assert [line["neighbor"] for line in run(*words).records] == [f"w{n}" for n in expected]


def test_positions_do_not_pass_for_ids():
    MetricClassifier(alpha=np.inf, scale="standard").fit(X[::-1], Y[::-1]).save("bare.npz")
    line = run("neighbors", "bare.npz", "wine.csv", "--id", "bottle", "--drop", "cultivar").records[
        0
    ]
    assert (line["bottle"], line["neighbor_position"], "neighbor" in line) == ("w0", "177", False)


def test_a_file_with_no_header_and_a_separator_of_its_own(folder):
    write_rows("wine.data", wine_rows()[1:], delimiter=":")
    fit = "fit", "wine.data", "--target", 14, "--config", "quick.toml", "--report", "report.html"
    assert "--separator" in refusal(*fit)
    assert "--no-header" in refusal(*fit, "--separator", ":")
    assert run(*fit, "--separator", ":", "--no-header", "--json").json["rows"] == 178
    assert "--no-header" in (folder / "report.html").read_text("utf-8")


def test_every_command_takes_libsvm(folder):
    labels = np.unique(Y, return_inverse=True)[1]
    dump_svmlight_file(X, labels, "wine.svm", zero_based=False)
    facts = run("fit", "wine.svm", "--config", "quick.toml", "--report", "report.html", "--json")
    assert set(facts.json["importances"]) == set(map(str, range(1, 14)))
    found = run("predict", "wine.model.npz", "wine.svm", "--json").json
    assert np.mean([line["predicted"] for line in found] == labels) > 0.97
    run("transform", "wine.model.npz", "wine.svm", "--out", "z.npy")
    np.testing.assert_allclose(np.load("z.npy"), load("wine.model.npz").transform(X), atol=1e-5)
    assert len(run("neighbors", "wine.model.npz", "wine.svm", "-k", 1, "--explain").records) == 178
    assert len(run("audit", "wine.svm", "--config", "quick.toml", "--all").records) == 178
    assert run("crosscheck", "wine.svm", "--config", "quick.toml", "--json").json["passed"]
    (folder / "study.toml").write_text('data = "wine.svm"\nlosses = ["mahal"]\nrepeats = 2\n')
    assert "mahal" in run("compare", "study.toml", "--jobs", 1).out


def test_audit_finds_changed_labels_and_keeps_formulas_as_text(folder):
    rows = [[cell.replace("Barbera", "=1+1") for cell in row] for row in wine_rows()]
    for line in 10, 25, 40:
        rows[line - 1][-1] = "=1+1"
    write_rows("changed.csv", rows)
    (folder / "quick.toml").write_text('alpha = 10\nscale = "standard"')
    found = run("audit", "changed.csv", "--target", "cultivar", "--config", "quick.toml").records
    worst = {(line["row"], line["label"], line["likelier_label"]) for line in found[:4]}
    assert worst >= {(str(line), "'=1+1", "Barolo") for line in (10, 25, 40)}
    trust = [float(line["trust"]) for line in found]
    assert trust == sorted(trust)


def test_the_report_holds_the_command(folder):
    run(*FIT, "--report", "report.html")
    assert "metricframe " + " ".join(FIT) in (folder / "report.html").read_text("utf-8")


def test_crosscheck():
    found = run("crosscheck", *FIT[1:], "--json").json
    assert (found["kind"], found["passed"]) == ("A", True)
