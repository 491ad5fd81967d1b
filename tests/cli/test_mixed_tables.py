"""A table with categories, dates and gaps: one model, on the command line and in Python."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

from metricframe import MetricClassifier, MetricRegressor, load
from support.commands import refusal, run
from support.tables import customers

TABLE, NEW = customers(), customers(40, seed=1)
COLUMNS = ["age", "income", "plan", "region", "paper", "joined"]
SETTINGS = {"alpha": 0.3, "scale": "standard", "robust": False}
COMMON = ("t.csv", "--id", "name", "--config", "quick.toml")
CLASSIFY = (*COMMON, "--target", "left", "--drop", "spend")
REGRESS = (*COMMON, "--target", "spend", "--drop", "left", "--regress")


@pytest.fixture(autouse=True)
def _files(folder):
    TABLE.to_csv("t.csv", index=False)
    NEW.to_csv("new.csv", index=False)


def answers(column, *words):
    return [line[column] for line in run(*words, "--json").json]


@pytest.mark.parametrize("features", ["linear", "curves"])
def test_a_file_gives_the_model_that_its_frame_gives(features):
    run("fit", *CLASSIFY, "--features", features)
    direct = MetricClassifier(features=features, **SETTINGS).fit(TABLE[COLUMNS], TABLE["left"])
    found = answers("probability_yes", "predict", "t.model.npz", "new.csv", "--probabilities")
    np.testing.assert_allclose(found, direct.predict_proba(NEW[COLUMNS])[:, 1], atol=1e-6)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])
def test_a_model_from_the_command_line_takes_the_raw_table_in_python(read):
    run("fit", *CLASSIFY, "--features", "curves")
    run("transform", "t.model.npz", "new.csv", "--out", "z.npy")
    written = NEW.assign(joined=pd.to_datetime(NEW["joined"]).dt.strftime("%d/%m/%Y"))
    for table in NEW, written[COLUMNS[::-1]].rename(columns={"age": " Age"}):
        table.to_csv("raw.csv", index=False)
        found = load("t.model.npz").transform(read("raw.csv"))
        np.testing.assert_allclose(found, np.load("z.npy"), atol=1e-5)
    with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'plan'"):
        load("t.model.npz").transform(NEW.drop(columns="plan"))


def test_a_model_from_python_takes_the_file_and_its_index_names_the_neighbours():
    def features(path):
        return pd.read_csv(path, index_col="name")[COLUMNS].assign(visit_id=lambda t: range(len(t)))

    model = MetricRegressor(features="curves", **SETTINGS).fit(features("t.csv"), TABLE["spend"])
    model.save("m.npz")
    new = features("new.csv")
    np.testing.assert_allclose(
        answers("predicted", "predict", "m.npz", "new.csv"), model.predict(new)
    )
    np.testing.assert_allclose(
        answers("z1", "transform", "m.npz", "new.csv"), model.transform(new)[:, 0]
    )
    nearest = model.kneighbors(new, 1, names=True)[1].ravel()
    lines = run("neighbors", "m.npz", "new.csv", "-k", 1, "--json").json
    assert [line["neighbor"] for line in lines] == list(nearest)
    assert [line["amount"] for line in lines] == list(TABLE.set_index("name")["spend"][nearest])


def test_neighbours_are_explained_from_the_training_and_added_files(folder):
    run("fit", *REGRESS, "--features", "curves")
    (more := customers(100, seed=2)).to_csv("more.csv", index=False)
    (folder / "models").mkdir()
    run("add", "t.model.npz", "more.csv", "--out", "models/m.npz")
    words = "neighbors", "models/m.npz", "new.csv", "-k", 1, "--explain", "--json"
    lines = pd.DataFrame(run(*words).json)
    neighbours = pd.concat([TABLE, more]).set_index("name").loc[lines["neighbor"]]
    parts = np.asarray(load("models/m.npz").explain(NEW, neighbours))
    shares = lines[[f"share_{name}" for name in COLUMNS]]
    np.testing.assert_allclose(shares, parts / parts.sum(axis=1, keepdims=True), atol=1e-4)
    assert lines["differs_in"][0].startswith(COLUMNS[parts[0].argmax()])
    (folder / "t.csv").rename("moved.csv")
    assert "--training" in refusal(*words)
    found = run(*words, "--training", "more.csv", "--training", "moved.csv").json
    assert pd.DataFrame(found).equals(lines)
    assert run(*words, "--among", "more.csv").json[0]["differs_in"]


def test_export_gives_the_coding_of_a_linear_model_and_refuses_curves():
    run("fit", *CLASSIFY, "--metric-only")
    exported = run("export", "t.model.npz").json
    row = NEW.dropna()[:1]
    x = row.iloc[0].to_dict() | {f"{name}={row[name].item()}": 1 for name in ("plan", "region")}
    x["joined"] = (pd.Timestamp(x["joined"]) - pd.Timestamp(0)).days
    coded = np.array([x.get(name, 0) for name in exported["columns"]], float)
    expected = load("t.model.npz").transform(row)[0]
    np.testing.assert_allclose(
        exported["components"] @ coded + exported["bias"], expected, atol=1e-9
    )
    assert exported["fill"][1] == TABLE["income"].median()
    run("fit", *CLASSIFY, "--metric-only", "--features", "curves")
    assert "--features linear" in refusal("export", "t.model.npz")


def test_amounts(folder):
    (folder / "quick.toml").write_text('estimator = "regressor"\nalpha = [0.01, 1]')
    assert "Validation   R² 0.9" in run("fit", *REGRESS[:-1]).out
    errors = answers("predicted", "predict", "t.model.npz", "new.csv") - NEW["spend"]
    assert errors.std() < 0.4 * NEW["spend"].std()
    assert "--metric-only" in refusal("fit", *REGRESS, "--metric-only")
    assert "row 2, column 'left'" in refusal("fit", *CLASSIFY, "--regress")
    assert "row" in refusal("fit", *COMMON, "--target", "plan")
    assert run("crosscheck", *REGRESS, "--json").json["passed"]


def test_weights_reach_the_fit():
    weights = np.arange(len(TABLE)) % 3
    TABLE.assign(w=weights).to_csv("t.csv", index=False)
    run("fit", *CLASSIFY, "--weights", "w", "--features", "linear")
    direct = MetricClassifier(features="linear", **SETTINGS)
    direct.fit(TABLE[COLUMNS], TABLE["left"], sample_weight=weights)
    np.testing.assert_allclose(
        load("t.model.npz").predict_proba(NEW), direct.predict_proba(NEW[COLUMNS])
    )
    TABLE.assign(w=1 - weights).to_csv("t.csv", index=False)
    assert "row 4, column 'w': '-1' is negative" in refusal("fit", *CLASSIFY, "--weights", "w")


def test_a_rare_class_that_the_columns_cannot_find_is_not_hidden_or_accused():
    labels = np.random.default_rng(5).permutation(["yes"] * 40 + ["no"] * 560)
    customers(600).assign(left=labels).to_csv("t.csv", index=False)
    words = "t.csv", "--target", "left", "--drop", "name,spend", "--features", "linear"
    summary = run("fit", *words).out
    assert "always the largest class 93.3%; AUC 0." in summary
    assert "0% for 'yes' (6.7% of rows)" in summary
    assert "Label error rate not estimated" in summary
    result = run("audit", *words)
    assert (result.records, "not estimated" in result.err) == ([], True)


def test_labels_that_were_not_judged_get_no_rate():
    assert "Not audited" in run("fit", *CLASSIFY, "--features", "linear").out


@pytest.mark.parametrize(("words", "measure"), [(CLASSIFY, "accuracy"), (REGRESS, "R²")])
def test_the_report(folder, words, measure):
    run("fit", *words, "--features", "curves", "--report", "r.html")
    assert f"Learned {measure}" in (folder / "r.html").read_text("utf-8")


@pytest.mark.parametrize("noise", ["confusions", "features", "outliers"])
def test_a_study(folder, noise):
    (folder / "study.toml").write_text(
        f'data = "t.csv"\ntarget = "left"\ndrop = ["name", "spend"]\nnoise = "{noise}"\n'
        'levels = [0.05]\nrepeats = 1\nscores = ["accuracy", "stability"]\n'
        '[settings]\nalpha = 0.01\nfeatures = "curves"\nrobust = false\n'
    )
    euclidean, learned = run("compare", "study.toml", "--jobs", 1, "--json").json
    assert learned["accuracy"] > max(0.8, euclidean["accuracy"])
    assert 0.5 < learned["stability"] < 1
