"""Relevant component analysis (Bar-Hillel et al., 2005)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from metricframe.kernel import Labels, Matrix, Pairs, Term
from metricframe_plugins.losses._whitening import (
    WhiteningLoss,
    WhiteningTerm,
    compute_pooled_covariance,
)


@dataclass
class RCA(WhiteningLoss):
    """`tr(M C) − ln det M`, where `C` is the covariance within chunklets.

    The chunklets are the classes, or the groups of rows that similar pairs link.

    Attributes:
        ridge: Added to the eigenvalues of `C`, as a multiple of their mean. If `C` is singular,
            at least 0.001 is added.
    """

    supervision = ("pairs", "labels")

    def bind(self, data: Pairs | Labels) -> Term:
        return WhiteningTerm(partial(compute_chunklet_covariance, data), self.ridge)


def compute_chunklet_covariance(data: Pairs | Labels) -> Matrix:
    """`C`. A row that has no weight of its own has the mean weight of its links."""
    if isinstance(data, Labels):
        return compute_pooled_covariance(data.X, data.y, data.weights)

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not data.similar.any():
        return np.zeros((data.X.shape[1],) * 2)
    weights = np.ones(len(data.pairs)) if data.weights is None else data.weights
    ends = tuple(data.pairs[data.similar].T)
    links = coo_array((weights[data.similar], ends), shape=(len(data.X),) * 2).tocsr()
    links = links + links.T  # The weights of a pair's duplicates add up, whichever row comes first.
    chunklets = connected_components(links, directed=False)[1]
    n_partners = np.diff(links.indptr)
    linked = n_partners > 0
    row_weights = links.sum(axis=1)[linked] / n_partners[linked]
    return compute_pooled_covariance(data.X[linked], chunklets[linked], row_weights)
