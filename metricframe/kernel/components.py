"""Losses, regularizers, solvers and selectors: dataclasses that hold only their parameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np

from metricframe.kernel.data import Indices, Matrix
from metricframe.kernel.errors import unknown
from metricframe.kernel.problem import Problem, Solution, Stopping
from metricframe.kernel.selection import Search, Selection
from metricframe.kernel.terms import Spanned, Term


class Component:
    """Settings that scikit-learn can clone and search over."""

    kind: ClassVar[str]

    def validate(self) -> None:
        """Raise a `SettingError` if a setting is out of range."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name."""
        if not is_dataclass(self):
            return {}
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def set_params(self, **settings: Any) -> Self:
        """Change settings in place."""
        for name, value in settings.items():
            if name not in self.get_params():
                raise unknown(f"{type(self).__name__} option", name, self.get_params())
            setattr(self, name, value)
        return self


class Loss(Component, ABC):
    """Says how badly a metric fits the supervision."""

    kind = "loss"
    supervision: ClassVar[tuple[str, ...]] = ("labels",)
    """The kinds of data that `bind` takes: "labels", "amounts", "pairs" or "tuples"."""
    takes_weights: ClassVar[bool] = False
    """Whether its term honours `data.weights`. If not, a fit with weights is rejected."""
    takes_multiple_outputs: ClassVar[bool] = False
    """Whether its term accepts `Amounts` with a 2-D `y`. If not, such a fit is rejected."""
    strengths: ClassVar[tuple[float, ...]] = tuple(10.0 ** -np.arange(0, 8.5, 0.5))
    """What `alpha="auto"` tries, strongest first, as fractions of the regularizer's `top_alpha`."""
    fits_in_span: ClassVar[bool] = True
    """Whether directions in which the rows do not differ can be left out of the metric."""
    selects_columns: ClassVar[bool] = False
    """Whether it is about the user's own columns, which PCA would mix."""

    accepts_wide_rows: ClassVar[bool] = False
    """Whether it is a formula that is quick on a thousand columns, with no reduction."""
    is_robust: ClassVar[bool] = False
    """Whether it models label errors and outliers itself, so that no row need be left out."""
    uses_cosine: ClassVar[bool] = False
    """Whether it compares rows of unit length, which turns `normalize` on."""
    prior_mean: ClassVar[str] = "zero"
    """What `regularizer="auto"` shrinks toward: "identity" if "zero" would only rescale it."""
    max_dim: ClassVar[int] = 256
    """What `max_dim="auto"` reduces to. A step costs the cube of the width."""
    max_rows: ClassVar[int] = 20_000
    """The sample that it is refitted on after a search. More rows hardly move the metric."""

    @abstractmethod
    def bind(self, data: Any) -> Term:
        """The loss on these training rows. Heavy work should wait until it is evaluated."""


@dataclass(frozen=True, eq=False)
class Reference:
    """What a regularizer may know of the loss, to fit its defaults to the data."""

    metric: Matrix
    """A typical metric: a lightly regularized fit if `needs_pilot`, otherwise the start."""
    floor: Matrix
    """A multiple of the identity so small that the loss has nothing left to lose."""
    force: Matrix
    """Minus the gradient of the loss there: the way in which it pushes the metric to grow."""
    sources: Indices | None = None
    """For each row of the metric, the user's column that its feature comes from, or −1 if it mixes
    several. A column's features are adjacent. `None` if no column has more than one."""


class Regularizer(Component, Term):
    """Says which metrics are preferred, whatever the supervision."""

    kind = "regularizer"
    fits_in_span: bool = False
    """Whether it ignores rotations and wants nothing in directions where the rows do not differ."""
    selects_columns: bool = False
    """Whether it is about the user's own columns, which PCA would mix."""
    needs_full_rank: bool = False
    """Whether it wants weight in every direction, so that a loss's low rank will not do."""
    needs_pilot: bool = False
    """Whether fitting must start from a lightly regularized fit."""

    def bind(self, reference: Reference) -> Term:
        """The term for one solve. Override it to fit defaults to the data, or to keep state."""
        return self

    def top_alpha(self, reference: Reference) -> float:
        """The strongest `alpha` worth trying: by default, enough to hold `M` at the floor."""
        values, vectors = np.linalg.eigh(reference.force)
        values = values.clip(0) if values[-1] > 0 else -values
        growth, push = (vectors * values) @ vectors.T, np.linalg.norm(values) or 1
        # Halfway to the shape that the loss wants, since some penalties are flat at the identity.
        held = (reference.floor + growth * np.linalg.norm(reference.floor) / push) / 2
        hold = np.linalg.norm(self.bind(reference).value_and_gradient(held)[1])
        return float(push / hold) if hold else 1.0


class Solver(Component, ABC):
    """Minimises a problem."""

    kind = "solver"
    cost: ClassVar[float] = 100
    """`solver="auto"` takes the cheapest solver that has no objection."""
    keeps_to_basis: ClassVar[bool] = False
    """Whether it honours a `Spanned` loss. If not, it is never given one."""

    def objections(self, problem: Problem) -> list[str]:
        """Why it cannot solve this problem. Look at abilities and sizes; evaluate nothing."""
        return []

    def all_objections(self, problem: Problem) -> list[str]:
        """Its own objections, unless the problem has a constraint that it would overlook."""
        if isinstance(problem.loss, Spanned) and not self.keeps_to_basis:
            return ["the loss allows only a weighted sum of its own directions"]
        return self.objections(problem)

    @abstractmethod
    def solve(self, problem: Problem, stopping: Stopping) -> Solution:
        """Minimise the problem from its start."""


class Selector(Component, ABC):
    """Chooses among candidates by their validation scores."""

    kind = "selector"

    @abstractmethod
    def select(self, search: Search) -> Selection:
        """Score as many candidates as it likes, and choose one."""
