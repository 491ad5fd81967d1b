"""The built-in methods by name, and rows on which any of them should beat Euclidean distance."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from metricframe_plugins import PAIR_LOSSES, REGULARIZERS, ROW_LOSSES, TUPLE_LOSSES

LOSSES = [*ROW_LOSSES, *PAIR_LOSSES, *TUPLE_LOSSES]
PUSHES = {push: {"name": "lmnn", "push": push} for push in ("huber", "tukey", "trimmed")}
DIAGONAL = {"diagonal": {"name": "mmc", "diagonal": True}}
LOSS_FORMS = (
    {
        name: {"name": name}
        for name in LOSSES
        if name not in ("mlkr", "isotropic", "marginal_likelihood")
    }
    | DIAGONAL
    | PUSHES
)
"""The losses that can learn from class labels, and are functions of the metric alone."""
REGULARIZER_FORMS = {name: [{"name": name}] for name in REGULARIZERS} | {
    "elastic": [{"name": "l1", "weight": 0.5}, {"name": "frobenius", "weight": 0.5}]
}


def junk_rows(count, seed=0, junk=4):
    """Three classes that differ in the first two columns, beside wider columns of noise."""
    y = np.arange(count) % 3
    X = np.random.default_rng(seed).normal(size=(count, 2 + junk))
    X[:, :2] += 2.4 * np.c_[np.cos(2 * np.pi * y / 3), np.sin(2 * np.pi * y / 3)]
    X[:, 2:] *= 4
    return X, y


def vote_accuracy(transform, X, y):
    """Of the three nearest of `X`, on fresh rows."""
    fresh, labels = junk_rows(600, seed=1, junk=X.shape[1] - 2)
    return KNeighborsClassifier(3).fit(transform(X), y).score(transform(fresh), labels)
