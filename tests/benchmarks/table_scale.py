"""The default fit on a synthetic table of 40 mixed columns, as the rows grow tenfold."""

import resource
import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from metricframe import MetricClassifier

TEST_ROWS = 10_000


def make_table(n_rows, seed):
    """Thirty numbers, some with missing values, and ten categories. One class is rare."""
    random = np.random.default_rng(seed)
    numbers, codes = random.normal(size=(n_rows, 30)), random.integers(6, size=(n_rows, 10))
    risk = numbers[:, 0] + np.abs(numbers[:, 1]) + (numbers[:, 2] > 1) + (codes[:, 0] == 2)
    numbers[:, 25:][random.random((n_rows, 5)) < 0.1] = np.nan
    categories = pd.DataFrame(codes).astype("category").add_prefix("kind")
    X = pd.DataFrame(numbers).add_prefix("number").join(categories)
    return X, risk + random.logistic(size=n_rows) > 4


def measure_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    X_test, y_test = make_table(TEST_ROWS, seed=1)
    MetricClassifier().fit(X_test[:500], y_test[:500]).predict(X_test[:1])  # To compile.
    print("rows | fit, s | peak, MB | one row, ms | 10,000 rows, s | AUC")
    for n_rows in 10_000, 100_000, 1_000_000:
        X, y = make_table(n_rows, seed=0)
        model = MetricClassifier()
        fit = measure_seconds(model.fit, X, y)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # Linux counts kilobytes.
        one = min(measure_seconds(model.predict, X_test[:1]) for _ in range(3))
        many = measure_seconds(model.predict, X_test)
        auc = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
        print(
            f"{n_rows} | {fit:.1f} | {peak:.0f} | {1000 * one:.0f} | {many:.2f} | {auc:.3f}",
            flush=True,
        )
