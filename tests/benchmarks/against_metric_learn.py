"""Each algorithm beside metric-learn's: the objective that it reaches, its accuracy and its time.

    python tests/benchmarks/against_metric_learn.py objectives --data FOLDER --peers PYTHON
    python tests/benchmarks/against_metric_learn.py defaults --data FOLDER --peers PYTHON

The objectives are written out here from the papers, so that neither side scores itself.
"""

import argparse
import json
import pickle
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from datasets import split
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.neighbors import KNeighborsClassifier

from metricframe import MetricLearner
from metricframe.kernel import (
    Amounts,
    Labels,
    Pairs,
    Problem,
    Stopping,
    Tuples,
    choose_solver,
    installed,
)
from metricframe_plugins.losses.lfda import compute_local_scatters
from metricframe_plugins.losses.tuples.scml import find_nearest_triplets

SUPERVISED = {
    "covariance": ("Covariance", {}),
    "lfda": ("LFDA", {}),
    "rca": ("RCA_Supervised", {}),
    "mmc": ("MMC_Supervised", {}),
    "mmc-diagonal": ("MMC_Supervised", {"diagonal": True}),
    "sdml": ("SDML_Supervised", {}),
    "lsml": ("LSML_Supervised", {}),
    "scml": ("SCML_Supervised", {}),
}
BARE = {"regularizer": None, "scale": "none", "robust": False}
N_CONSTRAINTS = 1000
FISHER_RANK = 2
SPARSITY, BETA = 0.01, 1e-5  # the defaults of both libraries


def peer(python, name, settings, *arguments):
    """metric-learn's factor and seconds, or None if it fails."""
    settings = {key: np.asarray(value).tolist() for key, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "in"), Path(folder, "out")
        given.write_bytes(pickle.dumps((name, settings, [a.tolist() for a in arguments])))
        script = Path(__file__).with_name("peer_metric_learn.py")
        subprocess.run([python, "-E", script, given, answer], check=True)
        found = json.loads(answer.read_text())
    return None if "error" in found else (np.array(found["factor"]), found["seconds"])


def ours(spec, data, rank=None, tol=Stopping.tol):
    """Our factor and seconds for the loss alone."""
    for _ in range(2):  # The first run loads the compiled loops.
        began = time.process_time()
        term = installed().create("loss", spec).bind(data)
        problem = Problem(term, (), term.start(), term.scatter(), rank)
        factor = choose_solver("auto", problem).solve(problem, Stopping(tol)).factor
    return factor, time.process_time() - began


def draw_pairs(y):
    """As many random similar pairs as dissimilar ones, the similar first."""
    pairs = np.random.default_rng(0).permutation(np.c_[np.triu_indices(len(y), 1)])
    same = y[pairs[:, 0]] == y[pairs[:, 1]]
    return np.r_[pairs[same][:N_CONSTRAINTS], pairs[~same][:N_CONSTRAINTS]]


def problems(X, y):
    """By name: our arguments, metric-learn's for the same problem, and the objective."""
    pairs, signs = draw_pairs(y), np.repeat([1, -1], N_CONSTRAINTS)
    quadruplets = np.c_[pairs[signs > 0], pairs[signs < 0]]
    rows, paired = Labels(X, y), Pairs(X, pairs, signs > 0)
    triplets = find_nearest_triplets(rows, 3, 10)
    basis = installed().create("loss", "scml").bind(rows).basis()
    balance = installed().create("loss", {"name": "sdml", "prior": "identity"}).bind(paired)
    balance = balance.tilted.balance
    bounds = installed().create("loss", "itml").bind(paired).bounds
    within, between = compute_local_scatters(rows, 7)
    residuals = X - np.array([X[y == label].mean(axis=0) for label in y])
    amounts = (y - y.mean()) / y.std()

    def lengths(L, pairs, X=X):
        return np.linalg.norm((X[pairs[:, 0]] - X[pairs[:, 1]]) @ L.T, axis=1)

    def divergence(L):
        return np.sum(L**2) - np.linalg.slogdet(L.T @ L)[1] - X.shape[1]

    def lfda(L):
        return -np.trace(np.linalg.solve(L @ within @ L.T, L @ between @ L.T))

    def rca(L):  # at a determinant of 1
        return np.mean((residuals @ L.T) ** 2) / np.exp(np.linalg.slogdet(L.T @ L)[1] / len(L))

    def mmc(L):  # at a mean dissimilar distance of 1
        return np.mean(lengths(L, pairs[signs > 0]) ** 2) / lengths(L, pairs[signs < 0]).mean() ** 2

    def itml(L):  # with each bound's slack solved for
        ratios = lengths(L, pairs) ** 2 / np.where(signs > 0, *bounds)
        ratios = np.where((ratios > 1) == (signs > 0), ratios, 1)
        return (divergence(L) + np.sum(ratios - np.log(ratios) - 1)) / len(pairs)

    def sdml(L):
        off_diagonal = np.abs(L.T @ L).sum() - np.sum(L**2)
        return divergence(L) + balance * signs @ lengths(L, pairs) ** 2 + SPARSITY * off_diagonal

    def lsml(L):
        missed = lengths(L, quadruplets[:, :2]) - lengths(L, quadruplets[:, 2:])
        return np.mean(missed.clip(0) ** 2) + divergence(L)

    def scml(L):
        near, far = (lengths(L, side, triplets.X) ** 2 for side in np.hsplit(triplets.tuples, 2))
        return np.mean((1 + near - far).clip(0)) + BETA * np.sum(L**2)

    def mlkr(L):
        distances = cdist(X @ L.T, X @ L.T, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
        return np.mean((softmax(-distances, axis=1) @ amounts - amounts) ** 2)

    return {
        "lfda": (
            ("lfda", rows, FISHER_RANK),
            ("LFDA", {"n_components": FISHER_RANK, "k": 7}, X, y),
            lfda,
        ),
        "rca": (("rca", rows), ("RCA", {}, X, y), rca),
        "mmc": (("mmc", paired), ("MMC", {}, X[pairs], signs), mmc),
        "mmc-diagonal": (
            ({"name": "mmc", "diagonal": True}, paired),
            ("MMC", {"diagonal": True}, X[pairs], signs),
            mmc,
        ),
        "itml": (("itml", paired), ("ITML", {}, X[pairs], signs, np.array(bounds)), itml),
        "sdml": (
            ({"name": "sdml", "prior": "identity"}, paired),
            ("SDML", {"balance_param": balance}, X[pairs], signs),
            sdml,
        ),
        "lsml": (
            ({"name": "lsml", "prior_weight": 1}, Tuples(X, quadruplets)),
            ("LSML", {}, X[quadruplets]),
            lsml,
        ),
        "scml": (
            ("scml", rows),
            ("SCML", {"basis": basis}, triplets.X[triplets.tuples[:, [0, 1, 3]]]),
            scml,
        ),
        "mlkr": (("mlkr", Amounts(X, amounts)), ("MLKR", {}, X, amounts), mlkr),
    }


def varying(data):
    """Without constant columns, on which several of metric-learn's classes fail."""
    columns = data.X.std(axis=0) > 0
    return data.X[:, columns], data.X_test[:, columns]


def objectives(options):
    print("| Loss | Set | Objective | At tol=1e-6 | metric-learn's | Seconds | metric-learn's |")
    for name in options.sets:
        data = split(options.data, name)
        for loss, (own, other, objective) in problems(varying(data)[0], data.y).items():
            if loss in options.losses:
                (factor, seconds), theirs = ours(*own), peer(options.peers, *other)
                value = f"{objective(theirs[0]):.5g}" if theirs else "fails"
                times = f"{seconds:.3f} | {theirs[1]:.3f}" if theirs else f"{seconds:.3f} |"
                reached = f"{objective(factor):.5g} | {objective(ours(*own, tol=1e-6)[0]):.5g}"
                print(f"| {loss} | {name} | {reached} | {value} | {times} |", flush=True)


def one_split(options, name, loss, seed):
    """Accuracies (ours, theirs) and seconds (ours, ours bare, theirs); NaN where theirs fails."""
    data, (peer_name, settings) = split(options.data, name, seed), SUPERVISED[loss]
    (X, X_test), y = varying(data), data.y
    spec = {"name": loss.partition("-")[0], **settings}

    def accuracy(factor):
        vote = KNeighborsClassifier(3).fit(X @ factor.T, y)
        return 100 * vote.score(X_test @ factor.T, data.y_test)

    def fit(**others):
        began = time.process_time()
        return MetricLearner(spec, **others).fit(X, y).components_, time.process_time() - began

    # Two of metric-learn's defaults fail on these sets, so it is given settings that work.
    if loss == "rca":
        settings = {"n_chunks": len(X) // 6, "chunk_size": 5}
    if loss == "sdml":
        settings = {"balance_param": 1e-5, "prior": "covariance"}
    fit(**BARE)  # The first run loads the compiled loops.
    (factor, seconds), bare_seconds = fit(), fit(**BARE)[1]
    theirs = peer(options.peers, peer_name, settings, X, y)
    their_accuracy, their_seconds = (accuracy(theirs[0]), theirs[1]) if theirs else (np.nan,) * 2
    return accuracy(factor), their_accuracy, seconds, bare_seconds, their_seconds


def defaults(options):
    print("| Loss | Set | Accuracy | Theirs | Error | Seconds | Bare | Theirs | It fails |")
    for loss in (loss for loss in options.losses if loss in SUPERVISED):
        for name in options.sets:
            runs = [one_split(options, name, loss, seed) for seed in range(options.splits)]
            runs = np.array(runs)
            both = runs[~np.isnan(runs[:, 1])]  # Means are over the splits where both have a fit.
            error = np.std(both[:, 0] - both[:, 1], ddof=1) / np.sqrt(len(both))
            figures = np.insert(both.mean(axis=0), 2, error)
            cells = " | ".join(map("{:.{}f}".format, figures, [1, 1, 1, 2, 3, 3], strict=False))
            print(f"| {loss} | {name} | {cells} | {len(runs) - len(both)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=["objectives", "defaults"])
    parser.add_argument("--data", required=True, help="the folder of data sets")
    parser.add_argument("--peers", required=True, help="a Python that has metric-learn")
    parser.add_argument("--sets", nargs="+", default=["wine", "vehicle", "digits"])
    parser.add_argument("--losses", nargs="+", default=[*SUPERVISED, "itml", "mlkr"])
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    {"objectives": objectives, "defaults": defaults}[options.table](options)
