"""The trace, which on the cone is the nuclear norm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.geometry import map_spectrum
from metricframe.kernel import Matrix, Reference
from metricframe_plugins.regularizers._norms import compute_max_alpha
from metricframe_plugins.regularizers._spectral import LowRank


@dataclass
class Trace(LowRank):
    """`Ω(M) = tr M`. It has no options."""

    convex = True

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return float(np.trace(M)), np.eye(len(M))

    def value(self, factor: Matrix) -> float:
        return float(np.vdot(factor, factor))

    def factor_gradient(self, factor: Matrix) -> tuple[float, Matrix]:
        return self.value(factor), 2 * factor

    def prox(self, V: Matrix, step: float) -> Matrix:
        return map_spectrum(V, lambda values: (values - step).clip(0))

    def top_alpha(self, reference: Reference) -> float:
        return compute_max_alpha(self, reference.force)

    def lower_bound(self, constant: float, G: Matrix, weight: float) -> float:
        # Scale the plane toward zero until the penalty outweighs its steepest descent.
        descent = -np.linalg.eigvalsh(G)[0]
        return float(max(constant, 0) * weight / max(descent, weight))

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.trace(M), []
