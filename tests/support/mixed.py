"""A small table of every kind of column, as a schema's matrix."""

import numpy as np

NAMES = ["bent", "noise", "colour", "gappy", "constant", "empty"]
CATEGORICAL = np.array([name == "colour" for name in NAMES])


def mixed_table(rows=600, seed=0):
    """The matrix, and an amount that is the square of "bent" plus an effect of "colour"."""
    rng = np.random.default_rng(seed)
    bent, noise, gappy = rng.uniform(-2, 2, (3, rows))
    colour = rng.integers(4, size=rows)
    gappy[rng.random(rows) < 0.2] = np.nan
    X = np.c_[bent, noise, colour, gappy, np.ones(rows), np.full(rows, np.nan)]
    return X, bent**2 + (colour == 2) + rng.normal(0, 0.3, rows)
