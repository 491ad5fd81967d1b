"""Small problems on pairs and tuples, and plain ways to recompute them."""

import numpy as np

from metricframe.kernel import Problem, Stopping, Weighted, installed, toy_data

PAIRS, TUPLES = toy_data("pairs"), toy_data("tuples")
L = np.eye(4) + 0.3 * np.random.default_rng(1).normal(size=(4, 4))
M = L.T @ L


def outer_products(X, pairs):
    """`v vᵀ` for each pair."""
    return np.array([np.outer(X[i] - X[j], X[i] - X[j]) for i, j in pairs])


C = outer_products(PAIRS.X, PAIRS.pairs)
A_S, A_D = C[PAIRS.similar].mean(axis=0), C[~PAIRS.similar].mean(axis=0)


def distances(M, C=C):
    return np.einsum("pij,ij->p", C, M)


def numeric_gradient(term, M, step=1e-6):
    """Central differences along symmetric directions."""
    gradient = np.zeros_like(M)
    for index in np.ndindex(M.shape):
        change = np.zeros_like(M)
        change[index] = step / 2
        up, down = (term.value_and_gradient(M + s * (change + change.T))[0] for s in (1, -1))
        gradient[index] = (up - down) / (2 * step)
    return gradient


def minimiser(term, regularizer=None, alpha=0.0):
    """The best `M` by L-BFGS, started from the identity so that no closed form helps it."""
    identity = np.eye(len(term.scatter()))
    penalties = (Weighted(alpha, installed().create("regularizer", regularizer)),) if alpha else ()
    problem = Problem(term, penalties, identity, term.scatter())
    factor = installed().create("solver", "lbfgs").solve(problem, Stopping(1e-12, 5000)).factor
    return factor.T @ factor


def people(count, rows_each=5, seed=0, signal=4, junk=12):
    """Rows of `count` identities, which differ in a few columns, and each row's identity."""
    random = np.random.default_rng(seed)
    identity = np.repeat(np.arange(count), rows_each)
    X = random.normal(size=(len(identity), signal + junk))
    X[:, :signal] = 0.4 * X[:, :signal] + random.normal(size=(count, signal))[identity]
    return X, identity


def draw_pairs(identity, count, seed=0):
    """Up to `count` distinct similar pairs and as many dissimilar ones, with 0/1 labels."""
    pairs = np.random.default_rng(seed).permutation(np.c_[np.triu_indices(len(identity), 1)])
    same = identity[pairs[:, 0]] == identity[pairs[:, 1]]
    similar = pairs[same][:count]
    return np.r_[similar, pairs[~same][: len(similar)]], np.repeat([1, 0], len(similar))
