"""Working out which rows must stay on one side of a split."""

import numpy as np

from metricframe.geometry.classes import graph_components
from metricframe.kernel import Indices

LARGEST_GROUP = 0.1
"""The largest fraction of the rows that is kept together unasked: half of one fold in five."""
COMMUNITY_ROUNDS = 5
"""Enough to cross an identity, and too few for one number to propagate through them all."""


def join_groups(groups: Indices, partners: Indices) -> Indices:
    """Group numbers under which each row also shares a group with its partner row."""
    return graph_components(int(groups.max()) + 1, groups, groups[partners])[groups]


def communities(n_rows: int, links: Indices) -> Indices:
    """A number for each row, shared by rows that are linked mostly to each other.

    Each row repeatedly takes the number most common among itself and its neighbors.
    """
    everyone = np.arange(n_rows)
    rows, neighbors = np.r_[links, links[:, ::-1], np.c_[everyone, everyone]].T.astype(np.int64)
    numbers = np.random.default_rng(0).permutation(n_rows)
    for _ in range(COMMUNITY_ROUNDS):
        keys, counts = np.unique(rows * n_rows + numbers[neighbors], return_counts=True)
        owners, choices = np.divmod(keys[np.lexsort((-counts, keys // n_rows))], n_rows)
        numbers = choices[np.searchsorted(owners, everyone)]
    return numbers


def connected_groups(n_rows: int, *layers: Indices) -> Indices:
    """A group for each row: all that it is linked to, in the first layer where those are few.

    A layer holds links, each a line of row numbers. Each layer must be part of the one before.
    """
    groups = np.arange(n_rows)
    for depth, links in enumerate(reversed(layers), 1):
        component = graph_components(n_rows, links[:, :-1].ravel(), links[:, 1:].ravel())
        largest = max(LARGEST_GROUP * n_rows, links.shape[1])
        small = np.bincount(component)[component] <= largest
        groups = np.where(small, depth * n_rows + component, groups)
    return np.unique(groups, return_inverse=True)[1]
