"""A regularizer with nothing but a value and a gradient."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Matrix, Regularizer


@dataclass
class LogDet(Regularizer):
    """`ln det(I + M)`, which presses harder on weak directions than on strong ones."""

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        shifted = np.eye(len(M)) + M
        return float(np.linalg.slogdet(shifted)[1]), np.linalg.inv(shifted)
