"""Common code of the losses that invert a scatter matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.geometry import FactorTerm, class_means, whitening, within_scatter
from metricframe.kernel import Indices, Loss, Matrix, Term, Vector, check_number
from metricframe_plugins.losses._paired import add_ridge, log_det_barrier
from metricframe_plugins.regularizers.frobenius import Frobenius
from metricframe_plugins.regularizers.trace import Trace


@dataclass
class WhiteningLoss(Loss):
    """The setting of a loss that inverts one scatter matrix."""

    ridge: float = 0.0

    takes_weights = True

    def validate(self) -> None:
        check_number("ridge", self.ridge)


def compute_pooled_covariance(X: Matrix, groups: Indices, weights: Vector | None) -> Matrix:
    """The weighted covariance of the rows, each about the mean of its own group."""
    counts = np.ones(len(X)) if weights is None else weights
    groups = np.unique(groups, return_inverse=True)[1]
    return within_scatter(X, groups, counts, class_means(X, groups, counts))


class WhiteningTerm(FactorTerm):
    """`tr(M A) − ln det M`: how unlikely a scatter `A` is under a Gaussian of precision `M`."""

    convex = True

    def __init__(self, compute_scatter: Callable[[], Matrix], ridge: float) -> None:
        self.compute_scatter, self.ridge = compute_scatter, ridge

    @cached_property
    def ridged_scatter(self) -> Matrix:
        """`A`, with its ridge."""
        return add_ridge(self.ridge, self.compute_scatter())[0]

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        return log_det_barrier(factor, self.ridged_scatter)

    def has_minimiser(self, penalties: Sequence[tuple[float, Term]]) -> bool:
        return all(type(term) in (Trace, Frobenius) for _, term in penalties)

    def minimiser(self, penalties: Sequence[tuple[float, Term]], max_rank: int | None) -> Matrix:
        # Each eigenvalue m of M minimises linear × m + quadratic × m² − ln m.
        linear, vectors = np.linalg.eigh(self.ridged_scatter)
        quadratic = 0.0
        for weight, term in penalties:
            if isinstance(term, Frobenius):
                linear, quadratic = linear - 2 * weight * term.centre(1).item(), quadratic + weight
            else:
                linear = linear + weight
        # The positive root of 2 quadratic × m² + linear × m − 1, in forms that do not cancel.
        total = np.abs(linear) + np.sqrt(linear**2 + 8 * quadratic)
        roots = np.divide(total, 4 * quadratic, out=2 / total, where=linear < 0)
        return (vectors * np.sqrt(roots)).T

    def start(self) -> Matrix:
        return whitening(self.ridged_scatter)

    def scatter(self) -> Matrix:
        return self.ridged_scatter

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.trace(self.ridged_scatter @ M) - cvxpy.log_det(M), []
