"""Law, Thome and Cord's Fantope penalty."""

from dataclasses import dataclass, replace

import numpy as np

from metricframe.geometry import map_spectrum
from metricframe.kernel import Mask, Matrix, Reference, Vector, check_integer
from metricframe_plugins.regularizers._spectral import Concave, select_leading_values


@dataclass
class Fantope(Concave):
    """`Ω(M)` is the sum of all but the `rank` largest eigenvalues.

    Attributes:
        rank: The rank to aim for. "auto" is the effective rank, `(tr M)² / ‖M‖²`, of a lightly
            regularized fit, and less than the number of columns.
    """

    rank: int | str = "auto"

    def validate(self) -> None:
        if self.rank != "auto":
            check_integer("rank", self.rank)

    def bind(self, reference: Reference) -> Fantope:
        return replace(self, rank=self.get_rank(np.linalg.eigvalsh(reference.metric)))

    def get_rank(self, values: Vector) -> int:
        """The rank to aim for, given the ascending eigenvalues of a typical metric."""
        return len(select_leading_values(values)) if self.rank == "auto" else int(self.rank)

    def get_unpenalized_mask(self, values: Vector) -> Mask:
        return np.arange(len(values))[::-1] < self.get_rank(values)

    def on_spectrum(self, values: Vector) -> float:
        return float(values[~self.get_unpenalized_mask(values)].sum())

    def prox(self, V: Matrix, step: float) -> Matrix:
        return map_spectrum(
            V, lambda values: (values - step * ~self.get_unpenalized_mask(values)).clip(0)
        )

    def fitted_state(self, factor: Matrix) -> dict[str, int | str]:
        return {"rank": self.rank}
