"""Test accuracy of `MetricClassifier()` and of tuned baselines, with noisy training data."""

import argparse
import warnings
from collections import defaultdict

import numpy as np
from datasets import split
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from metricframe import MetricClassifier
from metricframe.evaluation.noise import corrupt

MAX_ROWS = 1200
SUITES = {  # Each set's name, its columns of junk, and its number of seeds.
    "main": [
        *[("iris", 0, 10), ("wine", 0, 10), ("wine", 30, 5), ("vehicle", 0, 3), ("digits", 0, 2)],
        *[("orl", 0, 3), ("mnist5k", 0, 1), ("pendigits", 0, 2), ("leukemia", 0, 10)],
        ("isolet", 0, 1),
    ],
    "untuned": [("letter", 0, 3), ("yale", 0, 10)],
    "iris": [("iris", 0, 30)],
}
FOLDS = KFold(5, shuffle=True, random_state=0)


def tuned_vote():
    sizes = {"n_neighbors": [1, 3, 5, 9, 15, 25]}
    return GridSearchCV(KNeighborsClassifier(), sizes, cv=FOLDS)


METHODS = {
    "metricframe": MetricClassifier,
    "linear": lambda: MetricClassifier(features="linear"),
    "kernel": lambda: MetricClassifier(features="kernel"),
    "euclidean": tuned_vote,
    "svm": lambda: GridSearchCV(SVC(), {"C": [0.1, 1, 10, 100]}, cv=FOLDS),
    "lda": lambda: make_pipeline(
        LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto"), tuned_vote()
    ),
    "nca": lambda: make_pipeline(NeighborhoodComponentsAnalysis(random_state=0), tuned_vote()),
}
USUAL_METHODS = ["metricframe", "euclidean", "svm", "lda", "nca"]


def trial(options, name, junk, seed, kind, level):
    warnings.simplefilter("ignore")
    data = split(options.data, name, seed, level * (kind == "flips"), MAX_ROWS, junk)
    X, y = (data.X, data.y) if kind == "flips" else corrupt(kind, data.X, data.y, level, seed)
    found = {}
    for method in options.methods:
        model = METHODS[method]().fit(X, y)
        found[method] = model.score(data.X_test, data.y_test)
        if method == "metricframe" and level and kind in ("flips", "confusions"):
            found["trust AUC"] = roc_auc_score(y == data.y_true, model.label_trust_)
    return f"{name} + {junk} junk" if junk else name, found


def table(options, kind, level):
    results = Parallel(options.jobs)(
        delayed(trial)(options, name, junk, seed, kind, level)
        for name, junk, seeds in SUITES[options.suite]
        for seed in range(seeds)
    )
    by_set = defaultdict(list)
    for name, found in results:
        by_set[name].append(list(found.values()))
    means = {name: 100 * np.mean(rows, axis=0) for name, rows in by_set.items()}
    print(f"\n{kind} {level}", *results[0][1], sep=" | ")
    for name, row in {**means, "mean": np.mean(list(means.values()), axis=0)}.items():
        print(name, *(f"{value:.1f}" for value in row), sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("noises", nargs="+", help="flips=0.3, confusions=, features= or outliers=")
    parser.add_argument("--data", required=True, help="the folder of data sets")
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=USUAL_METHODS)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for noise in options.noises:
        kind, level = noise.split("=")
        table(options, kind, float(level))
