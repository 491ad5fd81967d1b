"""The default fit on large synthetic data: its time, its memory and its accuracy."""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from metricframe import MetricClassifier
from metricframe.evaluation.noise import flip_labels

TELLING, NUISANCE = 32, 32
TEST_ROWS = 2000


def fill(X, classes, seed):
    """Overlapping classes in a few directions, wider nuisance in others, and noise in all."""
    shared = np.random.default_rng(0)
    centres = 0.9 * shared.normal(size=(classes, TELLING))
    axes = np.linalg.qr(shared.normal(size=(X.shape[1], TELLING + NUISANCE)))[0].T.astype("f4")
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=len(X))
    for start in range(0, len(X), 10_000):
        labels = y[start : start + 10_000]
        hidden = np.c_[centres[labels], 2 * random.normal(size=(len(labels), NUISANCE))]
        noise = random.standard_normal((len(labels), X.shape[1]), dtype="f4")
        X[start : start + 10_000] = hidden.astype("f4") @ axes + noise
    return X, y


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - began


def best_euclidean(X, y, X_test, y_test):
    """With k chosen on the test rows themselves, which can only flatter it."""
    voters = y[NearestNeighbors(n_neighbors=101).fit(X).kneighbors(X_test, return_distance=False)]
    return max(
        np.mean([np.bincount(row[:k]).argmax() for row in voters] == y_test)
        for k in (1, 5, 11, 25, 51, 101)
    )


def measure(rows, options, folder):
    path, shape = Path(folder, f"{rows}.npy"), (rows, options.columns)
    y = fill(np.lib.format.open_memmap(path, "w+", "f4", shape), options.classes, seed=1)[1]
    X, y = np.load(path, mmap_mode="r"), flip_labels(y, options.flips)
    X_test, y_test = fill(np.empty((TEST_ROWS, options.columns), "f4"), options.classes, seed=2)
    for threads in options.threads:
        with threadpool_limits(threads):
            gram = timed(np.matmul, X.T, X)[1]
            if options.memory:
                tracemalloc.start()
            model, fit = timed(MetricClassifier().fit, X, y)
            peak = f", peak {tracemalloc.get_traced_memory()[1] / 1e9:.2f} GB" * options.memory
            tracemalloc.stop()
            score, predict = timed(model.score, X_test, y_test)
        print(
            f"{rows} rows, {threads} thread(s): {fit:.1f} s ({fit / gram:.1f} × X.T @ X){peak}, "
            f"accuracy {100 * score:.1f}, {TEST_ROWS} predictions in {predict:.2f} s",
            flush=True,
        )
    print(f"Euclidean accuracy {100 * best_euclidean(X, y, X_test, y_test):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--columns", type=int, default=256)
    parser.add_argument("--classes", type=int, default=20)
    parser.add_argument("--flips", type=float, default=0.2)
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--memory", action="store_true", help="trace allocations, which is slower")
    options = parser.parse_args()
    MetricClassifier().fit(*fill(np.empty((600, 64), "f4"), 3, seed=0))  # Compile first.
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.rows:
            measure(rows, options, folder)
