"""Time one peer's default fit, in the peer's own environment: peer.py NAME IN.npz OUT.npz

IN.npz holds X and y. OUT.npz gets `seconds`, and `factor`, which embeds rows as `X @ factor.T`.
"""

import sys
import time
import types
import warnings

import numpy as np


def pylmnn():
    # The release imports a package that it does not declare, and passes SciPy a matrix as a start.
    from scipy import optimize

    absent = types.SimpleNamespace(BayesianOptimization=None)
    sys.modules.update({"GPyOpt": absent, "GPyOpt.methods": absent})
    original = optimize.minimize
    optimize.minimize = lambda **given: original(**{**given, "x0": np.ravel(given["x0"])})
    from pylmnn import LargeMarginNearestNeighbor

    return LargeMarginNearestNeighbor(n_neighbors=3, random_state=0)


def make(name):
    if name == "pylmnn":
        return pylmnn()
    if name == "nca":
        from sklearn.neighbors import NeighborhoodComponentsAnalysis

        return NeighborhoodComponentsAnalysis(random_state=0)
    from metric_learn import LMNN

    return LMNN(random_state=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    model, given = make(sys.argv[1]), dict(np.load(sys.argv[2]))
    print("ready", flush=True)
    began = time.perf_counter()
    model.fit(given["X"], given["y"])
    np.savez(sys.argv[3], seconds=time.perf_counter() - began, factor=model.components_)
