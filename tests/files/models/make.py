"""Writes a model of each kind in the current format, with what it answers.

Run it once when `model.archive.FORMAT` changes, and keep the directories of the formats before:

    PYTHONPATH=tests python tests/files/models/make.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

import metricframe as mf
from metricframe.kernel import toy_data
from metricframe.model.archive import FORMAT
from support.tables import customers

QUICK = {"alpha": [0.1, 1], "scale": "standard"}


def write_models(folder):
    folder.mkdir(exist_ok=True)
    answers = _on_arrays(folder) | _on_a_table(folder)
    np.savez(folder / "answers.npz", **answers)


def _on_arrays(folder):
    rows, pairs, tuples = toy_data("labels"), toy_data("pairs"), toy_data("tuples")
    X, labels = rows.X, np.array(["a", "b"])[rows.y]
    answers = {"X": X}
    for model, question in [
        (mf.MetricLearner(**QUICK).fit(X, labels), None),
        (mf.MetricClassifier(**QUICK).fit(X, labels), X),
        (mf.MetricRegressor(**QUICK).fit(X, X[:, 0] + X[:, 1]), X),
        (mf.PairLearner(**QUICK).fit(pairs.pairs, pairs.similar, X=X), X[pairs.pairs]),
        (mf.RankingLearner(**QUICK).fit(tuples.tuples, X=X), X[tuples.tuples]),
    ]:
        kind = model.kind
        model.save(folder / f"{kind}.npz")
        answers[f"{kind}_embedding"] = model.transform(X)
        if question is not None:
            answers |= {f"{kind}_question": question, f"{kind}_answer": model.predict(question)}
    return answers


def _on_a_table(folder):
    """A classifier for each feature map. Their question is the file table.csv."""
    customers(12, seed=1).drop(columns=["spend", "left"]).to_csv(folder / "table.csv", index=False)
    new, table = (
        pd.read_csv(folder / "table.csv", index_col="name"),
        customers(60).set_index("name"),
    )
    answers = {}
    for features in "linear", "curves", "kernel", "splines":
        settings = {} if features == "splines" else {"n_components": 4, **QUICK}
        model = mf.MetricClassifier(features=features, **settings)
        model.fit(table[new.columns], table["left"]).save(folder / f"table-{features}.npz")
        answers |= {
            f"table-{features}_embedding": model.transform(new),
            f"table-{features}_answer": model.predict_proba(new),
            f"table-{features}_novelty": model.novelty(new),
            f"table-{features}_nearest": model.kneighbors(new, 1, names=True)[1],
        }
    return answers


if __name__ == "__main__":
    write_models(Path(__file__).with_name(f"format{FORMAT}"))
