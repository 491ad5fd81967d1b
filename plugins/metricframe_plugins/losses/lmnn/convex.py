"""LMNN with the hinge or the Huber push."""

from typing import Any

import numpy as np

from metricframe.geometry import (
    FactorTerm,
    Hinge,
    LastResult,
    Scan,
    TileScatter,
    chunks,
    nonzero_rows,
    pair_distances,
    pair_scatter,
    precision,
    scan_precision,
    stream,
)
from metricframe.kernel import Indices, Matrix, Term
from metricframe.optimize import linearize
from metricframe_plugins.losses.lmnn._kernels import sum_over_tile
from metricframe_plugins.losses.lmnn.impostors import (
    TILE_ROWS,
    find_impostors,
    iterate_cross_class_tiles,
)
from metricframe_plugins.losses.lmnn.start import compute_start_factor
from metricframe_plugins.losses.lmnn.triplets import Triplets
from metricframe_plugins.losses.lmnn.working_set import LMNNWorkingSet, find_next_impostors


class LMNNTerm(FactorTerm):
    """Common code of every form of the loss."""

    def __init__(self, triplets: Triplets) -> None:
        self.triplets = triplets

    def start(self) -> Matrix:
        return self.triplets.whitened

    def scatter(self) -> Matrix:
        return self.triplets.scatter

    def list_all_pairs(self) -> Indices:
        """All pairs of different classes: for small problems only."""
        X, y = self.triplets.X, self.triplets.classes.y
        return find_impostors(X, y, np.full(len(X), np.inf))


class ConvexLMNNTerm(LMNNTerm):
    """The loss over all triplets, a tile at a time. `huber` is `None` for the exact hinge."""

    convex = True

    def __init__(self, triplets: Triplets, huber: Hinge | None, exact: bool = False) -> None:
        super().__init__(triplets)
        self.huber, self.smooth = huber, huber is not None
        self.hinge, self.conic_size = huber or Hinge(), triplets.total
        self.exact = exact
        """Whether to work in float64 however many rows there are."""
        self._value = LastResult[float]()

    @property
    def dtype(self) -> type[np.floating]:
        """The float type of its value and gradient."""
        if self.exact or self.triplets.exceeds_float32:
            return np.float64
        return scan_precision(len(self.triplets.X))

    def start(self) -> Matrix:
        return compute_start_factor(self.triplets, self.hinge)

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        return self._sweep(factor, self.hinge, self.dtype)[:2]

    def value(self, factor: Matrix) -> float:
        # The objective, the pruning and the gap all evaluate the solution, so it is cached.
        used = nonzero_rows(factor)
        return self._value(used, lambda: self._compute_exact_value(used))

    def _compute_exact_value(self, factor: Matrix) -> float:
        impostors = self.triplets.list_violating_pairs(factor, self.dtype)
        if impostors is None:
            return self._sweep(factor, self.hinge, self.dtype, gradient=False)[0]
        return LMNNWorkingSet(self.triplets, impostors, self.hinge, self.dtype).value(factor)

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        impostors, stride, slack = find_next_impostors(self.triplets, factor, tol, previous)
        dtype = self.triplets.precision(tol)
        listed = LMNNWorkingSet(self.triplets, impostors, self.hinge, dtype, stride)
        value = listed.inherit_slack(previous, factor, slack)
        listed.hinge = self.huber or Hinge.rounded(tol, value)
        if stride > 1 and precision(tol) is np.float64:  # No sample that fits is so exact.
            return ConvexLMNNTerm(self.triplets, listed.hinge, exact=True)
        return listed

    def gradient_at_zero(self) -> Matrix:
        return self.triplets.gradient_at_zero(min(1, 1 / self.huber.width) if self.huber else 1)

    def minorant(self, factor: Matrix, tol: float) -> tuple[float, Matrix]:
        if self.huber:
            return linearize(self, factor)
        # Any derivatives a in [0, 1] give [z]₊ ≥ a z, and the rounded hinge's are nearly optimal.
        rounded = Hinge.rounded(tol, self.value(factor))
        _, gradient, derivatives = self._sweep(factor, rounded, self.triplets.precision(tol))
        return self.triplets.push * derivatives, gradient

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        everything = LMNNWorkingSet(self.triplets, self.list_all_pairs(), Hinge())
        pull, violations, weights = everything.build_cvxpy_terms(M)
        pushes = cvxpy.pos(violations)
        if self.huber:
            pushes = cvxpy.huber(pushes, self.huber.width) / (2 * self.huber.width)
        return pull + weights @ pushes, []

    def _sweep(
        self, factor: Matrix, hinge: Hinge, dtype: type[np.floating], gradient: bool = True
    ) -> tuple[float, Matrix, float]:
        """The value, the gradient, and the sum of the hinges' derivatives."""
        triplets, X = self.triplets, self.triplets.get_rows(dtype)
        Z, margins = triplets.embedded(factor, dtype)
        scan, by_target = Scan(Z, Z), np.ascontiguousarray(margins.T)
        weights = triplets.get_weights(dtype)

        def sweep(rows: slice) -> tuple[float, Matrix, TileScatter]:
            total, derivatives, scatter = 0.0, np.zeros_like(by_target), TileScatter(X, rows)
            for column, tile, firsts in iterate_cross_class_tiles(triplets.classes, scan, rows):
                corner = rows.start, column
                total += sum_over_tile(hinge, tile, firsts, corner, by_target, weights, derivatives)
                if gradient:
                    scatter.add(column, tile)
            return total, derivatives, scatter

        violation, derivatives, far = 0.0, np.zeros(margins.shape), TileScatter(X)
        for total, part, scatter in stream(sweep, chunks(len(Z), TILE_ROWS)):
            violation += total
            derivatives += part.T
            far.absorb(scatter)
        pull, pull_derivatives = triplets.evaluate_pull(pair_distances(Z, triplets.targets))
        value = pull + triplets.push * violation
        if not gradient:
            return value, np.empty(0), 0.0
        near = pair_scatter(
            X, triplets.targets, pull_derivatives + triplets.push * derivatives.ravel()
        )
        return value, near + triplets.push * far.total(), float(derivatives.sum())
