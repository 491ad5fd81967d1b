"""Metric learning from relative comparisons by minimising squared residual (Liu et al., 2012)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.kernel import Loss, Matrix, Term, Tuples, Vector, check_number
from metricframe_plugins.losses._prior import NearPriorTerm, Prior, check_prior

ZERO_DISTANCE_FRACTION = 1e-9
"""A pair under this fraction of the mean distance has no direction in which to be moved."""


@dataclass
class LSML(Loss):
    """`mean [√D(a, b) − √D(c, d)]₊² + κ LogDet(M, M₀)`, where `a, b` should be the nearer.

    Attributes:
        prior: `M₀`: "identity", "covariance" for the inverse covariance of the rows, or a
            positive definite matrix on your own columns.
        prior_weight: κ. By default it is 1 over the number of tuples, so that the prior counts
            as much as one of them.
    """

    prior: Any = "identity"
    prior_weight: float | None = None

    supervision = ("tuples",)
    takes_weights = True
    fits_in_span = False  # Where the rows do not differ, the metric keeps its prior.

    def validate(self) -> None:
        check_prior(self.prior)
        if self.prior_weight is not None:
            check_number("prior_weight", self.prior_weight, ends="()")

    def bind(self, data: Tuples) -> Term:
        return LSMLTerm(data, self)


class LSMLTerm(NearPriorTerm):
    """The near pair of every tuple, followed by its far pair."""

    def __init__(self, data: Tuples, settings: LSML) -> None:
        pairs = data.tuples.reshape(-1, 2)
        counts = np.ones(len(data.tuples)) if data.weights is None else data.weights
        super().__init__(data.X, pairs, np.arange(len(pairs)) % 2 == 0, counts.repeat(2))
        self.tuple_weights = counts / counts.sum()
        self.prior = Prior(settings.prior, data)
        self.prior_weight = settings.prior_weight or 1 / float(counts.sum())
        # The residuals shrink with the metric, so the loss ends at the size of the divergence.
        self.least_size = min(self.least_size, self.prior_weight)

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        lengths = np.sqrt(distances).reshape(-1, 2)
        residuals = (lengths[:, 0] - lengths[:, 1]).clip(0)
        forces = np.outer(self.tuple_weights * residuals, [1, -1])
        apart = lengths > ZERO_DISTANCE_FRACTION * lengths.mean()
        derivatives = np.divide(forces, lengths, np.zeros_like(forces), where=apart)
        return float(self.tuple_weights @ residuals**2), derivatives.ravel()

    def scatter(self) -> Matrix:
        # At the minimum, M⁻¹ is M₀⁻¹ plus the residuals' gradient over κ. That gradient is taken
        # to have the near pairs' shape, and the size that gives the residuals under the prior.
        factor = self.prior.factor
        residual = self.on_distances(self.distances(factor))[0]
        fraction = residual / (np.vdot(factor @ self.near_scatter, factor) or 1)
        return self.prior.inverse + fraction / self.prior_weight * self.near_scatter

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        # [√a − √b]₊² is the least a + t − 2g over t ≤ b and g² ≤ a t, which is a cone.
        distances = self.cvxpy_distances(M)
        near, far = distances[::2], distances[1::2]
        t, g = cvxpy.Variable(near.shape), cvxpy.Variable(near.shape)
        cone = cvxpy.SOC(near + t, cvxpy.vstack([2 * g, near - t]))
        residual = self.tuple_weights @ (near + t - 2 * g)
        return residual + self.prior_weight * self.prior.cvxpy_divergence(M), [t <= far, cone]
