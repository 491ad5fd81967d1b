"""Common code of the losses on a softmax over the rows."""

from abc import abstractmethod

from metricframe.geometry import FactorTerm, LastResult, cross_product, embed, symmetrise
from metricframe.kernel import Matrix

MIN_LOGIT = -45
"""Smaller weights change nothing, and their products would be slow subnormal numbers."""


class SoftmaxTerm(FactorTerm):
    """A loss on the rows `X` that gets either of its gradients from one sweep over them."""

    def __init__(self, X: Matrix) -> None:
        self.X, self._gradient = X, LastResult[tuple[float, Matrix]]()

    @abstractmethod
    def _sweep(self, Z: Matrix, points: Matrix) -> tuple[float, Matrix]:
        """The value, and `A @ points` for the symmetric `A` that makes `Xᵀ A X` its gradient."""

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        value, contributions = self._sweep(embed(self.X, factor), self.X)
        return value, symmetrise(cross_product(contributions, self.X))

    def factor_gradient(self, factor: Matrix) -> tuple[float, Matrix]:
        def compute() -> tuple[float, Matrix]:
            Z = embed(self.X, factor)
            value, contributions = self._sweep(Z, Z)
            return value, 2 * cross_product(contributions, self.X)

        return self._gradient(factor, compute)
