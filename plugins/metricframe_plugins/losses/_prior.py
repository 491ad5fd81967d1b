"""The prior metric of the losses that stay near one."""

from functools import cached_property
from typing import Any

import numpy as np

from metricframe.geometry import symmetrise, whitening
from metricframe.kernel import Data, Matrix, SettingError, check_choice
from metricframe.optimize import linearize
from metricframe_plugins.losses._matrix_settings import as_matrix, check_width, column_map
from metricframe_plugins.losses._paired import NearFarTerm, add_ridge, log_det_barrier

ASYMMETRY = 1e-4
"""A matrix printed or inverted in float32 is symmetric to this fraction of its diagonal."""


def check_prior(prior: Any) -> None:
    """Require "identity", "covariance", or a symmetric positive definite matrix."""
    if isinstance(prior, str):
        check_choice("prior", prior, "identity", "covariance")
        return
    M = as_matrix("prior", prior)
    if M.shape[0] != M.shape[1]:
        raise SettingError(f"prior must be square, not {M.shape[0]} × {M.shape[1]}.")
    sizes = np.sqrt(np.abs(M.diagonal()))
    if (np.abs(M - M.T) > ASYMMETRY * np.outer(sizes, sizes)).any():
        raise SettingError("prior must be symmetric. For a factor L, give L.T @ L.")
    try:
        np.linalg.cholesky(symmetrise(M))
    except np.linalg.LinAlgError:
        raise SettingError(
            "prior must be positive definite. If it has a low rank, add a little to its diagonal."
        ) from None


class Prior:
    """`M₀` on the columns that the loss sees, and the LogDet divergence from it."""

    def __init__(self, setting: Any, data: Data) -> None:
        self.setting, self.X = setting, data.X
        self.column_map = None if isinstance(setting, str) else column_map("prior", data)

    @cached_property
    def inverse(self) -> Matrix:
        """`M₀⁻¹`."""
        if self.column_map is not None:
            M = symmetrise(as_matrix("prior", self.setting))
            check_width("prior", M, self.column_map)
            # An inverse metric changes with the columns as a covariance does.
            return symmetrise(self.column_map @ np.linalg.solve(M, self.column_map.T))
        if self.setting == "identity":
            return np.eye(self.X.shape[1])
        return add_ridge(0, np.atleast_2d(np.cov(self.X, rowvar=False)))[0]

    @cached_property
    def factor(self) -> Matrix:
        """A factor of `M₀`."""
        return np.linalg.inv(np.linalg.cholesky(self.inverse))

    @cached_property
    def offset(self) -> float:
        """`d − ln det M₀`, which brings the divergence to zero at the prior."""
        return len(self.inverse) + float(np.linalg.slogdet(self.inverse)[1])

    def divergence(self, factor: Matrix) -> tuple[float, Matrix]:
        """`tr(M₀⁻¹ M) − ln det(M₀⁻¹ M) − d` and its gradient; infinite where `M` is singular."""
        value, gradient = log_det_barrier(factor, self.inverse)
        return value - self.offset, gradient

    def cvxpy_divergence(self, M: Any) -> Any:
        """The divergence as an expression in the cvxpy variable `M`."""
        import cvxpy

        return cvxpy.trace(self.inverse @ M) - cvxpy.log_det(M) - self.offset


class NearPriorTerm(NearFarTerm):
    """A function of the pairs' distances, plus `prior_weight` times the divergence from `prior`."""

    prior: Prior
    prior_weight: float

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        divergence, prior_gradient = self.prior.divergence(factor)
        if np.isinf(divergence):
            return divergence, prior_gradient
        value, gradient = super().on_factor(factor)
        return value + self.prior_weight * divergence, gradient + self.prior_weight * prior_gradient

    def value(self, factor: Matrix) -> float:
        return super().value(factor) + self.prior_weight * self.prior.divergence(factor)[0]

    def start(self) -> Matrix:
        return whitening(self.scatter())

    def minorant(self, factor: Matrix, tol: float) -> tuple[float, Matrix]:
        return linearize(self, factor)
