"""Sparse compositional metric learning (Shi et al., 2014), in its global form."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.geometry import ClassIndex, Hinge, PairTerm, factorise, nearest, precision
from metricframe.kernel import (
    DataError,
    Labels,
    Loss,
    Matrix,
    SettingError,
    Term,
    Tuples,
    Vector,
    check_choice,
    check_integer,
    check_number,
)
from metricframe_plugins.losses._matrix_settings import as_matrix, check_width, column_map
from metricframe_plugins.losses._paired import START_DISTANCE, compute_mean_scatter
from metricframe_plugins.losses.tuples._bases import (
    find_local_discriminants,
    find_separating_directions,
)

BASES_PER_COLUMN, MIN_BASES, MAX_BASES = 20, 100, 1000
"""The default number of directions. The paper takes 100 for small sets and 1,000 for large."""


@dataclass
class SCML(Loss):
    """`mean [1 + D(a, b) − D(c, d)]₊ + β Σ w`, over `M = Σ w b bᵀ` with unit `b` and `w ≥ 0`.

    Attributes:
        beta: The weight β, which sets more of the `w` to zero as it grows.
        basis: "auto" to draw the directions `b` from the data, or a matrix with one in each row,
            on your own columns.
        n_basis: How many to draw. By default, 20 for each column, within 100 and 1,000.
        n_neighbors: With class labels, the nearest same-class rows of a row that make its triplets.
        n_impostors: The nearest rows of other classes that are set against each of those.
    """

    beta: float = 1e-5
    basis: Any = "auto"
    n_basis: int | None = None
    n_neighbors: int = 3
    n_impostors: int = 10

    supervision = ("tuples", "labels")
    takes_weights = True

    def validate(self) -> None:
        check_number("beta", self.beta)
        if isinstance(self.basis, str):
            check_choice("basis", self.basis, "auto")
        elif not as_matrix("basis", self.basis).any():
            raise SettingError("basis is all zeros.")
        if self.n_basis is not None:
            check_integer("n_basis", self.n_basis)
        check_integer("n_neighbors", self.n_neighbors)
        check_integer("n_impostors", self.n_impostors)

    def bind(self, data: Tuples | Labels) -> Term:
        return SCMLTerm(data, self)


def find_nearest_triplets(data: Labels, n_neighbors: int, n_impostors: int) -> Tuples:
    """Each row's nearest same-class rows, each against its nearest rows of other classes."""
    X, classes = ClassIndex.sort(data)
    if len(classes.blocks) < 2 or classes.sizes.max() < 2:
        raise DataError("Drawing triplets needs two classes, and two rows in one of them.")
    Z = X if data.guide is None else X @ data.guide.T
    Z = (Z / (np.abs(Z).max() or 1)).astype(np.float32)
    targets, rows, found = classes.classmates(Z, n_neighbors), np.arange(len(X)), []
    for block in classes.blocks:
        others = np.delete(rows, block)
        impostors = others[nearest(Z[others], n_impostors, Z[block])[1]]
        anchors = rows[block, None, None]
        indices = np.broadcast_arrays(anchors, targets[block, :, None], anchors, impostors[:, None])
        found.append(np.stack(indices, axis=-1).reshape(-1, 4))
    tuples = np.concatenate(found)
    tuples = tuples[tuples[:, 0] != tuples[:, 1]]  # A small class pads with the row itself.
    return Tuples(X, tuples, data.seed, classes.counts[tuples[:, 0]])


class SCMLTerm(PairTerm):
    """The loss as a function of `M`, in which `Σ w` is the trace. Triplets share their pairs."""

    convex = True

    def __init__(self, data: Tuples | Labels, settings: SCML) -> None:
        self.data, self.settings, self.hinge, self.smooth = data, settings, Hinge(), False
        self.column_map = None if isinstance(settings.basis, str) else column_map("basis", data)
        if isinstance(data, Labels):
            data = find_nearest_triplets(data, settings.n_neighbors, settings.n_impostors)
        first, second = data.tuples.reshape(-1, 2).T.astype(np.int64)
        codes, indices = np.unique(first * len(data.X) + second, return_inverse=True)
        super().__init__(data.X - data.X.mean(axis=0), np.c_[np.divmod(codes, len(data.X))])
        self.near, self.far = indices[::2].copy(), indices[1::2].copy()
        """For each tuple, the indices of its two pairs."""
        counts = np.ones(len(data.tuples)) if data.weights is None else data.weights
        self.fractions, self.conic_size = counts / counts.sum(), len(counts)

    @cached_property
    def directions(self) -> Matrix:
        """The rows `b`."""
        data, width = self.data, self.X.shape[1]
        count = self.settings.n_basis or min(max(BASES_PER_COLUMN * width, MIN_BASES), MAX_BASES)
        if self.column_map is not None:
            given = as_matrix("basis", self.settings.basis)
            check_width("basis", given, self.column_map)
            rows = np.linalg.lstsq(self.column_map.T, given.T, rcond=None)[0].T
        elif isinstance(data, Labels):
            rows = find_local_discriminants(data, count)
        else:
            rows = find_separating_directions(data, count)
        rows = rows[rows.any(axis=1)]
        if not len(rows):  # Nothing separates anything, so the columns are as good as any.
            return np.eye(width)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def basis(self) -> Matrix:
        return self.directions

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        violations = 1 + distances[self.near].astype(np.float64) - distances[self.far]
        values, derivatives = self.hinge.evaluate(violations)
        derivatives *= self.fractions
        near_derivatives, far_derivatives = (
            np.bincount(side, derivatives, len(distances)) for side in (self.near, self.far)
        )
        return float(self.fractions @ values), np.subtract(
            near_derivatives, far_derivatives, dtype=float
        )

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        value, gradient = super().on_factor(factor)
        beta = self.settings.beta
        return value + beta * np.vdot(factor, factor), gradient + beta * np.eye(len(gradient))

    def value(self, factor: Matrix) -> float:
        return super().value(factor) + self.settings.beta * float(np.vdot(factor, factor))

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        rounded = copy(self)
        rounded.hinge, rounded.smooth = Hinge.rounded(tol, self.value(factor)), True
        rounded.X = self.X.astype(precision(tol), copy=False)
        return rounded

    def scatter(self) -> Matrix:
        counts = np.bincount(self.near, self.fractions, len(self.pairs)).astype(float)
        return compute_mean_scatter(self.X, self.pairs, counts > 0, counts)

    def start(self) -> Matrix:
        M = self.directions.T @ self.directions
        return factorise(M * START_DISTANCE / (np.vdot(M, self.scatter()) or np.trace(M)))

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        distances = self.cvxpy_distances(M)
        hinges = cvxpy.pos(1 + distances[self.near] - distances[self.far])
        return self.fractions @ hinges + self.settings.beta * cvxpy.trace(M), []
