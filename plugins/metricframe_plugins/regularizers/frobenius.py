"""The squared Frobenius distance to zero or to the identity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.geometry import project_psd
from metricframe.kernel import Matrix, Regularizer, check_choice


@dataclass
class Frobenius(Regularizer):
    """`Ω(M) = ‖M − M₀‖²`.

    Attributes:
        toward: `M₀`: "zero", or "identity" to shrink toward Euclidean distance.
    """

    toward: str = "zero"

    convex = True
    exact_on_cone = True

    def validate(self) -> None:
        check_choice("toward", self.toward, "zero", "identity")

    @property
    def fits_in_span(self) -> bool:  # type: ignore[override]
        return self.toward == "zero"

    @property
    def needs_full_rank(self) -> bool:  # type: ignore[override]
        return self.toward == "identity"

    def centre(self, size: int) -> Matrix:
        """`M₀`."""
        return np.eye(size) * (self.toward == "identity")

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        offset = M - self.centre(len(M))
        return float(np.vdot(offset, offset)), 2 * offset

    def value(self, factor: Matrix) -> float:
        return self._on_gram(factor)[0]

    def factor_gradient(self, factor: Matrix) -> tuple[float, Matrix]:
        value, offset = self._on_gram(factor)
        return value, 4 * offset @ factor

    def _on_gram(self, factor: Matrix) -> tuple[float, Matrix]:
        """The value and `L Lᵀ − M₀`. But for zeros, `L Lᵀ` has the eigenvalues of `M`."""
        rank, columns = factor.shape
        offset = factor @ factor.T - self.centre(rank)
        missing = (columns - rank) * (self.toward == "identity")
        return float(np.vdot(offset, offset)) + missing, offset

    def prox(self, V: Matrix, step: float) -> Matrix:
        return project_psd((V + 2 * step * self.centre(len(V))) / (1 + 2 * step))

    def lower_bound(self, constant: float, G: Matrix, weight: float) -> float:
        best = project_psd(self.centre(len(G)) - G / (2 * weight))
        return constant + float(np.vdot(G, best)) + weight * self.value_and_gradient(best)[0]

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.sum_squares(M - self.centre(M.shape[0])), []
