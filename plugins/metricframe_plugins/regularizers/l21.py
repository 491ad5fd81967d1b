"""The sum of the lengths of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.kernel import Indices, Matrix, Reference, Vector
from metricframe_plugins.regularizers._norms import GroupNorm, compute_max_alpha


@dataclass
class L21(GroupNorm):
    """`Ω(M) = Σ ‖row i of M‖`. It has no options."""

    def bind(self, reference: Reference) -> GroupNorm:
        if reference.sources is None:
            return self
        return ColumnL21(np.unique(reference.sources, return_inverse=True)[1])

    def top_alpha(self, reference: Reference) -> float:
        norm = self.bind(reference)
        return super().top_alpha(reference) if norm is self else norm.top_alpha(reference)

    def lengths(self, M: Matrix) -> Matrix:
        return self.row_lengths(M)[:, None]

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        return cvxpy.sum(cvxpy.norm(M, 2, axis=1)), []


@dataclass(eq=False)
class ColumnL21(GroupNorm):
    """`Ω(M) = Σ √n_g ‖rows g of M‖`, where `g` is the `n_g` features of a user's column."""

    groups: Indices

    def row_lengths(self, M: Matrix) -> Vector:
        """For each row, the root mean square of its group's lengths. These sum to `Ω`."""
        squares = np.bincount(self.groups, np.square(M).sum(axis=1)) / np.bincount(self.groups)
        return np.sqrt(squares)[self.groups]

    def lengths(self, M: Matrix) -> Matrix:
        return self.row_lengths(M)[:, None]

    def top_alpha(self, reference: Reference) -> float:
        return compute_max_alpha(
            self, reference.force, np.sqrt(np.bincount(self.groups))[self.groups]
        )

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        groups = [np.flatnonzero(self.groups == group) for group in np.unique(self.groups)]
        return sum(len(rows) ** 0.5 * cvxpy.norm(M[rows], "fro") for rows in groups), []
