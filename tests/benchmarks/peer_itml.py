"""Fit metric-learn's ITML, in its own environment: peer_itml.py IN.npz OUT.npz

IN.npz holds `pairs` (m, 2, d) and `y` (±1), and optionally `bounds`, `gamma`, `tol`, `max_iter`
and `prior`. OUT.npz gets the Mahalanobis matrix `M`.
"""

import sys

import metric_learn
import numpy as np

if __name__ == "__main__":
    given = dict(np.load(sys.argv[1]))
    pairs, y, bounds = given.pop("pairs"), given.pop("y"), given.pop("bounds", None)
    model = metric_learn.ITML(**{name: value.item() for name, value in given.items()})
    np.savez(sys.argv[2], M=model.fit(pairs, y, bounds=bounds).get_mahalanobis_matrix())
