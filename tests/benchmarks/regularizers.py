"""Time each regularizer against Frobenius: one solve at a useful alpha, and the default search.

python tests/benchmarks/regularizers.py --data FOLDER

The useful alpha is the best finite one of that regularizer's own search. Times are CPU seconds.
"""

import argparse
import time

import numpy as np
from datasets import split
from sklearn.neighbors import KNeighborsClassifier

from metricframe import MetricLearner

REGULARIZERS = ["frobenius", "trace", "l1", "l21", "fantope", "capped", "gmd"]


def timed(model, data, repeats):
    """The fitted model, and its quickest time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        model.fit(data.X, data.y)
        times.append(time.process_time() - start)
    return model, min(times)


def accuracy(model, data):
    vote = KNeighborsClassifier(3).fit(model.transform(data.X), data.y)
    return vote.score(model.transform(data.X_test), data.y_test)


def best_finite(results):
    scores = np.where(np.isfinite(results["alpha"]), results["mean_test_score"], np.nan)
    best = np.nanargmax(scores)
    return {"alpha": results["alpha"][best], "scale": str(results["param_scale"][best])}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--sets", nargs="+", default=["digits", "mnist5k"])
    parser.add_argument("--regularizers", nargs="+", default=REGULARIZERS[1:])
    parser.add_argument("--repeats", type=int, default=3, help="for the single solve")
    arguments = parser.parse_args()
    print("set       regularizer  search  ratio   solve  ratio     alpha  width columns accuracy")
    for name in arguments.sets:
        data, base = split(arguments.data, name), None
        MetricLearner().fit(data.X[:300], data.y[:300])  # Compiles, or reads the cache.
        for regularizer in ["frobenius", *arguments.regularizers]:
            model, search = timed(MetricLearner(regularizer=regularizer), data, 1)
            settings = best_finite(model.cv_results_)
            fixed = MetricLearner(regularizer=regularizer, robust=False, **settings)
            fixed, solve = timed(fixed, data, arguments.repeats)
            base = base or (search, solve)
            print(
                f"{name:9} {regularizer:11} {search:7.2f} {search / base[0]:6.1f} {solve:7.3f} "
                f"{solve / base[1]:6.1f} {settings['alpha']:9.2g} {len(fixed.components_):6} "
                f"{np.count_nonzero(fixed.feature_importances_):7} {accuracy(model, data):8.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
