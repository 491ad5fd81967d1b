"""A hinge on the order of two distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.geometry import Hinge, pair_scatter, precision
from metricframe.kernel import Loss, Matrix, Term, Tuples, Vector
from metricframe_plugins.losses._paired import NearFarTerm


@dataclass
class Ranking(Loss):
    """`mean [1 + D(a, b) − D(c, d)]₊`, over tuples in which `a, b` should be nearer than `c, d`.

    The margin only sets the scale of the metric, so there are no settings.
    """

    supervision = ("tuples",)
    takes_weights = True

    def bind(self, data: Tuples) -> Term:
        return RankingTerm(data)


class RankingTerm(NearFarTerm):
    """The near pair of every tuple, followed by its far pair."""

    def __init__(
        self, data: Tuples, rounded: Hinge | None = None, dtype: type = np.float64
    ) -> None:
        pairs = data.tuples.reshape(-1, 2)
        weights = None if data.weights is None else data.weights.repeat(2)
        super().__init__(data.X, pairs, np.arange(len(pairs)) % 2 == 0, weights)
        self.X = self.X.astype(dtype, copy=False)
        self.data, self.hinge, self.smooth = data, rounded or Hinge(), rounded is not None
        self.tuple_weights = (1.0 if data.weights is None else data.weights) / (
            self.total_weight / 2
        )

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        violations = 1 + distances[::2].astype(np.float64) - distances[1::2]
        values, derivatives = self.hinge.evaluate(violations)
        value = float(np.average(values, weights=self.data.weights))
        return value, np.outer(self.tuple_weights * derivatives, [1, -1]).ravel()

    def start(self) -> Matrix:
        return self.whitened()

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> RankingTerm:
        return RankingTerm(self.data, Hinge.rounded(tol), precision(tol))

    def gradient_at_zero(self) -> Matrix:
        return self.scatter_difference()

    def minorant(self, factor: Matrix, tol: float) -> tuple[float, Matrix]:
        # Any derivatives a in [0, 1] give [z]₊ ≥ a z, and the rounded hinge's are nearly optimal.
        derivatives = self.approximate(factor, tol).on_distances(self.distances(factor))[1]
        return float(derivatives[::2].sum()), pair_scatter(self.X, self.pairs, derivatives)

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        distances = self.cvxpy_distances(M)
        hinges = cvxpy.pos(1 + distances[::2] - distances[1::2])
        return cvxpy.sum(cvxpy.multiply(self.tuple_weights, hinges)), []
