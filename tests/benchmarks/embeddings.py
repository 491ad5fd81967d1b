"""The default fit on sentence embeddings and on sparse text, beside tuned logistic regression."""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from metricframe import MetricClassifier, MetricLearner
from metricframe.evaluation.noise import flip_labels


def read(folder, name):
    with np.load(Path(folder) / f"{name}.npz") as arrays:
        return {key: a.astype("f4" if key[0] == "X" else int) for key, a in arrays.items()}


def some_of_each(y, count):
    random = np.random.default_rng(0)
    drawn = [random.permutation(np.flatnonzero(y == label))[:count] for label in np.unique(y)]
    return np.sort(np.concatenate(drawn))


def compare(title, X, y, X_test, y_test):
    logistic = LogisticRegressionCV(
        alphas=[1, 0.1, 0.01, 0.001], cv=3, scoring="neg_log_loss", max_iter=200
    )
    cells = []
    for model in MetricClassifier(), logistic:
        began = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - began
        cells += [f"{100 * np.mean(model.predict(X_test) == y_test):.1f}", f"{seconds:.2f}"]
    print("|", " | ".join([title, *cells]), "|", flush=True)


def map_at_r(Z, y):
    """Average precision among as many neighbours as the row has classmates, in percent."""
    n_mates = np.bincount(y)[y] - 1
    found = NearestNeighbors(n_neighbors=n_mates.max()).fit(Z).kneighbors(return_distance=False)
    precisions = []
    for label, count, neighbors in zip(y, n_mates, found, strict=True):
        ranks = 1 + np.flatnonzero(y[neighbors[:count]] == label)
        precisions.append(np.sum(np.arange(1, len(ranks) + 1) / ranks) / count)
    return 100 * np.mean(precisions)


def dense(folder):
    data = read(folder, "banking77")
    for count in 10, None:
        rows = some_of_each(data["y"], count)
        for flips in 0, 0.3:
            title = f"`banking77`, {len(rows):,} rows, {flips:.0%} flipped"
            given = flip_labels(data["y"][rows], flips)
            compare(title, data["X"][rows], given, data["X_test"], data["y_test"])


def sparse(folder):
    data = read(folder, "pcmac")
    X, y = TfidfTransformer(sublinear_tf=True).fit_transform(data["X"]), data["y"]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    compare(f"`pcmac` as TF-IDF, {len(y):,} rows", X, y, X_test, y_test)


def unseen(folder):
    """Fit on 40 rows of each even class, and search among the test rows of the odd ones."""
    data = read(folder, "banking77")
    rows = some_of_each(data["y"], 40)
    rows, new = rows[data["y"][rows] % 2 == 0], data["y_test"] % 2 == 1
    X, y, X_new, y_new = data["X"][rows], data["y"][rows], data["X_test"][new], data["y_test"][new]
    print(f"MAP@R of cosine: {map_at_r(X_new, y_new):.1f}")
    for loss in "lmnn", "auto":
        model = MetricLearner(loss, normalize=True).fit(X, y, groups=y)
        print(f"MAP@R with loss={loss!r}: {map_at_r(model.transform(X_new), y_new):.1f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (dense, sparse, unseen)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder with banking77.npz and pcmac.npz")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    options = parser.parse_args()
    MetricClassifier().fit(np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 2)
    with threadpool_limits(1):
        for name in options.jobs:
            jobs[name](options.data)
