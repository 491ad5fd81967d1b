"""The public data sets that the benchmarks use, split the same way for every method.

A data folder holds one NAME.npz for each set, with arrays X and y. docs/performance.md says where
the sets come from.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

MAX_TEST_ROWS = 3000
WIDE = 200
COMPONENTS = 100
COMPONENTS_BY_SET = {"banking77": 256}


@dataclass
class Split:
    X: np.ndarray
    y: np.ndarray
    y_true: np.ndarray  # the training labels before any were flipped
    X_test: np.ndarray
    y_test: np.ndarray


def binary_columns(rows=3186, positions=60, telling=12):
    """Synthetic sequences of four letters, three 0/1 columns a letter, like UCI's splice junctions.

    Two of the three classes favour a letter, more or less strongly, at each of a few positions.
    """
    random = np.random.default_rng(0)
    y = random.choice(3, rows, p=[0.24, 0.24, 0.52])
    letters = random.integers(4, size=(rows, positions))
    for label in range(2):
        places = random.choice(positions, telling, replace=False)
        for place, chance in zip(places, np.geomspace(0.95, 0.15, telling), strict=True):
            letters[(y == label) & (random.random(rows) < chance), place] = random.integers(4)
    return (letters[:, :, None] == np.arange(3)).reshape(rows, -1).astype(float), y


def read(folder, name):
    if name == "binary":
        return binary_columns()
    with np.load(Path(folder) / f"{name}.npz") as arrays:
        return arrays["X"].astype(float), arrays["y"].astype(int)


def split(folder, name, seed=0, flips=0.0, max_rows=None, junk=0):
    """70% to train on and 30% to test on, with `junk` columns of noise and flipped labels."""
    X, y = read(folder, name)
    random = np.random.default_rng(seed)
    if junk:
        X = np.hstack([X, random.normal(size=(len(X), junk))])
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    train, test = train[:max_rows], test[:MAX_TEST_ROWS]
    prepare = preparation(X[train], COMPONENTS_BY_SET.get(name, COMPONENTS))
    given, n_classes = y[train], y.max() + 1
    wrong = random.permutation(len(train))[: int(flips * len(train))]
    given[wrong] += random.integers(1, n_classes, len(wrong))
    return Split(prepare(X[train]), given % n_classes, y[train], prepare(X[test]), y[test])


def preparation(X, n_components=COMPONENTS):
    """Standardise each column; reduce wide data by PCA, to a mean variance of 1."""
    if X.shape[1] <= WIDE:
        return StandardScaler().fit(X).transform
    pca = PCA(min(n_components, len(X) - 1), random_state=0).fit(X)
    spread = np.sqrt(pca.transform(X).var(axis=0).mean())
    return lambda rows: pca.transform(rows) / spread
