"""Time each feature in Python and as a command, on a small and a large table, in CPU seconds.

Python calls run in this process, on frames. A command starts cold, reads CSV and writes its output.
Compilation is excluded from both.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
from table_scale import make_table, measure_seconds

from metricframe import MetricClassifier, MetricRegressor, PairLearner
from metricframe.report import write_report

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
TARGETS = ["label", "price", "weight", "tags"]
VERIFIED_COUNT, KNOWN_MATCH_COUNT = 100, 100


def make_frames(row_count, seed):
    """Return a table of 40 mixed columns with four targets, and three columns of raw strings."""
    generator, (X, is_rare) = np.random.default_rng(seed), make_table(row_count, seed)
    X = pl.DataFrame({name: X[name].to_numpy() for name in X}).fill_nan(None)
    X = X.with_columns(
        pl.selectors.float().round(4),
        pl.selectors.integer().replace_strict(dict(enumerate("abcdef"))),
    )
    numbers = X.select("number0", "number1", "number2").to_numpy()
    noise = generator.normal(size=(2, row_count))
    words = generator.zipf(1.3, size=(row_count, 12)) % 5000 + 5000 * is_rare[:, None] * (
        generator.random((row_count, 12)) < 0.1
    )
    minutes = np.sort(generator.integers(10**6, size=row_count))
    table = X.with_columns(
        label=np.where(is_rare, "rare", "common"),
        price=(np.sin(numbers[:, 0]) + numbers[:, 1] * numbers[:, 2] + 0.3 * noise[0]).round(3),
        weight=(np.abs(numbers[:, 0]) + 0.3 * noise[1]).round(3),
        tags=pl.Series([";".join(np.array(list("abc"))[row > 0.3]) for row in numbers]),
    )
    raw = pl.DataFrame(
        {
            "text": [" ".join(f"w{word}" for word in row) for row in words],
            "size": [f"{value:.1f} kg" for value in 50 + 10 * numbers[:, 0]],
            "time": (np.datetime64("2024-01-01T00:00") + minutes).astype(str),
        }
    )
    return table, raw


def write_inputs(row_count):
    """Write the commands' files to the current directory, and return the same data as frames."""
    (table, raw), (new, _) = make_frames(row_count, 0), make_frames(max(100, row_count // 10), 1)
    X, new_X = table.drop(TARGETS), new.drop(TARGETS)
    tables, entities = runpy.run_path(str(EXAMPLES / "make_customers.py"))["make_tables"](row_count)
    rows = np.array(np.intersect1d(*entities, return_indices=True)[1:])[:, :KNOWN_MATCH_COUNT]
    verified = table["label"].to_numpy().astype(object)
    verified[VERIFIED_COUNT:] = None
    files = {name: X.with_columns(table[name]) for name in TARGETS} | {
        "outputs": X.with_columns(table["price"], table["weight"]),
        "raw": raw.with_columns(table["label"]),
        "dated": X.with_columns(raw["time"], table["price"]),
        "new": new_X.with_columns(new["label"]),
        "left": tables[0].with_row_index("id"),
        "right": tables[1].with_row_index("id"),
        "pairs": pl.DataFrame({"left": rows[0], "right": rows[1]}),
        "verified": pl.DataFrame(
            {"row": range(2, VERIFIED_COUNT + 2), "verified_label": table["label"][:VERIFIED_COUNT]}
        ),
    }
    for name, frame in files.items():
        frame.write_csv(f"{name}.csv")
    tags = [set(filter(None, each.split(";"))) for each in table["tags"]]
    pairs = np.c_[rows[0], row_count + rows[1]]
    frames = {"X": X, "new_X": new_X, "table": table, "raw": raw, "new": new, "tables": tables}
    return SimpleNamespace(**frames, tags=tags, pairs=pairs, verified=verified)


def list_features(data):
    """Return each feature's Python call and command. Later ones use the models of earlier ones."""
    X, y, new_X, table = data.X, data.table["label"], data.new_X, data.table
    classifier, regressor, linker = MetricClassifier(), MetricRegressor(), PairLearner()
    fit_labels, use_labels = "label.csv --target label", "label.model.npz new.csv --out out.csv"
    return {
        "Fit classes": (lambda: classifier.fit(X, y), f"fit {fit_labels}"),
        "Fit a regression": (
            lambda: regressor.fit(X, table["price"]),
            "fit price.csv --target price",
        ),
        "Fit two targets": (
            lambda: MetricRegressor().fit(X, table["price", "weight"]),
            "fit outputs.csv --target price,weight",
        ),
        "Fit tags": (
            lambda: MetricClassifier().fit(X, data.tags),
            "fit tags.csv --target tags --tag-separator ;",
        ),
        "Fit with a time column": (
            lambda: MetricRegressor(time_column="time").fit(
                X.with_columns(data.raw["time"]), table["price"]
            ),
            "fit dated.csv --target price --time time",
        ),
        "Fit text, units and timestamps": (
            lambda: MetricClassifier().fit(data.raw, y),
            "fit raw.csv --target label",
        ),
        "Fit with verified labels": (
            lambda: MetricClassifier().fit(X, y, verified_labels=data.verified),
            f"fit {fit_labels} --verified verified.csv --out verified.npz",
        ),
        "Fit and select for review": (
            lambda: MetricClassifier().fit(X, y).select_for_review(100),
            f"audit {fit_labels} --review 100 --out out.csv",
        ),
        "Fit and report": (
            lambda: write_report("report.html", MetricClassifier().fit(X, y), X, y),
            f"fit {fit_labels} --report report.html",
        ),
        "Predict": (lambda: classifier.predict_proba(new_X), f"predict {use_labels}"),
        "Predict intervals": (
            lambda: regressor.predict_interval(new_X),
            "predict price.model.npz new.csv --interval 0.9 --out out.csv",
        ),
        "Novelty": (lambda: classifier.novelty(new_X), f"predict {use_labels} --reject 0.05"),
        "Transform": (lambda: classifier.transform(new_X), f"transform {use_labels}"),
        "Neighbors": (lambda: classifier.kneighbors(new_X, 5), f"neighbors {use_labels} -k 5"),
        "Neighbors within a group": (
            lambda: classifier.kneighbors(new_X, 5, within="kind1"),
            f"neighbors {use_labels} -k 5 --within kind1",
        ),
        "Explain neighbors": (
            lambda: classifier.explain(
                new_X[np.arange(len(new_X)).repeat(5)],
                X[classifier.kneighbors(new_X, 5)[1].ravel()],
            ),
            f"neighbors {use_labels} -k 5 --explain",
        ),
        "Add and predict": (
            lambda: classifier.add(new_X, data.new["label"]).predict(new_X[:1]),
            "add label.model.npz new.csv --out changed.npz",
        ),
        "Remove and predict": (
            lambda: classifier.remove([5]).predict(new_X[:1]),
            "remove label.model.npz 5 --out changed.npz",
        ),
        "Fit on matches": (
            lambda: linker.fit(data.pairs, X=pl.concat(data.tables)),
            "fit left.csv right.csv --id id --pairs pairs.csv",
        ),
        "Match two tables": (
            lambda: linker.match(*data.tables),
            "match left.model.npz left.csv right.csv --out out.csv",
        ),
    }


def measure_command(command):
    before = os.times()
    arguments = [sys.executable, "-m", "metricframe", *command.split()]
    subprocess.run(arguments, check=True, capture_output=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def measure_features(row_count):
    return {
        name: (measure_seconds(call), measure_command(command))
        for name, (call, command) in list_features(write_inputs(row_count)).items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", type=int, nargs="*", default=[300, 60_000])
    row_counts = parser.parse_args().row_counts
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for call, _ in list_features(write_inputs(3000)).values():  # To compile.
            call()
        columns = [measure_features(row_count) for row_count in row_counts]
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{t:.2f}" for each in columns for t in each[name]), "|")
