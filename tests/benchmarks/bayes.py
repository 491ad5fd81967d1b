"""The bayes selector against the full grid: python tests/benchmarks/bayes.py --data FOLDER

The grid is scored on the same folds. The noise is the standard error of its best mean score.
"""

import argparse
import time
import warnings
from dataclasses import dataclass
from itertools import chain

import numpy as np
from datasets import split
from sklearn.neighbors import KNeighborsClassifier

from metricframe import MetricLearner
from metricframe.kernel import Selection
from metricframe_plugins.selectors.kfold import KFold

LOSS = {"name": "lmnn", "n_neighbors": [1, 3, 5, 8], "mu": [0.1, 0.5, 0.9]}
ALPHAS = {"auto": "auto", "listed": np.logspace(-5, 3, 9).tolist()}


@dataclass
class Grid(KFold):
    def select(self, search):
        candidates = list(chain(*search.paths))
        scores = dict(zip(candidates, search.score(candidates, self.splits(search)), strict=True))
        return Selection(max(scores, key=lambda c: (scores[c].mean(), c.strength)), scores)


def search(data, alpha, selector, seed):
    """The candidates scored, the choice's score and its error, test accuracy, and seconds."""
    began = time.process_time()
    model = MetricLearner(LOSS, alpha=alpha, selector=selector, random_state=seed)
    model.fit(data.X, data.y)
    seconds, results = time.process_time() - began, model.cv_results_
    best = np.argmax(results["mean_test_score"])
    error = results["std_test_score"][best] / np.sqrt(KFold.n_splits - 1)
    vote = KNeighborsClassifier(3).fit(model.transform(data.X), data.y)
    accuracy = 100 * vote.score(model.transform(data.X_test), data.y_test)
    return len(results["alpha"]), results["mean_test_score"][best], error, accuracy, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", default=["wine", "vehicle"])
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # The best of a list may be at its end.
    print("| Set | alpha | Candidates | Shortfall, worst | Noise | Accuracy | Seconds |")
    for name in options.sets:
        for label, alpha in ALPHAS.items():
            splits = [split(options.data, name, s, max_rows=600) for s in range(options.splits)]
            ours, grid = (
                np.array([search(data, alpha, selector, seed) for seed, data in enumerate(splits)])
                for selector in ("bayes", Grid())
            )
            shortfalls, a, b = grid[:, 1] - ours[:, 1], ours.mean(axis=0), grid.mean(axis=0)
            print(
                f"| {name} | {label} | {a[0]:.0f} of {b[0]:.0f} "
                f"| {shortfalls.mean():.4f}, {shortfalls.max():.4f} | {b[2]:.4f} "
                f"| {a[3]:.1f}, {b[3]:.1f} | {a[4]:.1f}, {b[4]:.1f} |",
                flush=True,
            )
