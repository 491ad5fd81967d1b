"""Logistic discriminant metric learning (Guillaumin, Verbeek & Schmid, 2009)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from metricframe.kernel import Loss, Matrix, Pairs, Term, Vector
from metricframe.optimize import linearize
from metricframe_plugins.losses._paired import NearFarTerm


@dataclass
class LDML(Loss):
    """`mean ln(1 + exp(s (D − β)))`, with `s = 1` for a similar pair and −1 for another.

    The bias `β` is fitted with the metric, and is not penalised. There are no settings.
    """

    supervision = ("pairs",)
    takes_weights = True

    def bind(self, data: Pairs) -> Term:
        return LDMLTerm(data.X, data.pairs, data.similar, data.weights)


class LDMLTerm(NearFarTerm):
    """The loss at the best bias for each `M`, which is still convex and smooth."""

    def bias(self, distances: Vector) -> float:
        """The `β` at which as many pairs are expected to be similar as are."""
        from scipy.optimize import brentq  # Slow to import, and `metricframe plugins` binds this.

        if not np.isfinite(distances.sum()):
            return np.nan
        fraction = self.mean(self.near)
        # At β = low, every pair's probability is under `fraction`; at β = high, over it.
        low, high = distances.min() + logit(fraction) - 1, distances.max() + logit(fraction) + 1
        return float(brentq(self._compute_excess, low, high, (distances, fraction), disp=False))

    def _compute_excess(self, bias: float, distances: Vector, fraction: float) -> float:
        return self.mean(expit(bias - distances)) - fraction

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        distances = distances.astype(np.float64, copy=False)
        odds = self.bias(distances) - distances
        value = self.mean(np.logaddexp(0, np.where(self.near, -odds, odds)))
        return value, self.fractions * (self.near - expit(odds))

    def start(self) -> Matrix:
        return self.whitened()

    def gradient_at_zero(self) -> Matrix:
        fraction = self.mean(self.near)
        return fraction * (1 - fraction) * self.scatter_difference()

    def minorant(self, factor: Matrix, tol: float) -> tuple[float, Matrix]:
        return linearize(self, factor)

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        return {"bias": self.bias(self.distances(factor).astype(np.float64))}

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        errors = cvxpy.multiply(2 * self.near - 1, self.cvxpy_distances(M) - cvxpy.Variable())
        return cvxpy.sum(cvxpy.multiply(self.fractions, cvxpy.logistic(errors))), []
