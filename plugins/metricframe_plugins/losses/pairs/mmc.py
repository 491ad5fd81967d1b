"""Mahalanobis metric learning for clustering (Xing et al., 2002)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.kernel import Loss, Matrix, Pairs, SettingError, Term, Vector
from metricframe_plugins.losses._paired import NearFarTerm, add_ridge

MIN_DISTANCE = 1e-30
"""Keeps the logarithm finite where a trial step puts every dissimilar pair at distance 0."""
ZERO_DISTANCE_FRACTION = 1e-9
"""A pair under this fraction of the mean distance has no direction in which to be pushed apart."""


@dataclass
class MMC(Loss):
    """`mean_S D − 2 ln mean_D √D`, over the similar pairs `S` and the dissimilar pairs `D`.

    Attributes:
        diagonal: Learn only a weight for each column.
    """

    diagonal: bool = False

    supervision = ("pairs",)
    takes_weights = True

    def validate(self) -> None:
        if not isinstance(self.diagonal, bool | np.bool_):
            raise SettingError(f"diagonal must be true or false, not {self.diagonal!r}.")

    @property
    def fits_in_span(self) -> bool:  # type: ignore[override]
        return not self.diagonal

    @property
    def selects_columns(self) -> bool:  # type: ignore[override]
        return self.diagonal

    def bind(self, data: Pairs) -> Term:
        return DiagonalMMCTerm(data) if self.diagonal else MMCTerm(data)


class MMCTerm(NearFarTerm):
    """The paper's constrained problem, with its constraint moved into the objective."""

    least_size = 1  # A logarithm has no natural zero, and a change in it is already relative.

    def __init__(self, data: Pairs) -> None:
        super().__init__(data.X, data.pairs, data.similar, data.weights)
        far = self.fractions * ~self.near
        self.far_weights = far / (far.sum() or 1)

    @cached_property
    def similar_scatter(self) -> Matrix:
        """The similar pairs' mean `v vᵀ`. If it were singular, the loss would be unbounded."""
        return add_ridge(0, self.near_scatter)[0]

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        lengths = np.sqrt(distances)
        mean_length = max(self.far_weights @ lengths, MIN_DISTANCE)
        apart = lengths > ZERO_DISTANCE_FRACTION * mean_length
        derivatives = np.divide(
            self.far_weights, mean_length * lengths, np.zeros(len(lengths)), where=apart
        )
        return -2 * float(np.log(mean_length)), -derivatives

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        value, gradient = super().on_factor(factor)
        return value + float(
            np.vdot(factor @ self.similar_scatter, factor)
        ), gradient + self.similar_scatter

    def value(self, factor: Matrix) -> float:
        return super().value(factor) + float(np.vdot(factor @ self.similar_scatter, factor))

    def start(self) -> Matrix:
        return self.scale_optimally(self.whitened())

    def scale_optimally(self, factor: Matrix) -> Matrix:
        """The loss is least along a ray where the similar pairs' mean squared distance is 1."""
        return factor / np.sqrt(np.vdot(factor @ self.similar_scatter, factor))

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        far = ~self.near
        mean_length = self.far_weights[far] @ cvxpy.sqrt(self.cvxpy_distances(M)[far])
        return cvxpy.trace(self.similar_scatter @ M) - 2 * cvxpy.log(mean_length), []


class DiagonalMMCTerm(MMCTerm):
    """The same loss, over diagonal metrics."""

    def basis(self) -> Matrix:
        return np.eye(self.X.shape[1])

    def start(self) -> Matrix:
        return self.scale_optimally(np.diag(np.linalg.norm(self.whitened(), axis=0)))
