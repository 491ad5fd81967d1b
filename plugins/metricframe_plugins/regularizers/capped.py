"""Huo, Nie and Huang's capped trace."""

from dataclasses import dataclass, replace

import numpy as np

from metricframe.geometry import map_spectrum
from metricframe.kernel import Mask, Matrix, Reference, Vector, check_number
from metricframe_plugins.regularizers._spectral import Concave, select_leading_values


@dataclass
class CappedTrace(Concave):
    """`Ω(M) = Σ min(eigenvalue, cap)`.

    Attributes:
        cap: Eigenvalues above it are not penalised. "auto" leaves as many eigenvalues of a lightly
            regularized fit above it as that fit's effective rank, `(tr M)² / ‖M‖²`.
    """

    cap: float | str = "auto"

    def validate(self) -> None:
        if self.cap != "auto":
            check_number("cap", self.cap, ends="()")

    def bind(self, reference: Reference) -> CappedTrace:
        return replace(self, cap=self.get_cap(np.linalg.eigvalsh(reference.metric)))

    def get_cap(self, values: Vector) -> float:
        """The cap, given the ascending eigenvalues of a typical metric."""
        if self.cap != "auto":
            return float(self.cap)
        main = select_leading_values(values)
        next_value = values[: -len(main)].max(initial=0)
        return float(main[0] + next_value) / 2 or 1.0

    def get_unpenalized_mask(self, values: Vector) -> Mask:
        return values > self.get_cap(values)

    def on_spectrum(self, values: Vector) -> float:
        return float(np.minimum(values, self.get_cap(values)).sum())

    def prox(self, V: Matrix, step: float) -> Matrix:
        def shrink(values: Vector) -> Vector:
            cap = self.get_cap(values)
            threshold = cap + step / 2 if step <= 2 * cap else np.sqrt(2 * step * cap)
            return np.where(values > threshold, values, (values - step).clip(0))

        return map_spectrum(V, shrink)

    def fitted_state(self, factor: Matrix) -> dict[str, float | str]:
        return {"cap": self.cap}
