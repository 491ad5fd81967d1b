"""Rows by class: target neighbours, random partners, and sums over other classes."""

from typing import Self

import numpy as np

from metricframe.geometry.nearest_neighbors import nearest
from metricframe.geometry.threads import in_threads
from metricframe.kernel import Indices, Labels, Matrix, Vector

MAX_COMPONENT_FRACTION = 0.75
"""The fraction of the rows past which one identity would leave too few others to contrast with."""


class ClassIndex:
    """Where each class lies among rows that are sorted by class."""

    def __init__(self, y: Indices, weights: Vector | None = None) -> None:
        self.y, self.weights = y, weights
        self.ends = np.searchsorted(y, y, side="right")
        """For each row, the first row of the next class."""

    @classmethod
    def sort(cls, data: Labels) -> tuple[Matrix, Self]:
        """The rows centred and sorted by class, and shuffled within it, so any stride is fair."""
        order = np.random.default_rng(data.seed).permutation(len(data.y))
        order = order[np.argsort(data.y[order], kind="stable")]
        X = data.X[order].astype(np.result_type(data.X, 0.0), copy=False)
        X -= data.X[0]  # First by a row, so that a constant column is exactly 0.
        X -= X.mean(axis=0)
        weights = None if data.weights is None else data.weights[order]
        return X, cls(data.y[order], weights)

    @property
    def blocks(self) -> list[slice]:
        """The rows of each class."""
        ends = np.unique(self.ends).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def sizes(self) -> Indices:
        """For each row, the size of its class."""
        return np.bincount(self.y)[self.y]

    @property
    def counts(self) -> Vector:
        """How many times each row counts: its weight, or else 1."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def sums(self, values: Matrix) -> Matrix:
        """For each row, the sum of `values` over its class."""
        starts = np.flatnonzero(np.diff(self.ends, prepend=-1))
        return np.add.reduceat(values, starts).repeat(self.sizes[starts], axis=0)

    def classmates(self, X: Matrix, count: int) -> Indices:
        """The `count` nearest rows of each row's class. A small class pads with the row itself."""
        found = np.repeat(np.arange(len(X))[:, None], count, axis=1)

        def search(block: slice) -> None:
            rows = X[block] - X[block].mean(axis=0)
            rows /= max(rows.max(), -rows.min()) or 1
            numbers = nearest(rows.astype(np.float32), count)[1]
            found[block, : numbers.shape[1]] = block.start + numbers

        in_threads(search, self.blocks)
        return found

    def other_sums(self, values: Matrix) -> Matrix:
        """For each row, the sum of `values` over all other classes."""
        return values.sum(axis=0) - self.sums(values)

    def cross_scatter(self, X: Matrix, slopes: Vector) -> Matrix:
        """`Σ slopes[i] counts[l] (xᵢ − xₗ)(xᵢ − xₗ)ᵀ` over pairs of different classes."""
        counts = self.counts
        degrees = slopes * self.other_sums(counts) + counts * self.other_sums(slopes)
        cross = (X.T * slopes) @ self.other_sums(X * counts[:, None])
        return (X.T * degrees) @ X - cross - cross.T


def draw_classmates(y: Indices, count: int, random: np.random.Generator) -> Indices:
    """For each row, `count` other rows of its class, with replacement; itself, if it is alone."""
    order, starts, sizes = _get_class_ranges(y)
    # Step forward round the class, by less than a full turn.
    steps = 1 + (random.random((len(y), count)) * (sizes - 1)).astype(np.intp)
    own = np.arange(len(y))[:, None] - starts
    return order[starts + np.mod(own + steps, sizes)][np.argsort(order)]


def draw_from_other_classes(y: Indices, count: int, random: np.random.Generator) -> Indices:
    """For each row, `count` rows of other classes, with replacement. `y` needs two classes."""
    order, starts, sizes = _get_class_ranges(y)
    # Step forward from the end of the class, round all the rows, and stop short of its start.
    steps = random.integers(np.maximum(len(y) - sizes, 1), size=(len(y), count))
    return order[(starts + sizes + steps) % len(y)][np.argsort(order)]


def class_means(X: Matrix, y: Indices, weights: Vector, n_classes: int = 0) -> Matrix:
    """The weighted mean of each of at least `n_classes` classes; 0 for one with no rows."""
    from scipy.sparse import csr_array

    totals = np.bincount(y, weights, n_classes)
    fractions = (weights / totals[y]).astype(np.result_type(X, np.float32))
    return csr_array((fractions, (y, np.arange(len(y)))), (len(totals), len(y))) @ X


def within_scatter(X: Matrix, y: Indices, weights: Vector, means: Matrix) -> Matrix:
    """The weighted covariance of the rows, each about its own class's row of `means`."""
    deviations = means[y].astype(np.result_type(X, means), copy=False)
    deviations -= X
    deviations *= np.sqrt(weights / weights.sum())[:, None]
    return deviations.T @ deviations


def graph_components(n_nodes: int, starts: Indices, ends: Indices) -> Indices:
    """The connected component of each node, in the graph with these edges."""
    # Imported here, so that a loaded model starts without them.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = starts.astype(np.int32), ends.astype(np.int32)
    graph = coo_array((np.ones(len(starts), bool), edges), shape=(n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1]


def linked_groups(matches: Indices, n_rows: int) -> Indices:
    """A number for each row, shared by the rows that a chain of matches links.

    A chain through most of the rows comes from false matches, so each of its rows is its own group.
    """
    groups = graph_components(n_rows, *matches.T)
    is_oversized = np.bincount(groups)[groups] > MAX_COMPONENT_FRACTION * n_rows
    return np.where(is_oversized, n_rows + np.arange(n_rows), groups)


def _get_class_ranges(y: Indices) -> tuple[Indices, Indices, Indices]:
    """The order that sorts `y`, and as columns in that order each row's class's start and size."""
    order = np.argsort(y, kind="stable")
    classes = ClassIndex(y[order])
    return order, (classes.ends - classes.sizes)[:, None], classes.sizes[:, None]
