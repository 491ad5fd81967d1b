"""Scores of a metric against class labels. Higher is better, and its scale does not matter."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import resample

from metricframe.estimators.base import MetricEstimator
from metricframe.estimators.rows import check_rows
from metricframe.kernel import Matrix, check_integer, check_number
from metricframe.metrics.clustering import purity
from metricframe.metrics.retrieval import (
    average_precisions,
    knn_accuracy,
    mean_average_precision,
)
from metricframe.preprocessing.columns.frames import is_frame

__all__ = ["average_precisions", "knn_accuracy", "mean_average_precision", "purity", "stability"]


def stability(
    model: MetricEstimator,
    *data: Any,
    share: float = 0.1,
    repeats: int = 5,
    seed: int = 0,
    **fixed: Any,
) -> float:
    """The mean cosine between a fitted metric and refits, at its settings, on most of its data.

    Args:
        model: A fitted estimator.
        *data: What it was fitted on, an entry a row, pair or tuple: `X, y`, say.
        share: The fraction of those entries that each refit omits.
        repeats: The number of refits.
        seed: Chooses the entries.
        **fixed: Arguments of `fit` to pass whole, such as the `X` that pairs point into.
    """
    check_number("share", share, 0, 1, "()")
    check_integer("repeats", repeats)
    rows = fixed.get("X", data[0])
    if not is_frame(rows):
        rows = np.asarray(rows, float).reshape(-1, model.n_features_in_)
    kept = round((1 - share) * len(data[0]))
    chosen = {key: value for key, value in model.best_params_.items() if key != "trust"}
    random = np.random.RandomState(seed)
    cosines = []
    for _ in range(repeats):
        part = resample(*data, n_samples=kept, replace=False, random_state=random)
        refit = clone(model).set_params(**chosen)
        refit.fit(*(part if len(data) > 1 else [part]), **fixed)
        cosines.append(metric_cosine(*_get_comparable_factors([model, refit], rows)))
    return float(np.mean(cosines))


def _get_comparable_factors(models: list[MetricEstimator], rows: Any) -> list[Matrix]:
    """Return each factor in standardized columns or, if there is a feature map, on the rows."""
    X = check_rows(models[0], rows, reset=False)
    if all(model.feature_map_ is None for model in models):
        return [model.components_ * X.std(axis=0) for model in models]
    embeddings = (np.asarray(model.transform(rows)) for model in models)
    return [(embedding - embedding.mean(axis=0)).T for embedding in embeddings]


def metric_cosine(A: Matrix, B: Matrix) -> float:
    """The cosine between `AᵀA` and `BᵀB`, neither of which is formed; 0 if either is zero."""
    norms = np.linalg.norm(A @ A.T) * np.linalg.norm(B @ B.T)
    return float(np.sum((A @ B.T) ** 2) / norms) if norms else 0.0
