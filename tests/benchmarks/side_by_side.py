"""Time metricframe and a peer on the same splits, one after the other, with the same threads.

Each objective is recomputed here by brute force. A fit that takes under a second is repeated, on
both sides, and its best time kept. Compilation and imports are left out.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from datasets import split
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from metricframe import MetricClassifier, MetricLearner

SETS = ["vehicle", "digits", "mnist5k", "pendigits", "letter", "banking77", "binary"]
ONE_SOLVE = {"regularizer": None, "scale": "none", "robust": False}
REPEATS = 3


def bands(Z):
    """Runs of rows, and their squared distances to all the others."""
    for start in range(0, len(Z), 500):
        rows = np.arange(start, min(start + 500, len(Z)))
        distances = cdist(Z[rows], Z, "sqeuclidean")
        distances[np.arange(len(rows)), rows] = np.inf
        yield rows, distances


def lmnn_objective(data, factor):
    total = 0.0
    for (rows, plain), (_, learned) in zip(bands(data.X), bands(data.X @ factor.T), strict=True):
        same = data.y[rows, None] == data.y
        targets = np.argpartition(np.where(same, plain, np.inf), 3, axis=1)[:, :3]
        near, far = np.take_along_axis(learned, targets, axis=1), np.where(same, np.inf, learned)
        total += near.sum() + sum((1 + each[:, None] - far).clip(0).sum() for each in near.T)
    return total / (2 * 3 * len(data.y))


def nca_objective(data, factor):
    right = sum(
        softmax(-distances, axis=1)[data.y[rows, None] == data.y].sum()
        for rows, distances in bands(data.X @ factor.T)
    )
    return 1 - right / len(data.y)


def accuracy(data, factor):
    voter = KNeighborsClassifier(3).fit(data.X @ factor.T, data.y)
    return 100 * voter.score(data.X_test @ factor.T, data.y_test)


CONTESTS = {  # Ours, the peer, the share of labels flipped, and what judges a factor.
    "lmnn": (MetricLearner(**ONE_SOLVE), "pylmnn", 0.0, lmnn_objective),
    "lmnn-noisy": (MetricLearner(**ONE_SOLVE), "pylmnn", 0.3, lmnn_objective),
    "nca": (MetricLearner("nca", **ONE_SOLVE), "nca", 0.0, nca_objective),
    "search": (MetricClassifier(), "lmnn", 0.0, accuracy),
    "search-noisy": (MetricClassifier(), "pylmnn", 0.3, accuracy),
}


def run_ours(model, data):
    began = time.perf_counter()
    model.fit(data.X, data.y)
    return time.perf_counter() - began, model.components_


def run_peer(name, data, options):
    """A peer that is stopped counts as the time that it was given, and has no factor."""
    python = sys.executable if name == "nca" else options.peers
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(options.threads))
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "given.npz"), Path(folder, "answer.npz")
        np.savez(given, X=data.X, y=data.y)
        command = [python, Path(__file__).with_name("peer.py"), name, given, answer]
        with subprocess.Popen(command, env=os.environ | threads, stdout=subprocess.PIPE) as peer:
            peer.stdout.readline()
            try:
                peer.wait(options.limit)
            except subprocess.TimeoutExpired:
                peer.kill()
                return options.limit, None
        with np.load(answer) as arrays:
            return float(arrays["seconds"]), arrays["factor"]


def best_of(run, *arguments):
    results = [run(*arguments)]
    while results[0][0] < 1 and len(results) < REPEATS:
        results.append(run(*arguments))
    return min(results, key=lambda result: result[0])


def contest(name, options):
    model, peer, flips, judge = CONTESTS[name]
    print(f"\n{name} against {peer}, judged by {judge.__name__}")
    print("set | ours, s | peer, s | ratio | ours | peer")
    ratios = []
    for set_name in options.sets:
        data = split(options.data, set_name, flips=flips)
        run_ours(model, data)  # Compiles the loops, which differ between sets.
        ours, theirs = best_of(run_ours, model, data), best_of(run_peer, peer, data, options)
        ratios.append(theirs[0] / ours[0])
        marks = ["stopped" if f is None else f"{judge(data, f):.4f}" for _, f in (ours, theirs)]
        times = f"{ours[0]:.3f}", f"{theirs[0]:.2f}", f"{ratios[-1]:.1f}"
        print(set_name, *times, *marks, sep=" | ", flush=True)
    print(f"geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contests", nargs="+", choices=CONTESTS)
    parser.add_argument("--data", required=True, help="the folder of data sets")
    parser.add_argument("--peers", help="a Python that has pylmnn and metric-learn")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--limit", type=float, default=600, help="seconds for each peer's fit")
    options = parser.parse_args()
    with threadpool_limits(options.threads):
        for name in options.contests:
            contest(name, options)
