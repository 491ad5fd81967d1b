"""Feature maps: the component that turns input columns into the features under a metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

from metricframe.kernel.components import Component
from metricframe.kernel.data import Indices, Mask, Matrix, Vector

MIXED = -1
"""The source of a feature that depends on several columns."""


def serialize_fields(instance: Any) -> dict[str, Any]:
    """Return a dataclass's fields by name, each converted by its own `to_dict` if it has one."""
    state = {field.name: getattr(instance, field.name) for field in fields(instance)}
    return state | {key: item.to_dict() for key, item in state.items() if hasattr(item, "to_dict")}


@dataclass(frozen=True, eq=False)
class FeatureData:
    """The training rows of one fold, unscaled."""

    X: Matrix
    """Missing values are NaN, and a category is its integer code."""
    categorical: Mask
    """The columns of `X` that hold category codes."""
    target: Indices | Vector | None = None
    """Class indices if integer, regression targets if float; `None` for pairs and tuples.

    It is 2-D for several regression targets, and for integer tag indicators.
    """
    weights: Vector | None = None
    seed: int = 0
    is_embedding: Mask | None = None
    """The columns that are axes of an encoded text or vector, and so need no nonlinear basis."""
    column_sources: Indices | None = None
    """For each column of `X`, the index of the user's column that it encodes."""
    separable: bool = False
    """Whether a regularizer selects columns, so that `MIXED` features should be omitted."""


class AdditiveForm(NamedTuple):
    """An embedding as `basis(X) @ components.T` plus a constant."""

    basis: Callable[[Matrix], Matrix]
    sources: Indices
    """For each basis function, the one column that it depends on."""
    components: Matrix


class Curve(NamedTuple):
    """One column's effect in an additive model, relative to the mean row."""

    values: Vector
    """Sorted knots, between which the effect is linear; or category codes."""
    effects: Matrix
    """For each value, its effect on each class score, or on the regression target."""
    missing: Vector
    """The effect of a missing value."""


class FittedFeatureMap(ABC):
    """A dataclass that maps rows like `FeatureData.X` to finite features."""

    name: ClassVar[str]
    """The registered name of its `FeatureMap`, by which a model file finds this class."""

    sources: Indices
    """For each feature, the column of `X` that it depends on, or `MIXED`."""

    @abstractmethod
    def transform(self, X: Matrix) -> Matrix:
        """Compute the features of each row, independently of the other rows."""

    @property
    def indicators(self) -> Mask | None:
        """The binary features, which a scaler must not standardize."""
        return None

    @property
    def groups(self) -> Indices | None:
        """For each feature, its kind: 0 for a numeric column itself, 1 for a basis function."""
        return None

    def get_additive_form(self, components: Matrix) -> AdditiveForm | None:
        """Write `transform(X) @ components.T` as a sum over columns, or return `None`."""
        if (self.sources == MIXED).any():
            return None
        return AdditiveForm(self.transform, self.sources, components)

    def get_curve(self, column: int) -> Curve | None:
        """Return a column's effect on the target, if the map fitted an additive model."""
        return None

    def to_dict(self) -> dict[str, Any]:
        """Serialize the fields as dicts, lists, strings, numbers and arrays."""
        return serialize_fields(self)

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        """Invert `to_dict`. Raise a `ValueError` if `state` is invalid."""
        return cls(**state)


class FeatureMap(Component, ABC):
    """Fits the features on which a metric is learned."""

    kind = "features"
    fitted_type: ClassVar[type[FittedFeatureMap]]
    """The class that `fit` returns."""
    is_linear: ClassVar[bool] = False
    """Whether numeric columns pass through unchanged, so that an array needs no map at all.

    Only then do sparse rows stay sparse.
    """
    uses_targets: ClassVar[bool] = False
    """Whether the features of a training row depend on that row's target."""
    is_bounded: ClassVar[bool] = False
    """Whether the features saturate, so that no row is excluded as an outlier."""
    scale: ClassVar[str | None] = None
    """The one value of the `scale` parameter that suits the features; `None` to search."""
    needs_reduction: ClassVar[bool] = True
    """Whether `max_dim="auto"` should reduce wide features."""

    def list_candidates(self) -> list[Self]:
        """List the configured maps for the search to compare, the most promising first."""
        return [self]

    def estimate_width(self, data: FeatureData) -> int:
        """Estimate the number of features without fitting, for the search's cost model."""
        return int(data.X.shape[1])

    @abstractmethod
    def fit(self, data: FeatureData) -> FittedFeatureMap:
        """Fit the map to these rows, without modifying them."""
