"""The negative log marginal likelihood of one batch of rows, and its gradient."""

from typing import NamedTuple

import numpy as np

from metricframe.gaussian_process.cholesky import invert_cholesky, invert_covariance
from metricframe.gaussian_process.likelihoods import Likelihood, Moments, Sites
from metricframe.gaussian_process.matern import Matern, compute_exponents
from metricframe.kernel import Matrix, Vector

JITTER = 1e-5
"""The fraction of the prior variance that is added to the noise, to cover float32 rounding."""


class BatchGradient(NamedTuple):
    """The value, and its gradient in each input of `BatchCovariance`."""

    value: float
    laplacian: Matrix
    """The gradient in the coordinates `Z` is `2 laplacian Z`."""
    additive: Matrix
    variances: Vector
    noise: Vector
    cavity: Moments
    sites: Sites


class BatchCovariance:
    """`K = Matérn(coordinates) + additive additiveᵀ + 1`, about a prior `mean`."""

    def __init__(
        self, kernel: Matern, coordinates: Matrix, additive: Matrix, mean: Matrix | float = 0.0
    ) -> None:
        self.kernel, self.additive, self.mean = kernel, additive, mean
        self.exponents = compute_exponents(coordinates)
        self.matrix, self.decay = kernel.evaluate(self.exponents)
        self.matrix += additive @ additive.T
        self.matrix += 1
        self.jitter = JITTER * (kernel.variance + 1 + np.vecdot(additive, additive))

    def propagate(
        self,
        likelihood: Likelihood,
        targets: Matrix,
        weights: Vector,
        cavity: Moments,
        sweep_count: int,
    ) -> tuple[Sites, Moments]:
        """Run EP from a guess of the cavities. Returns the sites, and the cavities behind them."""
        sites = likelihood.compute_sites(targets, weights, cavity)
        for _ in range(sweep_count):
            cavity = sites.include_duplicates(self.compute_cavity(sites), weights)
            sites = sites.move_toward(likelihood.compute_sites(targets, weights, cavity))
        return sites, cavity

    def compute_cavity(self, sites: Sites) -> Moments:
        """Each row's latent values given the other rows' sites."""
        factor = invert_cholesky(self.matrix, sites.noise[:, 0] + self.jitter)
        dual = factor.T @ (factor @ (sites.values - self.mean).astype(factor.dtype))
        precisions = np.einsum("ij,ij->j", factor, factor)
        return self._to_cavity(sites, dual, precisions)

    def differentiate(self, sites: Sites, multiplicity: float) -> BatchGradient:
        """`½ tr(Yᵀ Σ⁻¹ Y) + ½ multiplicity × ln det Σ` per row, where `Σ = K + noise`."""
        count, values = len(self.matrix), (sites.values - self.mean).astype(self.matrix.dtype)
        inverse, log_determinant = invert_covariance(self.matrix, sites.noise[:, 0] + self.jitter)
        dual, precisions = inverse @ values, inverse.diagonal()
        value = float(np.vdot(dual, values)) + multiplicity * log_determinant
        # The gradient in K, without the constant factor `scale`.
        scale = multiplicity / (2 * count)
        gradient = np.dot(dual / -multiplicity, dual.T)
        gradient += inverse
        noise = scale * gradient.diagonal()
        additive = gradient @ self.additive
        additive *= 2 * scale
        variances = scale * self.kernel.backpropagate(self.exponents, self.decay, gradient)
        # The Laplacian of the gradient in the squared distances.
        np.fill_diagonal(gradient, 0)
        np.fill_diagonal(gradient, -gradient.sum(axis=1))
        gradient *= -2 * scale
        cavity = self._to_cavity(sites, dual, precisions)
        return BatchGradient(
            value / (2 * count), gradient, additive, variances, noise, cavity, sites
        )

    def _to_cavity(self, sites: Sites, dual: Matrix, diagonal: Vector) -> Moments:
        precisions = diagonal[:, None].astype(float)
        variance = np.maximum(1 / precisions - sites.noise, self.jitter[:, None])
        return Moments(sites.values - dual / precisions, variance)
