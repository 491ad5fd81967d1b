"""The sum of the absolute entries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.kernel import Matrix
from metricframe_plugins.regularizers._norms import GroupNorm


@dataclass
class L1(GroupNorm):
    """`Ω(M) = Σ |M_ij|`. It has no options."""

    def lengths(self, M: Matrix) -> Matrix:
        return np.abs(M)

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.sum(cvxpy.abs(M)), []
