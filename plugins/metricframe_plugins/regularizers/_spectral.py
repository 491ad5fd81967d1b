"""Common code of the regularizers that depend on eigenvalues alone."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.kernel import Mask, Matrix, Reference, Regularizer, Term, Vector


@dataclass(eq=False)
class Linear(Term):
    """`⟨derivative, M⟩ + constant`."""

    derivative: Matrix
    constant: float = 0.0

    convex = True

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return float(np.vdot(self.derivative, M)) + self.constant, self.derivative

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.trace(self.derivative @ M) + self.constant, []


class LowRank(Regularizer):
    """A regularizer that drives eigenvalues to zero."""

    fits_in_span = True
    exact_on_cone = True

    def prune(self, factor: Matrix, tol: float) -> Matrix:
        """The factor without the weakest directions, which hold a fraction `tol` of the trace."""
        values, rotation = np.linalg.eigh(factor @ factor.T)
        kept = (np.cumsum(values) > tol * values.sum()) | self.get_unpenalized_mask(values)
        return factor if kept.all() or not kept.any() else rotation.T[kept][::-1] @ factor

    def get_unpenalized_mask(self, values: Vector) -> Mask:
        """Which of these ascending eigenvalues are not penalised."""
        return np.zeros(len(values), bool)


class Concave(LowRank):
    """Penalises the small eigenvalues as the trace does, and not the others."""

    concave = True
    smooth = False
    needs_pilot = True

    @abstractmethod
    def on_spectrum(self, values: Vector) -> float:
        """The value, from the ascending eigenvalues."""

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        values, vectors = np.linalg.eigh(M)
        weak = vectors[:, ~self.get_unpenalized_mask(values)]
        return self.on_spectrum(values.clip(0)), weak @ weak.T

    def majorise(self, factor: Matrix) -> Linear:
        """The tangent plane, which a concave function never rises above."""
        M = factor.T @ factor
        value, projector = self.value_and_gradient(M)
        return Linear(projector, value - float(np.vdot(projector, M)))

    def top_alpha(self, reference: Reference) -> float:
        """Enough to hold the pilot's weak directions at zero against the loss's gradient."""
        projector = self.bind(reference).value_and_gradient(reference.metric)[1]
        eigenvalues = np.linalg.eigvalsh(projector @ reference.force @ projector)
        return float(np.abs(eigenvalues).max()) or 1.0


def select_leading_values(values: Vector) -> Vector:
    """As many of the last of these ascending eigenvalues as their effective rank, but never all."""
    effective = round(float(values.sum() ** 2 / (values @ values or 1)))
    return values[-max(1, min(effective, len(values) - 1)) :]
