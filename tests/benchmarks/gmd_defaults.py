"""Compare GMD's block sizes and priors by 1-NN test accuracy, each with alpha chosen for it.

python tests/benchmarks/gmd_defaults.py --data FOLDER
"""

import argparse
import time
import warnings

import numpy as np
from datasets import split
from sklearn.neighbors import KNeighborsClassifier

from metricframe import MetricLearner

SEEDS = {"orl": 4, "yale": 8, "mnist5k": 2}
MAX_ROWS = 600
SHAPES = [(2, 4), (4, 16), (4, 64), (8, 8), (8, 64), (8, 512), (16, 256), (16, 4096)]
SETTINGS = {
    **{
        f"b = {size}, ν = {prior}": {"name": "gmd", "block_size": size, "prior": prior}
        for size, prior in SHAPES
    },
    "b = 8, ν = 0, ξ = 1e-5": {"name": "gmd", "block_size": 8, "prior": 0, "ridge": 1e-5},
    "frobenius": "frobenius",
}


def accuracy(regularizer, data):
    model = MetricLearner(regularizer=regularizer, selector="holdout", scale="none", robust=False)
    # "No learning" is left out, so that the regularizer is what is measured.
    results = model.fit(data.X, data.y).cv_results_
    scores = np.where(np.isfinite(results["alpha"]), results["mean_test_score"], np.nan)
    if np.isinf(model.alpha_):
        model.set_params(alpha=results["alpha"][np.nanargmax(scores)]).fit(data.X, data.y)
    vote = KNeighborsClassifier(1).fit(model.transform(data.X), data.y)
    return 100 * vote.score(model.transform(data.X_test), data.y_test)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    splits = {
        name: [split(folder, name, seed, max_rows=MAX_ROWS) for seed in range(count)]
        for name, count in SEEDS.items()
    }
    print("| Settings |", " | ".join(SEEDS), "| Mean | CPU seconds |")
    for label, regularizer in SETTINGS.items():
        start = time.process_time()
        means = [
            np.mean([accuracy(regularizer, data) for data in each]) for each in splits.values()
        ]
        cells = [f"{mean:.1f}" for mean in (*means, np.mean(means))]
        print(
            f"| {label} |", " | ".join(cells), f"| {time.process_time() - start:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
