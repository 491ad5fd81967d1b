"""Two Gaussian classes, of any overlap and any balance. No label is wrong."""

import numpy as np


def overlapping(n_rows, share, shift, seed=0, n_columns=6):
    """A `share` of the rows is of class 1, whose first column is `shift` deviations higher."""
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < share).astype(int)
    X = random.normal(size=(n_rows, n_columns))
    X[:, 0] += shift * y
    return X, y
