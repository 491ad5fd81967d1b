"""The arguments of `fit`, in one form for every kind of supervision."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.tasks.base import Columns

type SampleKind = Literal["labels", "amounts", "tags", "pairs", "matches", "tuples"]


@dataclass(frozen=True, eq=False)
class Samples:
    """A sample is a row with its target or, if there are `constraints`, a pair or tuple of rows."""

    kind: SampleKind
    X: Matrix
    """The rows as a matrix. If there is a `frame`, it serves to split them, and not to fit."""
    y: Any = None
    constraints: Indices | None = None
    """The row indices of each pair or tuple."""
    groups: Indices | None = None
    sample_weight: Vector | None = None
    frame: Any = None
    """The rows as a typed polars frame, if they were given as a frame."""
    columns: Columns | None = None
    """The roles of the columns of `X`. By default all are numeric."""
    classes: Any = None
    """The sorted class labels. A subset keeps those of the whole."""

    def __post_init__(self) -> None:
        if self.classes is None:
            classes = np.unique(self.y) if self.kind == "labels" else np.empty(0)
            object.__setattr__(self, "classes", classes)

    @property
    def features(self) -> Any:
        """The rows as an estimator takes them. Each fit encodes a frame's columns anew."""
        return self.X if self.frame is None else self.frame

    @property
    def categorical_mask(self) -> Mask:
        """The columns of `X` that hold category codes."""
        return np.zeros(self.X.shape[1], bool) if self.columns is None else self.columns.categorical

    @property
    def categorical_names(self) -> list[str] | None:
        """The `categorical` of a refit: on fewer rows, a category could be inferred as an id."""
        if self.frame is None:
            return None
        return [name for name, dtype in self.frame.schema.items() if dtype == pl.Categorical]

    @property
    def noun(self) -> str:
        """The plural by which messages refer to the samples."""
        return "rows" if self.constraints is None else self.kind

    @property
    def weights(self) -> Vector:
        """`sample_weight`, or ones."""
        count = self.X.shape[0] if self.constraints is None else len(self.constraints)
        return np.ones(count) if self.sample_weight is None else self.sample_weight

    @property
    def targets(self) -> Any:
        """Per sample: its index in `classes`, its row of `y`, or whether it is similar."""
        if self.kind == "labels":
            return self.classes.searchsorted(self.y)
        if self.kind in ("amounts", "tags"):
            return self.y.astype(float if self.kind == "amounts" else np.int8)
        return self.y == 1 if self.kind == "pairs" else np.ones(len(self.weights), bool)

    def take(self, indices: Indices, rows: Indices | None = None) -> Self:
        """Select samples. With `constraints`, the sorted `rows` must include all that they use."""
        rows = indices if rows is None else rows
        constraints = self.constraints
        return replace(
            self,
            X=self.X[rows],
            y=None if self.y is None else self.y[indices],
            constraints=None if constraints is None else rows.searchsorted(constraints[indices]),
            groups=None if self.groups is None else self.groups[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[indices],
            frame=None if self.frame is None else self.frame[rows],
        )
