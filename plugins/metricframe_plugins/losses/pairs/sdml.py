"""Sparse distance metric learning (Qi et al., 2009)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.geometry import FactorTerm, pair_scatter, whitening
from metricframe.kernel import Loss, Matrix, Pairs, SettingError, Term, check_number
from metricframe_plugins.losses._paired import log_det_barrier
from metricframe_plugins.losses._prior import Prior, check_prior
from metricframe_plugins.regularizers.l1 import L1

LIMIT_FRACTION = 0.9
"""At this fraction of its limit, the balance scales the prior tenfold along the best direction."""


@dataclass
class SDML(Loss):
    """`tr(P M) − ln det M + λ Σ_{i≠j} |M_ij|`, where `P = M₀⁻¹ + η Σ ± v vᵀ` over the pairs.

    Attributes:
        balance: The weight η of each pair against the prior. Past a limit that depends on the
            pairs, `P` is not positive definite, and that is rejected. By default it is nine tenths
            of the limit.
        sparsity: The weight λ of the entries off the diagonal.
        prior: `M₀`: "covariance" for the inverse covariance of the rows, "identity", or a
            positive definite matrix on your own columns.
    """

    balance: float | None = None
    sparsity: float = 0.01
    prior: Any = "covariance"

    supervision = ("pairs",)
    takes_weights = True
    fits_in_span = False

    def validate(self) -> None:
        if self.balance is not None:
            check_number("balance", self.balance)
        check_number("sparsity", self.sparsity)
        check_prior(self.prior)

    def bind(self, data: Pairs) -> Term:
        return SDMLTerm(AdjustedPrior(data, self), self.sparsity, OffDiagonalL1())


class AdjustedPrior:
    """`P`: the inverse prior, with the similar pairs added and the dissimilar ones taken off."""

    def __init__(self, data: Pairs, settings: SDML) -> None:
        self.data, self.requested_balance, self.prior = (
            data,
            settings.balance,
            Prior(settings.prior, data),
        )

    @cached_property
    def signed_scatter(self) -> Matrix:
        """`Σ ± v vᵀ`."""
        data = self.data
        signs = np.where(data.similar, 1.0, -1.0) * (1 if data.weights is None else data.weights)
        return pair_scatter(data.X - data.X.mean(axis=0), data.pairs, signs)

    @cached_property
    def balance(self) -> float:
        """η."""
        eigenvalues = np.linalg.eigvalsh(
            self.prior.factor @ self.signed_scatter @ self.prior.factor.T
        )
        if self.requested_balance is None:
            # With no negative eigenvalue there is no limit, and the largest sets the scale.
            return float(
                LIMIT_FRACTION / (-eigenvalues[0] if eigenvalues[0] < 0 else eigenvalues[-1] or 1)
            )
        if self.requested_balance * -eigenvalues[0] >= 1:
            raise SettingError(
                f"balance must be under {-1 / eigenvalues[0]:.3g} for these pairs, or the "
                "dissimilar ones outweigh the prior. Omit it to have it fitted to them."
            )
        return self.requested_balance

    @cached_property
    def matrix(self) -> Matrix:
        return self.prior.inverse + self.balance * self.signed_scatter

    @cached_property
    def min_barrier(self) -> float:
        """The minimum value of `tr(P M) − ln det M`, which is taken off the loss."""
        return len(self.matrix) + float(np.linalg.slogdet(self.matrix)[1])


class OffDiagonalL1(L1):
    """`Σ |M_ij|` without the diagonal."""

    def lengths(self, M: Matrix) -> Matrix:
        return np.abs(_remove_diagonal(M))

    def clipped(self, A: Matrix) -> Matrix:
        return super().clipped(_remove_diagonal(A))

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return super().value_and_gradient(_remove_diagonal(M))

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return super().cvxpy_form(cvxpy.multiply(M, 1 - np.eye(M.shape[0])))


def _remove_diagonal(M: Matrix) -> Matrix:
    return M - np.diag(M.diagonal())


class SDMLTerm(FactorTerm):
    """The loss, with `norm` for the sum off the diagonal: that sum itself, or a rounded one."""

    convex = True

    def __init__(self, adjusted_prior: AdjustedPrior, sparsity: float, norm: Term) -> None:
        self.adjusted_prior, self.sparsity, self.norm, self.smooth = (
            adjusted_prior,
            sparsity,
            norm,
            norm.smooth,
        )

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        barrier, gradient = log_det_barrier(factor, self.adjusted_prior.matrix)
        size, signs = self.norm.value_and_gradient(factor.T @ factor)
        value = barrier - self.adjusted_prior.min_barrier + self.sparsity * size
        return value, gradient + self.sparsity * signs

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        last_norm = previous.norm if isinstance(previous, SDMLTerm) else None
        rounded = OffDiagonalL1().approximate(factor, tol, last_norm)
        return SDMLTerm(self.adjusted_prior, self.sparsity, rounded)

    def scatter(self) -> Matrix:
        return self.adjusted_prior.matrix

    def start(self) -> Matrix:
        return whitening(self.adjusted_prior.matrix)

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        return {"balance": self.adjusted_prior.balance}

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        barrier = cvxpy.trace(self.adjusted_prior.matrix @ M) - cvxpy.log_det(M)
        size = OffDiagonalL1().cvxpy_form(M)[0]
        return barrier - self.adjusted_prior.min_barrier + self.sparsity * size, []
