"""Small labelled sets, and the losses written as plainly as possible."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from metricframe import MetricLearner
from metricframe.kernel import Labels, installed


def base(rows=90, seed=0):
    """Three classes 3.5 apart in two columns of spread 1, beside four of noise with spread 3."""
    y = np.arange(rows) % 3
    X = np.random.default_rng(seed).normal(size=(rows, 6)) * [1, 1, 3, 3, 3, 3]
    angle = 2 * np.pi * y / 3
    X[:, :2] += 3.5 / np.sqrt(3) * np.c_[np.cos(angle), np.sin(angle)]
    return X, y


def accuracy(model, X, y, change=lambda rows: rows):
    """Of a 3-NN vote by `X` in the model's metric, on fresh base rows changed as `X` was."""
    fresh, labels = base(900, seed=99)
    voter = KNeighborsClassifier(3).fit(model.transform(X), y)
    return voter.score(model.transform(change(fresh)), labels)


def one_solve(**settings):
    """A learner that solves the bare objective once."""
    return MetricLearner(**{"regularizer": None, "scale": "none", "robust": False, **settings})


def bound(X, y, name="lmnn", **options):
    return installed().create("loss", {"name": name, **options}).bind(Labels(X, y))


def random_metric(size, seed=0, scale=0.3):
    factor = np.random.default_rng(seed).normal(size=(size, size)) * scale
    return factor.T @ factor


def target_pairs(X, y, k=3):
    distances = np.where(y[:, None] == y, cdist(X, X), np.inf) + np.diag(np.full(len(y), np.inf))
    nearest = np.argsort(distances, axis=1)[:, :k]
    return [(i, j) for i, row in enumerate(nearest) for j in row if distances[i, j] < np.inf]


def violations(X, y, M, k=3):
    """`z` for every triplet, and the squared distance of every target pair."""
    D = np.einsum("ijk,kl,ijl->ij", X[:, None] - X, M, X[:, None] - X, optimize=True)
    pairs = target_pairs(X, y, k)
    z = np.concatenate([1 + D[i, j] - D[i, y != y[i]] for i, j in pairs])
    return z, np.array([D[pair] for pair in pairs])


def lmnn_loss(X, y, M, push=lambda z: z.clip(0), k=3, mu=0.5):
    z, near = violations(X, y, M, k)
    return ((1 - mu) * near.sum() + mu * push(z).sum()) / len(near)
