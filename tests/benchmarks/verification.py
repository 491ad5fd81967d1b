"""Verification of identities that were never trained on.

    python tests/benchmarks/verification.py eer --data FOLDER [--peers PYTHON] [--sets ...]
    python tests/benchmarks/verification.py false-accepts --data FOLDER
    python tests/benchmarks/verification.py itml --data FOLDER --peers PYTHON
    python tests/benchmarks/verification.py million
    python tests/benchmarks/verification.py matches
    python tests/benchmarks/verification.py recall --data FOLDER

PYTHON is an interpreter that has metric-learn; docs/performance.md says how to make one.
"""

import argparse
import resource
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from datasets import preparation, read

from metricframe import PairLearner
from metricframe.evaluation import one_minus_eer
from metricframe.geometry import linked_groups
from metricframe.geometry.cone import project_psd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.pairs import draw_pairs, people

TRAIN_PAIRS, TEST_PAIRS = 750, 3000  # Of each label.


def halves(X, identity, seed):
    """The identities cut in two: each half in turn is trained on, and the other tested."""
    names = np.random.default_rng(seed).permutation(np.unique(identity))
    first = np.isin(identity, names[: len(names) // 2])
    for train in first, ~first:
        prepare = preparation(X[train])
        yield prepare(X[train]), identity[train], prepare(X[~train]), identity[~train]


def read_some(folder, name):
    X, identity = read(folder, name)
    return X[:5000], identity[:5000]


def peer_itml(python, pairs, y, **settings):
    with TemporaryDirectory() as folder:
        given, result = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, pairs=pairs, y=2 * y - 1, **settings)
        script = Path(__file__).with_name("peer_itml.py")
        subprocess.run([python, script, given, result], check=True)
        return np.load(result)["M"]


def matrices(X, identity, pairs, y, peers):
    """Each method's `M`. The closed forms are written out, so that they owe nothing to ours."""
    differences = X[pairs[:, 0]] - X[pairs[:, 1]]
    near, far = (
        np.linalg.pinv(v.T @ v / len(v), hermitian=True)
        for v in (differences[y == 1], differences[y == 0])
    )
    found = {"IDENTITY": np.eye(X.shape[1]), "MAHAL": near, "KISSME": project_psd(near - far)}
    if peers:
        found["metric-learn ITML"] = peer_itml(peers, X[pairs], y)
    return found | {
        "PairLearner": PairLearner().fit(pairs, y, X, identity).get_mahalanobis_matrix()
    }


def eer(arguments):
    for name in arguments.sets:
        scores = defaultdict(lambda: defaultdict(list))
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.repeats):
            for X, identity, X_test, unseen in halves(*read_some(arguments.data, name), seed):
                pairs, y = draw_pairs(identity, TRAIN_PAIRS, seed)
                tests, truth = draw_pairs(unseen, TEST_PAIRS, seed)
                v = X_test[tests[:, 0]] - X_test[tests[:, 1]]
                for flips in 0, 0.2:
                    wrong = np.random.default_rng(seed).permutation(len(y)) < flips * len(y)
                    for method, M in matrices(
                        X, identity, pairs, y ^ wrong, arguments.peers
                    ).items():
                        scores[flips][method].append(one_minus_eer((v @ M * v).sum(axis=1), truth))
        for flips, table in scores.items():
            means = {method: 100 * np.mean(values) for method, values in table.items()}
            rival = max(list(means)[:-1], key=means.get)
            lead = 100 * (np.array(table["PairLearner"]) - table[rival])
            error = lead.std(ddof=1) / np.sqrt(len(lead))
            cells = ", ".join(f"{method} {mean:.1f}" for method, mean in means.items())
            print(f"{name}, {flips:.0%} flipped: {cells}; lead {lead.mean():+.1f} ± {error:.1f}")


def false_accepts(arguments):
    """Each fit's own rate on unseen identities, when 5% was asked for."""

    def synthetic(count, rows_each):
        return lambda seed: (*people(count, rows_each, seed), *people(200, seed=1000 + seed))

    def real(name):
        return lambda seed: next(halves(*read_some(arguments.data, name), seed))

    cases = [("synthetic 60", synthetic(60, 5), flips) for flips in (0, 0.1)]
    cases += [("synthetic 12", synthetic(12, 10), 0), *((n, real(n), 0) for n in arguments.sets)]
    warnings.filterwarnings("ignore", "At the threshold")
    for name, draw, flips in cases:
        fits = []
        for seed in range(arguments.first_seed, arguments.first_seed + 20):
            X, identity, X_test, unseen = draw(seed)
            pairs, y = draw_pairs(identity, TRAIN_PAIRS, seed)
            y ^= np.random.default_rng(seed).random(len(y)) < flips
            tests, truth = draw_pairs(unseen, TEST_PAIRS, seed)
            model = PairLearner(strategy="false_accept").fit(pairs, y, X, identity)
            accepted, distances = model.predict(tests, X_test), model.pair_distance(tests, X_test)
            ideal = distances[truth == 1] < np.quantile(distances[truth == 0], 0.05)
            rates = accepted[truth == 0].mean(), accepted[truth == 1].mean(), ideal.mean()
            fits.append([*rates, model.calibration_["false_accept_bound"]])
        false, true, ideal, bound = 100 * np.transpose(fits)
        print(
            f"{name}, {flips:.0%} flipped: median {np.median(false):.1f}%, "
            f"worst {false.max():.1f}%, over 5% in {np.sum(false > 5)} of 20, "
            f"median bound {np.median(bound):.1f}%, true accepts {true.mean():.0f}% "
            f"(ideal {ideal.mean():.0f}%)"
        )


def recall(arguments):
    """Recall at 1 among all documents, for products that the fit never saw."""
    with np.load(arguments.data / "abt_buy.npz") as file:
        X, links, documents = file["X"], file["matches"], np.flatnonzero(file["is_document"])
    product, found = linked_groups(links, len(X)), defaultdict(list)
    for seed in range(arguments.repeats):
        is_seen = np.random.default_rng(seed).random(product.max() + 1)[product[links[:, 0]]] < 0.6
        queries, start = np.unique(links[~is_seen, 0]), time.process_time()
        model = PairLearner().fit(X[links[is_seen]])
        found["seconds"].append(time.process_time() - start)
        for name, Z in ("PairLearner", model.transform(X)), ("cosine", X):
            nearest = documents[(Z[queries] @ Z[documents].T.astype(float)).argmax(axis=1)]
            found[name].append(100 * np.mean(product[nearest] == product[queries]))
    print(", ".join(f"{name} {np.mean(values):.1f}" for name, values in found.items()))


def matches(arguments):
    """The time and memory of 100,000 matches."""
    X = people(100_000, rows_each=2, signal=24, junk=40)[0]
    start = time.process_time()
    model = PairLearner().fit(np.arange(len(X)).reshape(-1, 2), X=X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.process_time() - start:.0f} s, peak {peak:.2f} GB", model.notes_)


def itml(arguments):
    """How far our matrix is from metric-learn's, given the same pairs, bounds and gamma."""
    for name in "iris", "wine":
        X, labels = read(arguments.data, name)
        X = preparation(X)(X)
        pairs, y = draw_pairs(labels, 60)
        X = X[np.unique(pairs)]
        pairs = np.unique(pairs, return_inverse=True)[1].reshape(pairs.shape)
        for gamma in 0.1, 1.0, 10.0:
            for prior in "identity", "covariance":
                shared = {"gamma": gamma, "prior": prior}
                theirs = peer_itml(
                    arguments.peers,
                    X[pairs],
                    y,
                    bounds=[1.0, 9.0],
                    tol=1e-10,
                    max_iter=10**5,
                    **shared,
                )
                loss = {"name": "itml", "similar_bound": 1, "dissimilar_bound": 9, **shared}
                ours = PairLearner(loss, None, scale="none", robust=False, tol=1e-12)
                M = ours.fit(pairs, y, X).get_mahalanobis_matrix()
                error = np.linalg.norm(M - theirs) / np.linalg.norm(theirs)
                print(f"{name}, gamma {gamma:g}, {prior} prior: relative difference {error:.1e}")


def million(arguments):
    X, identity = people(20_000, signal=20, junk=80)
    random = np.random.default_rng(0)
    first = random.integers(len(X), size=1_000_000)
    mate = first - first % 5 + (first + random.integers(1, 5, len(first))) % 5
    second = np.where(np.arange(len(first)) % 2, mate, random.integers(len(X), size=len(first)))
    pairs, y = np.c_[first, second], identity[first] == identity[second]
    every_pair = {"regularizer": None, "scale": "none", "robust": False}
    for settings in {}, {"loss": "itml", **every_pair}, {"loss": "ldml", **every_pair}:
        start = time.process_time()
        model = PairLearner(**settings).fit(pairs, y, X)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB.
        print(f"{model}: {time.process_time() - start:.0f} s, peak so far {peak:.2f} GB")


if __name__ == "__main__":
    jobs = {"eer": eer, "false-accepts": false_accepts, "itml": itml, "million": million}
    jobs |= {"recall": recall, "matches": matches}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--peers")
    parser.add_argument("--sets", nargs="*", default=["orl", "mnist5k"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
