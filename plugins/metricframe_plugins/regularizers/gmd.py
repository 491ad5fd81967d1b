"""Luo and Huang's Gaussian mixture distribution regularizer, with its formulas corrected."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np

from metricframe.geometry import symmetrise
from metricframe.kernel import (
    Blocks,
    Indices,
    Matrix,
    Reference,
    Regularizer,
    Term,
    check_integer,
    check_number,
)
from metricframe_plugins.regularizers._mixture import (
    Mixture,
    compute_block_sides,
    from_blocks,
    get_row_mask,
    to_blocks,
)

MIXTURE_ROUNDS = 5
"""Rounds of EM for each bound. They cost far less than minimising the bound does."""
COLLAPSED = 0.01
"""The fraction of the reference's floor under which a metric has collapsed."""
COLUMN_BLOCK_SIZE = 10
"""Enough for a column's eight spline features, its normal score and its missing indicator."""


@dataclass
class GMD(Regularizer):
    """`Ω(M) = −Σ_uv ln Σ_k ρ_k φ(M_uv; Σ_k) + Σ_k [(ξ/2) tr Σ_k⁻¹ + (ν/2) ln det Σ_k]`.

    Attributes:
        block_size: The largest side `b` of a block. "auto" is `min(8, ⌊√d⌋)`, or up to 10 where the
            blocks follow your columns.
        n_components: The number of Gaussians, at most one a block.
        prior: `ν`, how firmly each covariance is held near `(ξ/ν) I`. "auto" is `b²`; the paper
            has 0.
        ridge: `ξ`, in the units of `M²`. "auto" is `max(ν, 1)` times the mean squared entry of a
            lightly regularized fit; the paper has 1e-5.
    """

    block_size: int | str = "auto"
    n_components: int = 5
    prior: float | str = "auto"
    ridge: float | str = "auto"

    needs_pilot = True

    def validate(self) -> None:
        check_integer("n_components", self.n_components)
        if self.block_size != "auto":
            check_integer("block_size", self.block_size)
        if self.prior != "auto":
            check_number("prior", self.prior)
        if self.ridge != "auto":
            check_number("ridge", self.ridge, ends="()")

    def bind(self, reference: Reference) -> MixturePenalty:
        pilot, columns = reference.metric, len(reference.metric)
        sources, size = reference.sources, COLUMN_BLOCK_SIZE
        if sources is None:
            sources, size = np.zeros(columns, int), min(8, isqrt(columns))
        sides = compute_block_sides(
            sources, size if self.block_size == "auto" else int(self.block_size)
        )
        prior = int(sides.max()) ** 2 if self.prior == "auto" else float(self.prior)
        variance = float(np.mean(pilot**2)) or 1.0
        ridge = max(prior, 1) * variance if self.ridge == "auto" else float(self.ridge)
        mixture = Mixture.around(pilot, sides, self.n_components, ridge, prior)
        return MixturePenalty(mixture, COLLAPSED * float(np.trace(reference.floor)))

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return self.bind(Reference(M, M, M)).value_and_gradient(M)

    def top_alpha(self, reference: Reference) -> float:
        """Shrinking `M` by a small `ε` gains `alpha × d² ε`; at `floor` the loss rises as much."""
        push = np.linalg.norm(np.linalg.eigvalsh(reference.force).clip(0))
        return float(push * np.linalg.norm(reference.floor) / reference.floor.size) or 1.0

    @staticmethod
    def blocks(state: Mapping[str, Any]) -> Blocks | None:
        """The Gaussian that best explains each block, numbered from the widest."""
        if not {"responsibilities", "covariances", "weights", "block_size"} <= state.keys():
            return None
        deviations = np.sqrt(np.trace(state["covariances"], axis1=1, axis2=2) / state["block_size"])
        owners = state["responsibilities"].argmax(axis=-1)
        used = sorted(np.unique(owners), key=lambda k: -deviations[k])
        numbers = np.zeros(len(deviations), int)
        numbers[used] = np.arange(len(used))
        labels = [f"{state['weights'][k]:.0%}, {deviations[k]:.2g}" for k in used]
        return Blocks(
            int(state["block_size"]), numbers[owners], labels, "weight, standard deviation"
        )


@dataclass(eq=False)
class MixturePenalty(Term):
    """`Ω` under the current mixture, which `majorise` refits."""

    mixture: Mixture
    min_trace: float

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        return self.bound(M).value_and_gradient(M)

    def bound(self, M: Matrix) -> BlockQuadratic:
        """Jensen's bound, which has the same value and gradient as `Ω` at `M`."""
        value, responsibilities = self.mixture.expect(M)
        bound = BlockQuadratic(self.mixture.precisions(responsibilities), self.mixture.sides)
        bound.constant = value - bound.value_and_gradient(M)[0]
        return bound

    def majorise(self, factor: Matrix) -> BlockQuadratic:
        M = factor.T @ factor
        for _ in range(MIXTURE_ROUNDS):
            self.mixture = self.mixture.updated(M)
        return self.bound(M)

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        M = factor.T @ factor
        if np.trace(M) < self.min_trace:
            message = "gmd has shrunk the metric to almost zero. Lower alpha, or raise its prior."
            warnings.warn(message, stacklevel=2)
        return {
            "weights": self.mixture.weights,
            "covariances": self.mixture.covariances,
            "responsibilities": self.mixture.expect(M)[1],
            "block_size": self.mixture.size,
            "block_sides": self.mixture.sides,
            "prior": self.mixture.prior,
            "ridge": self.mixture.ridge,
        }


@dataclass(eq=False)
class BlockQuadratic(Term):
    """`Q(M) = ½ Σ_uv tr(M_uvᵀ P_uv M_uv) + constant`."""

    precisions: Matrix
    sides: Indices
    constant: float = 0.0

    convex = True
    exact_on_cone = False

    @cached_property
    def spectra(self) -> tuple[Matrix, Matrix]:
        """The eigenvalues and eigenvectors of each `P_uv`."""
        values, vectors = np.linalg.eigh(self.precisions)
        return values.clip(0), vectors

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        gradient = symmetrise(from_blocks(self.precisions @ to_blocks(M, self.sides), self.sides))
        return float(np.vdot(gradient, M)) / 2 + self.constant, gradient

    def prox(self, V: Matrix, step: float) -> Matrix:
        """Among symmetric matrices, by one Sylvester equation a block."""
        values, left = self.spectra
        right = left.swapaxes(0, 1)
        stiffness = (values[..., :, None] + values.swapaxes(0, 1)[..., None, :]) / 2
        rotated = left.mT @ to_blocks(symmetrise(V), self.sides) @ right
        return from_blocks(left @ (rotated / (1 + step * stiffness)) @ right.mT, self.sides)

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy
        from scipy.linalg import block_diag

        values, vectors = self.spectra
        roots = (vectors * np.sqrt(values[..., None, :])).mT
        rows, edges = get_row_mask(self.sides).ravel(), np.r_[0, self.sides.cumsum()].tolist()
        strips = [
            block_diag(*roots[:, v])[:, rows] @ M[:, edges[v] : edges[v + 1]]
            for v in range(len(roots))
        ]
        return cvxpy.sum_squares(cvxpy.hstack(strips)) / 2 + self.constant, []
