"""Operations on the cone of positive semidefinite matrices."""

from collections.abc import Callable

import numpy as np

from metricframe.kernel import Matrix, Vector

ROUNDING = 1e-16
"""A ridge the size of float64's rounding error: it only keeps a division by zero away."""
POWER_STEPS = 3
"""With twice the requested vectors, these capture nearly all the attainable variance."""


def symmetrise(A: Matrix) -> Matrix:
    """`(A + Aᵀ) / 2`."""
    return (A + A.T) / 2


def decompose_spectrum(A: Matrix, dtype: type[np.floating]) -> tuple[Vector, Matrix]:
    """`np.linalg.eigh`, computed in this precision: NumPy's would widen float32."""
    from scipy.linalg import eigh

    values, vectors = eigh(A.astype(dtype), driver="evd", check_finite=False)
    return values, vectors


def map_spectrum(A: Matrix, rule: Callable[[Vector], Vector]) -> Matrix:
    """Apply `rule` to the ascending eigenvalues of `sym(A)`, keeping the eigenvectors."""
    values, vectors = np.linalg.eigh(symmetrise(A))
    return symmetrise((vectors * rule(values)) @ vectors.T)


def project_psd(A: Matrix) -> Matrix:
    """The nearest positive semidefinite matrix."""
    return map_spectrum(A, lambda values: values.clip(0))


def factorise(M: Matrix) -> Matrix:
    """A square `L` with `LᵀL = project_psd(M)`, and orthogonal rows from the longest down."""
    values, vectors = np.linalg.eigh(symmetrise(M))
    return np.ascontiguousarray((vectors * np.sqrt(values.clip(0))).T[::-1])


def nonzero_rows(factor: Matrix) -> Matrix:
    """The same metric without the factor's rows of zeros, unless it has no others."""
    return factor[factor.any(axis=1)] if factor.any() else factor


def add_factors(first: Matrix, second: Matrix) -> Matrix:
    """A factor of the sum of two metrics, as accurate in small columns as in large ones."""
    return np.asarray(np.linalg.qr(np.r_[first, second], mode="r"))


def whitening(scatter: Matrix, ridge: float = ROUNDING) -> Matrix:
    """The inverse square root of `scatter`, with `ridge` times its mean eigenvalue added."""
    ridge_value = ridge * np.trace(scatter) / len(scatter) or 1.0
    return map_spectrum(scatter, lambda values: (values.clip(0) + ridge_value) ** -0.5)


def balanced_whitening(scatter: Matrix, ridge: float) -> Matrix:
    """A `P` with `P scatter Pᵀ ≈ I`. The ridge goes on the correlations, so units do not matter."""
    deviations = _get_deviations(scatter)
    return whitening(scatter / np.outer(deviations, deviations), ridge) / deviations


def principal_rows(factor: Matrix, covariance: Matrix) -> Matrix:
    """The same metric, rotated so that the embedding's columns are uncorrelated, widest first."""
    used = nonzero_rows(factor)
    rotation = np.linalg.eigh(used @ covariance @ used.T)[1]
    return np.pad(rotation.T[::-1] @ used, ((0, len(factor) - len(used)), (0, 0)))


def leading_axes(covariance: Matrix, count: int, seed: int = 0) -> tuple[Vector, Matrix]:
    """Nearly the `count` largest eigenvalues, and their vectors as rows, in `d²` time."""
    width = min(len(covariance), 2 * count)
    basis = np.random.default_rng(seed).normal(size=(len(covariance), width))
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(covariance @ basis)[0]
    values, rotation = np.linalg.eigh(basis.T @ covariance @ basis)
    return values[::-1][:count], (basis @ rotation).T[::-1][:count]


def triangular_whitening(scatter: Matrix, ridge: float) -> Matrix:
    """`balanced_whitening` up to a rotation, in a tenth of the time. `ridge` must be positive."""
    from scipy.linalg.lapack import dtrtri

    deviations = _get_deviations(scatter)
    correlations = scatter / np.outer(deviations, deviations)
    correlations += np.eye(len(scatter)) * (ridge * correlations.diagonal().mean() or 1)
    return np.asarray(dtrtri(np.linalg.cholesky(correlations), lower=True)[0] / deviations)


def _get_deviations(scatter: Matrix) -> Vector:
    """Each column's standard deviation; the largest, for a constant column."""
    deviations = np.sqrt(np.diag(scatter).clip(0))
    deviations[deviations == 0] = deviations.max() or 1
    return deviations
