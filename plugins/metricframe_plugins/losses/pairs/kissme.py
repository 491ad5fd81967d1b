"""Keep it simple and straightforward metric learning (Köstinger et al., 2012)."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Loss, Matrix, Pairs, Term, check_number
from metricframe.optimize import ClosedFormTerm
from metricframe_plugins.losses._paired import add_ridge, compute_mean_scatter

WIDENING = 1 / 3
"""New identities differ in more directions than the few that were trained on."""


@dataclass
class KISSME(Loss):
    """`‖M − (A_S⁻¹ − A_D⁻¹)‖²`, from the mean `v vᵀ` of the similar and the dissimilar pairs.

    Attributes:
        shrinkage: Adds this multiple of `A_S`'s mean eigenvalue to the eigenvalues of both
            matrices, and widens `A_D` by a third of this fraction. If either is singular, a
            multiple of at least 0.001 is added.
    """

    shrinkage: float = 0.0

    supervision = ("pairs",)
    takes_weights = True

    prior_mean = "identity"

    def validate(self) -> None:
        check_number("shrinkage", self.shrinkage)

    def bind(self, data: Pairs) -> Term:
        return KISSMETerm(data, self.shrinkage)


class KISSMETerm(ClosedFormTerm):
    """The squared distance from `M` to the matrix of the log-likelihood ratio."""

    def __init__(self, data: Pairs, shrinkage: float) -> None:
        self.data, self.shrinkage = data, shrinkage

    def formula(self) -> Matrix:
        """`A_S⁻¹ − A_D⁻¹`."""
        X, pairs, similar = self.data.X, self.data.pairs, self.data.similar
        near, far = (
            compute_mean_scatter(X, pairs, side, self.data.weights) for side in (similar, ~similar)
        )
        far *= 1 + WIDENING * self.shrinkage
        near, far = np.linalg.inv(add_ridge(self.shrinkage, near, far))
        return near - far
