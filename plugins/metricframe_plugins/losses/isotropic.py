"""Euclidean distance, at the length scale that maximizes a Gaussian process's evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.gaussian_process import IsotropicFit, encode_observations, fit_isotropic
from metricframe.kernel import Amounts, Loss, Matrix, Term
from metricframe.optimize import ClosedFormTerm

BLOCK_SCALE = 2
"""Near rows are hardly nearer than others in wide data, so the posterior needs larger blocks."""


@dataclass
class Isotropic(Loss):
    """`‖M − I / ℓ²‖²`, where `ℓ` maximizes the evidence of `k = Matérn(‖x − x'‖ / ℓ) + c xᵀx' + 1`.

    It has no options.
    """

    supervision = ("amounts",)
    takes_weights = True
    takes_multiple_outputs = True
    accepts_wide_rows = True
    is_robust = True
    fits_in_span = False
    max_dim = 1600

    def bind(self, data: Amounts) -> Term:
        return IsotropicTerm(data)


class IsotropicTerm(ClosedFormTerm):
    """Its fitted state has the hyperparameters that the Gaussian process predictor takes."""

    def __init__(self, data: Amounts) -> None:
        self.data = data

    @cached_property
    def observations(self) -> Any:
        return encode_observations(self.data)

    @cached_property
    def fit(self) -> IsotropicFit:
        X = (self.data.X - self.data.X.mean(axis=0)).astype(np.float32)
        generator = np.random.default_rng(self.data.seed)
        return fit_isotropic(X, self.observations, generator, has_linear_part=True)

    def resume(self, state: Mapping[str, Any]) -> None:
        """Keep the earlier fit: more rows would not change the size of its batches."""
        if "inverse_length_scale" in state:
            scales = state["inverse_length_scale"], state["additive_scales"][0]
            self.fit = IsotropicFit(*scales, state["global_parameters"])

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        parameters = self.fit.parameters
        return {
            "inverse_length_scale": self.fit.scale,
            "signal_variances": self.observations.build_kernel(parameters[:-1]).variances,
            "additive_scales": np.full(self.data.X.shape[1], self.fit.linear_scale),
            **self.observations.describe(parameters[-1]),
            "global_parameters": parameters,
            "block_scale": BLOCK_SCALE,
        }

    def formula(self) -> Matrix:
        return np.square(self.start())

    def start(self) -> Matrix:
        return self.fit.scale * np.eye(self.data.X.shape[1])

    def minimiser(self, penalties: Sequence[tuple[float, Term]], max_rank: int | None) -> Matrix:
        return super().minimiser(penalties, None) if penalties else self.start()
