"""Information-theoretic metric learning (Davis et al., 2007), with the slack solved for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.geometry import embed, pair_distances
from metricframe.kernel import (
    Loss,
    Mask,
    Matrix,
    Pairs,
    SettingError,
    Term,
    Vector,
    check_number,
)
from metricframe_plugins.losses._prior import NearPriorTerm, Prior, check_prior

HARD_GAMMA = 1e4
"""Replaces an infinite γ. Unlike that, it has a solution when the bounds cannot all be met."""
BOUND_ROWS = 400
"""The default bounds come from every pair among at most this many rows."""
ZERO_DISTANCE_FRACTION = 1e-12
"""Two rows are equal if their squared distance is under this fraction of the mean one."""
MIN_RATIO = 1e-30
"""Keeps the logarithm finite where a trial step puts a dissimilar pair at distance 0."""
MAX_PAIR_WEIGHT = 10
"""At the start, the similar pairs outweigh the prior by at most this."""


@dataclass
class ITML(Loss):
    """`[LogDet(M, M₀) + γ Σ (r − ln r − 1)] / m`, if pairs miss their bounds by ratios `r`.

    Attributes:
        gamma: The weight γ of the bounds against the prior. `inf` requires that they be met.
        prior: `M₀`: "identity", "covariance" for the inverse covariance of the rows, or a
            positive definite matrix on your own columns.
        similar_bound: The squared distance that similar pairs should stay within. By default, the
            5th percentile of the squared distances between distinct rows, under the prior.
        dissimilar_bound: The one that dissimilar pairs should exceed; by default, the 95th.
    """

    gamma: float = 1.0
    prior: Any = "identity"
    similar_bound: float | None = None
    dissimilar_bound: float | None = None

    supervision = ("pairs",)
    takes_weights = True
    fits_in_span = False  # Where the rows do not differ, the metric keeps its prior.

    def validate(self) -> None:
        check_number("gamma", self.gamma, ends="(]")
        check_prior(self.prior)
        for name in ("similar_bound", "dissimilar_bound"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), ends="()")
        if (self.similar_bound or 0) > (self.dissimilar_bound or np.inf):
            raise SettingError("similar_bound must not exceed dissimilar_bound.")

    def bind(self, data: Pairs) -> Term:
        return ITMLTerm(data, self)


class ITMLTerm(NearPriorTerm):
    """The loss, without the dissimilar pairs of equal rows that would make it infinite."""

    def __init__(self, data: Pairs, settings: ITML) -> None:
        super().__init__(data.X, data.pairs, data.similar, data.weights)
        self.settings, self.seed = settings, data.seed
        self.prior, self.prior_weight = Prior(settings.prior, data), 1 / self.total_weight
        self.gamma = settings.gamma if np.isfinite(settings.gamma) else HARD_GAMMA

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The bound on the similar pairs, and that on the dissimilar ones."""
        rows = np.random.default_rng(self.seed).permutation(np.unique(self.pairs))[:BOUND_ROWS]
        Z = embed(self.X[rows], self.prior.factor)
        distances = pair_distances(Z, np.transpose(np.triu_indices(len(Z), 1)))
        distances = distances[distances > ZERO_DISTANCE_FRACTION * distances.mean()]
        low, high = np.percentile(distances, [5, 95]) if len(distances) else (1, 1)
        settings = self.settings
        return float(settings.similar_bound or low), float(settings.dissimilar_bound or high)

    @cached_property
    def counted(self) -> Mask:
        """Which pairs some metric can bring within their bound."""
        distances = pair_distances(self.X, self.pairs)
        return self.near | (distances > ZERO_DISTANCE_FRACTION * distances.mean())

    @cached_property
    def limits(self) -> Vector:
        """The bound of each pair."""
        return np.where(self.near, *self.bounds)

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        ratios = distances / self.limits
        missed = self.counted & ((ratios > 1) == self.near)
        ratios = np.where(missed, np.maximum(ratios, MIN_RATIO), 1)
        value = self.gamma * self.mean(ratios - np.log(ratios) - 1)
        return value, self.gamma * self.fractions * (1 - 1 / ratios) / self.limits

    def scatter(self) -> Matrix:
        # The prior, moved toward the similar pairs' scatter as they come to outweigh it.
        size = len(self.prior.inverse)
        n_similar = self.mean(self.near) * self.total_weight
        weight = min(self.gamma * n_similar / size, MAX_PAIR_WEIGHT)
        similar = self.near_scatter * size / self.bounds[0]
        return (self.prior.inverse + weight * similar) / (1 + weight)

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        return {"bounds": np.array(self.bounds)}

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        counted = self.counted
        slack = cvxpy.Variable(int(counted.sum()))
        ratios = self.cvxpy_distances(M)[counted] / self.limits[counted]
        divergence = self.prior.cvxpy_divergence(M)
        missed = (self.fractions * counted)[counted] @ (slack - cvxpy.log(slack) - 1)
        within = cvxpy.multiply(2 * self.near[counted] - 1, ratios - slack) <= 0
        return divergence / self.total_weight + self.gamma * missed, [within]
