"""Test error and CPU time of the default estimators, relative to default CatBoost and LightGBM.

Each Parquet file in the data directory is one shuffled table with a column named "target". A float
target means regression. The error is the Brier score or the mean squared error on the last 30%.

    pip install catboost lightgbm
    OMP_NUM_THREADS=1 python tests/benchmarks/boosting.py --data DIRECTORY
"""

import argparse
import time
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd

from metricframe import MetricClassifier, MetricRegressor

TRAIN_FRACTION = 0.7


def list_methods(X, is_regression):
    """Each method's estimator, and the table in the form that it takes."""
    categorical = list(X.select_dtypes(exclude=["number", "bool"]))
    index = int(is_regression)
    return {
        "metricframe": ((MetricClassifier, MetricRegressor)[index](), X),
        "catboost": (
            (catboost.CatBoostClassifier, catboost.CatBoostRegressor)[index](
                cat_features=categorical, thread_count=1, verbose=0, allow_writing_files=False
            ),
            X.astype(dict.fromkeys(categorical, object)).fillna(dict.fromkeys(categorical, "NA")),
        ),
        "lightgbm": (
            (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor)[index](n_jobs=1, verbose=-1),
            X.astype(dict.fromkeys(categorical, "category")).set_axis(range(X.shape[1]), axis=1),
        ),
    }


def compare_methods(table):
    X, y = table.drop(columns="target"), table["target"].to_numpy()
    is_regression, train_count = y.dtype.kind == "f", int(TRAIN_FRACTION * len(y))
    if not is_regression:
        y = np.unique(y.astype(str), return_inverse=True)[1]
    expected = (y if is_regression else np.eye(y.max() + 1)[y])[train_count:]
    results = {}
    for name, (model, rows) in list_methods(X, is_regression).items():
        start = time.process_time()
        model.fit(rows[:train_count], y[:train_count])
        seconds = time.process_time() - start
        predicted = (model.predict if is_regression else model.predict_proba)(rows[train_count:])
        results[name] = np.array([np.square(predicted - expected).sum(), seconds])
    reference = results.pop("catboost")
    return {
        f"{name} {measure}": ratio
        for name, values in results.items()
        for measure, ratio in zip(("error", "time"), values / reference, strict=True)
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the directory of tables")
    paths = sorted(parser.parse_args().data.glob("*.parquet"))
    if not paths:
        parser.error("--data has no Parquet files")
    rows = np.random.default_rng(0).normal(size=(3000, 5))
    MetricClassifier().fit(rows, rows[:, 0] > rows[:, 1] ** 2)  # Compiles the loops.
    MetricRegressor().fit(rows, rows[:, 0] * rows[:, 1])
    ratios = pd.DataFrame({path.stem: compare_methods(pd.read_parquet(path)) for path in paths}).T
    summary = {"geometric mean": np.exp(np.log(ratios).mean()), "maximum": ratios.max()}
    print(pd.concat([ratios, pd.DataFrame(summary).T]).round(2).to_string())
