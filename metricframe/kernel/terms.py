"""A term of the objective, and the further abilities that it may have.

A term needs only a value and a gradient. Each ability is a protocol: write the method, and the
solvers that can use it will. Throughout, `M` is the metric and `factor` any `L` with `M = LᵀL`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from metricframe.kernel.data import Indices, Matrix, Vector


class Term(ABC):
    """A function of the metric: a loss bound to data, or a regularizer."""

    convex: bool = False
    """Whether it is convex in `M` on the positive semidefinite cone."""
    concave: bool = False
    """Whether it is concave there, so that its tangent planes are bounds."""
    smooth: bool = True
    """Whether its gradient is continuous. If not, any subgradient will do."""
    conic_size: int = 0
    """How many scalar terms its cvxpy form has, if that grows with the data."""
    least_size: float = 0.01
    """For a loss, the value below which tolerances are absolute rather than relative."""

    @abstractmethod
    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        """The value at `M` (`inf` outside its domain) and the symmetric gradient."""

    def value(self, factor: Matrix) -> float:
        """The value at `factorᵀ factor`. Override it where skipping the gradient saves work."""
        return self.value_and_gradient(factor.T @ factor)[0]


@runtime_checkable
class Factored(Protocol):
    """Is quicker to evaluate from a factor than from `M`."""

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        """The value, and the gradient with respect to `M`, at `factorᵀ factor`."""


@runtime_checkable
class FactorDifferentiable(Protocol):
    """Can give its gradient in the factor without forming any matrix the size of `M`."""

    def factor_gradient(self, factor: Matrix) -> tuple[float, Matrix]:
        """The value, and the gradient with respect to `factor`: `2 factor G`, for `G` in `M`."""


@runtime_checkable
class Compressible(Protocol):
    """A loss that can tell which directions of the embedding it has little use for."""

    def needed_directions(self, factor: Matrix, tol: float) -> Matrix | None:
        """Orthonormal rows `R` with about the same value at `R @ factor`; `None` to keep all."""


@runtime_checkable
class Approximable(Protocol):
    """Has a cheap, smooth surrogate: a working set, a sample, a rounded kink."""

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        """A smooth term that is close to this one near `factor`, and closer as `tol` falls.

        `previous` is the surrogate that led the solver to `factor`, if any. This term must
        stay as it is.
        """


@runtime_checkable
class Proximable(Protocol):
    """Has a proximal operator."""

    exact_on_cone: bool
    """Whether `prox` also keeps to the positive semidefinite cone."""

    def prox(self, V: Matrix, step: float) -> Matrix:
        """The minimiser of `½‖M − V‖² + step × term(M)`."""


@runtime_checkable
class Majorisable(Protocol):
    """Is not convex, but has a convex upper bound."""

    def majorise(self, factor: Matrix) -> Term:
        """A convex bound that touches at `factor`, once any fitted state has been updated."""


@runtime_checkable
class Conic(Protocol):
    """Can be written for cvxpy."""

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        """The term as an expression in the variable `M`, and the constraints that it needs."""


@runtime_checkable
class Solvable(Protocol):
    """A loss whose minimiser is a formula, alone or with some regularizers."""

    def has_minimiser(self, penalties: Sequence[tuple[float, Term]]) -> bool:
        """Whether it has one with these weights and regularizers. It should evaluate nothing."""

    def minimiser(self, penalties: Sequence[tuple[float, Term]], max_rank: int | None) -> Matrix:
        """A factor of the best metric: of at most `max_rank` rows, if the loss allows that."""


@runtime_checkable
class Spanned(Protocol):
    """A loss that allows only the metrics `Σ w b bᵀ`, with weights `w ≥ 0` on fixed rows `b`."""

    def basis(self) -> Matrix:
        """The rows `b`. The identity asks for a diagonal metric."""


@runtime_checkable
class Guided(Protocol):
    """A loss that knows where a solver should start."""

    def start(self) -> Matrix:
        """A factor at the scale of the data. If it is not square, solvers may keep its rank."""

    def scatter(self) -> Matrix:
        """The mean `v vᵀ` of the differences `v` that the loss pulls together."""


@runtime_checkable
class Collapsible(Protocol):
    """A loss whose gradient at `M = 0` has a closed form."""

    def gradient_at_zero(self) -> Matrix:
        """The gradient at `M = 0`."""


@runtime_checkable
class Gauged(Protocol):
    """A loss that sets the top of the path itself, since its gradient near zero would mislead."""

    def floor_and_force(self) -> tuple[Matrix, Matrix]:
        """Those of the `Reference`: the top `alpha` holds `M` near the one against the other."""


@runtime_checkable
class Minorisable(Protocol):
    """A convex loss, never negative, that can give a plane under itself: half of a duality gap."""

    def minorant(self, factor: Matrix, tol: float) -> tuple[float, Matrix]:
        """`(c, G)` with `loss(M) ≥ c + ⟨G, M⟩` for every `M`, and nearly equal at `factor`."""


@runtime_checkable
class Conjugable(Protocol):
    """A convex regularizer that supplies the other half of a duality gap."""

    def lower_bound(self, constant: float, G: Matrix, weight: float) -> float:
        """A lower bound on `max(0, constant + ⟨G, M⟩) + weight × term(M)` on the cone."""


@runtime_checkable
class Pruning(Protocol):
    """A regularizer whose solutions have exact zeros, which solvers only approach."""

    def prune(self, factor: Matrix, tol: float) -> Matrix:
        """The factor without its vanishing directions, or with vanishing columns set to zero."""


@runtime_checkable
class Stateful(Protocol):
    """Fits something beside the metric that users may want to inspect."""

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        """Numbers and arrays, by name."""


class StochasticRun(Protocol):
    """One solve of a `Stochastic` loss, over a parameter vector that determines the factor."""

    initial: Vector
    step_count: int
    """The number of steps that the loss needs from `initial`."""
    pools: Sequence[slice]
    """Sets of weakly determined parameters, whose step sizes should be normalized together."""

    def estimate_gradient(self, parameters: Vector, step: int) -> tuple[float, Vector]:
        """The value and the gradient on this step's mini-batches."""

    def build_factor(self, parameters: Vector) -> Matrix:
        """The factor that the parameters stand for."""

    def pull_back(self, parameters: Vector, factor_gradient: Matrix) -> Vector:
        """The chain rule through `build_factor`."""

    def finish(self, parameters: Vector) -> None:
        """Receive the solution. The loss keeps the parameters that are not in the factor."""


@runtime_checkable
class Stochastic(Protocol):
    """A loss that is cheaper to estimate on mini-batches than to evaluate."""

    def start_run(self, start: Matrix) -> StochasticRun:
        """Begin a solve at about the factor `start`."""


@runtime_checkable
class Resumable(Protocol):
    """A `Stateful` loss that can continue from a fit to other rows of the same columns."""

    def resume(self, state: Mapping[str, Any]) -> None:
        """Start from the `fitted_state` of that fit. Call it before any solve."""


class Blocks(NamedTuple):
    """The square blocks of a metric, sorted into groups."""

    side: int
    """The columns that a block spans."""
    groups: Indices
    """A square array with the group of each block, numbered from 0."""
    labels: Sequence[str]
    """For the legend: a few words on each group."""
    title: str
    """For the legend: what the labels say."""


@runtime_checkable
class Blockwise(Protocol):
    """A regularizer that sorts the blocks of the metric into groups, for the report to draw."""

    @staticmethod
    def blocks(state: Mapping[str, Any]) -> Blocks | None:
        """The groups, from a model's `fitted_state_`; `None` if it did not fit that model."""


def evaluate(term: Term, factor: Matrix) -> tuple[float, Matrix]:
    """The value and the gradient in `M` at `factorᵀ factor`, by the quickest way on offer."""
    # Not isinstance: a protocol check costs as much as a small evaluation.
    if hasattr(term, "on_factor"):
        return term.on_factor(factor)
    value, gradient = term.value_and_gradient(factor.T @ factor)
    return value, np.asarray(gradient)


def factor_gradient(term: Term, factor: Matrix) -> tuple[float, Matrix]:
    """The value and the gradient with respect to `factor`, by the quickest way on offer."""
    if hasattr(term, "factor_gradient"):
        return term.factor_gradient(factor)
    value, gradient = evaluate(term, factor)
    return value, 2 * factor @ gradient
