"""Common code of the regularizers that are norms."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from metricframe.geometry import symmetrise
from metricframe.kernel import Matrix, Reference, Regularizer, Term, Vector

WIDTH, LOOSE_TOL = 0.03, 1e-3
"""How far a kink is rounded down to this tolerance, as a fraction of a typical group's length."""


def compute_max_alpha(norm: Term, force: Matrix, column_norms: Vector | float = 1.0) -> float:
    """Half an `alpha` at which the loss can still lift `M` off zero, against a norm.

    It can while `⟨force, M⟩ > alpha × norm(M)` for some `M`. The candidates are the direction of
    the steepest descent, and the single columns, on which the norm is `column_norms`.
    """
    eigenvalues, directions = np.linalg.eigh(force)
    best = max(
        eigenvalues[-1] / norm.value(directions.T[-1:]), (force.diagonal() / column_norms).max()
    )
    return float(best / 2) if best > 0 else 1.0


class GroupNorm(Regularizer):
    """The sum of the lengths of groups of entries."""

    convex = True
    smooth = False
    exact_on_cone = False
    selects_columns = True

    @abstractmethod
    def lengths(self, M: Matrix) -> Matrix:
        """The length of each group, in a shape that broadcasts against `M`."""

    def row_lengths(self, M: Matrix) -> Vector:
        """The size by which each row is kept or pruned."""
        return np.linalg.norm(M, axis=1)

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        lengths = self.lengths(M)
        return float(lengths.sum()), symmetrise(M / np.where(lengths > 0, lengths, 1))

    def prox(self, V: Matrix, step: float) -> Matrix:
        return V - step * self.clipped(V / step)

    def clipped(self, A: Matrix) -> Matrix:
        """`A` with each group cut to length 1 at most: the nearest point of the dual ball."""
        return A / np.maximum(self.lengths(A), 1)

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        M = factor.T @ factor
        lengths = self.lengths(M)
        typical = float(np.vdot(lengths, lengths) / lengths.sum()) if lengths.any() else 1.0
        width = WIDTH * typical * min(tol / LOOSE_TOL, 1) ** 0.5
        multiplier = (
            previous.compute_multiplier(M)
            if isinstance(previous, SmoothedNorm)
            else np.zeros_like(M)
        )
        return SmoothedNorm(self, width, multiplier)

    def top_alpha(self, reference: Reference) -> float:
        return compute_max_alpha(self, reference.force)

    def prune(self, factor: Matrix, tol: float) -> Matrix:
        """The factor with zeros in each column whose row of `M` is under `tol` of the longest."""
        rows = self.row_lengths(factor.T @ factor)
        kept = rows >= tol * rows.max()
        if kept.all():
            return factor
        # The embedding needs no more directions than there are columns left.
        return np.linalg.qr(factor[:, kept], mode="r") @ np.eye(len(kept))[kept]


@dataclass(eq=False)
class SmoothedNorm(Term):
    """A norm with its kinks rounded over `width`, and shifted by an estimate of its subgradient.

    This is the method of multipliers. Once the estimate is right, the minimiser is that of the
    norm itself, so the width need not vanish and the problem stays well conditioned.
    """

    norm: GroupNorm
    width: float
    multiplier: Matrix

    convex = True

    def compute_multiplier(self, M: Matrix) -> Matrix:
        """The gradient before it is made symmetric, which is also the next multiplier."""
        return self.norm.clipped(self.multiplier + M / self.width)

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        derivative = self.compute_multiplier(M)
        move = derivative - self.multiplier
        return float(np.vdot(derivative, M) - self.width / 2 * np.vdot(move, move)), symmetrise(
            derivative
        )
