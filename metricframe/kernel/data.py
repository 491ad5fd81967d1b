"""The kinds of supervision that a loss can be bound to."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.floating[Any]]
type Vector = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Labels:
    """Rows `X`, each with a class number in `y`. `seed` is for any sampling done on them."""

    kind: ClassVar[str] = "labels"
    X: Matrix
    y: Indices
    seed: int = 0
    guide: Matrix | None = None
    """If given, a loss that fixes neighbours in advance should find them in `X @ guide.T`."""
    weights: Vector | None = None
    """How much each row counts in the loss, with a mean of 1. `None` counts all alike."""
    column_map: Matrix | None = None
    """If `X` is linear in the user's rows, it is `rows @ column_map.T` plus an offset."""
    sources: Indices | None = None
    """For each column of `X`, a number that all features of its input column share."""
    feature_groups: Indices | None = None
    """For each column of `X`, its kind of feature. See `FittedFeatureMap.groups`."""


@dataclass(frozen=True, eq=False)
class Amounts:
    """Rows `X`, each with a number in `y`, such as a price."""

    kind: ClassVar[str] = "amounts"
    X: Matrix
    y: Vector
    """For a loss that `takes_multiple_outputs`, it may be 2-D. Tag indicators are integers."""
    seed: int = 0
    weights: Vector | None = None
    """How much each row counts in the loss, with a mean of 1. `None` counts all alike."""
    column_map: Matrix | None = None
    """If `X` is linear in the user's rows, it is `rows @ column_map.T` plus an offset."""
    sources: Indices | None = None
    """For each column of `X`, a number that all features of its input column share."""
    feature_groups: Indices | None = None
    """For each column of `X`, its kind of feature. See `FittedFeatureMap.groups`."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """`pairs` holds (m, 2) row numbers into `X`; `similar` says which of them belong together."""

    kind: ClassVar[str] = "pairs"
    X: Matrix
    pairs: Indices
    similar: Mask
    seed: int = 0
    weights: Vector | None = None
    """How much each pair counts in the loss, with a mean of 1. `None` counts all alike."""
    column_map: Matrix | None = None
    """If `X` is linear in the user's rows, it is `rows @ column_map.T` plus an offset."""


@dataclass(frozen=True, eq=False)
class Tuples:
    """`tuples` holds (m, 4) row numbers a, b, c, d: a and b are nearer than c and d."""

    kind: ClassVar[str] = "tuples"
    X: Matrix
    tuples: Indices
    seed: int = 0
    weights: Vector | None = None
    """How much each tuple counts in the loss, with a mean of 1. `None` counts all alike."""
    column_map: Matrix | None = None
    """If `X` is linear in the user's rows, it is `rows @ column_map.T` plus an offset."""


type Data = Labels | Amounts | Pairs | Tuples
SUPERVISION = (Labels.kind, Amounts.kind, Pairs.kind, Tuples.kind)
"""The strings that a loss's `supervision` may hold."""
