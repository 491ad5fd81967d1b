"""The covariance function: a sum of Matérn kernels of one Euclidean distance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metricframe.geometry import compiled
from metricframe.kernel import Matrix, Vector

DISTANCE_OFFSET = 1e-4
"""Added to squared distances. It bounds the derivative of the square root, and with it the effect
of float32 rounding between duplicate rows. The kernel stays positive definite."""
MAX_DISTANCE = 25.0
"""The kernel is below float32 resolution here. Larger distances would give subnormal numbers."""
DISTANT_RATIO = 100
"""A distant row's squared distance from the mean, relative to the median one."""
POLYNOMIALS = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1 / 3]])
"""The coefficients of 1, `r` and `r²` for smoothness 1/2, 3/2 and 5/2."""


@dataclass(frozen=True, eq=False)
class Matern:
    """`k(r) = [s₁ + s₂ (1 + r) + s₃ (1 + r + r²/3)] exp(−r)`, where `r` is the distance."""

    variances: Vector
    """`s₁`, `s₂` and `s₃`: the signal variances of smoothness 1/2, 3/2 and 5/2."""

    @cached_property
    def variance(self) -> float:
        """The prior variance of the function at any point."""
        return float(self(np.zeros((1, 1), np.float32))[0, 0])

    def __call__(self, first: Matrix, second: Matrix | None = None) -> Matrix:
        """The covariances between the rows of `first` and of `second`, by default `first`."""
        return self.evaluate(compute_exponents(first, second))[0]

    def evaluate(self, exponents: Matrix) -> tuple[Matrix, Matrix]:
        """The covariances at the result of `compute_exponents`, and `exp(−r)`."""
        decay, covariance = np.exp(exponents), np.empty_like(exponents)
        _evaluate(exponents, decay, self._get_coefficients(exponents), covariance)
        return covariance, decay

    def backpropagate(self, exponents: Matrix, decay: Matrix, gradient: Matrix) -> Vector:
        """Turn a `gradient` in the covariances into one in the squared distances, in place.

        Returns the gradient in `variances`.
        """
        coefficients = self._get_coefficients(exponents)
        return POLYNOMIALS @ _backpropagate(exponents, decay, coefficients, gradient)

    def _get_coefficients(self, exponents: Matrix) -> Vector:
        return (self.variances @ POLYNOMIALS).astype(exponents.dtype)


def compute_exponents(first: Matrix, second: Matrix | None = None) -> Matrix:
    """`−r` for each pair of rows, in the precision of `first`."""
    # Centering keeps the cancellation in `|a|² + |b|² − 2 a·b` small for a cluster of rows.
    center = _find_center(first if second is None else second)
    left = first - center
    right = left if second is None else second - center
    products = left @ np.ascontiguousarray(right.T)
    _convert_products(products, np.vecdot(left, left), np.vecdot(right, right))
    if second is None:
        np.fill_diagonal(products, -np.sqrt(DISTANCE_OFFSET))
    return products


def _find_center(rows: Matrix) -> Vector:
    """The mean of the rows, without any so distant that they would dominate it."""
    norms = np.vecdot(deviations := rows - (mean := rows.mean(axis=0)), deviations)
    is_near = norms <= DISTANT_RATIO * np.partition(norms, len(rows) // 2)[len(rows) // 2]
    return mean if is_near.all() or not is_near.any() else rows[is_near].mean(axis=0)


@compiled
def _convert_products(products: Matrix, row_norms: Vector, column_norms: Vector) -> None:
    number = products.dtype.type
    low, high = number(DISTANCE_OFFSET), number(MAX_DISTANCE**2)
    for row in range(len(products)):
        line, norm = products[row], row_norms[row] + low
        for c in range(len(line)):
            squared = norm + column_norms[c] - number(2) * line[c]
            squared = squared if squared < high else high
            line[c] = -np.sqrt(squared if squared > low else low)


@compiled
def _evaluate(exponents: Matrix, decay: Matrix, coefficients: Vector, out: Matrix) -> None:
    constant, linear, quadratic = coefficients[0], coefficients[1], coefficients[2]
    for row in range(len(out)):
        for c in range(out.shape[1]):
            r = -exponents[row, c]
            out[row, c] = (constant + r * (linear + r * quadratic)) * decay[row, c]


@compiled
def _backpropagate(
    exponents: Matrix, decay: Matrix, coefficients: Vector, gradient: Matrix
) -> Vector:
    constant, linear, quadratic = coefficients[0], coefficients[1], coefficients[2]
    number, moments = gradient.dtype.type, np.zeros(3)
    for row in range(len(gradient)):
        zeroth = first = second = number(0)
        for c in range(gradient.shape[1]):
            r, weighted = -exponents[row, c], gradient[row, c] * decay[row, c]
            zeroth += weighted
            first += weighted * r
            second += weighted * r * r
            derivative = (linear - constant) / r - linear + quadratic * (number(2) - r)
            gradient[row, c] = number(0.5) * weighted * derivative
        moments[0] += zeroth
        moments[1] += first
        moments[2] += second
    return moments
