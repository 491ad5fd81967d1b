"""The interface between a fitted model and its predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

from metricframe.kernel import Indices, Matrix
from metricframe.neighbors.reference_set import ReferenceSet, SampleRemoval


@dataclass(frozen=True, eq=False)
class Query:
    """A block of rows, in both representations that a predictor may need."""

    embedding: Matrix
    """In float32."""
    compute_features: Callable[[], Matrix]

    @cached_property
    def features(self) -> Matrix:
        """The dense output of the feature map, not centered. It is computed on first use."""
        return self.compute_features()


class Prediction(NamedTuple):
    """A predictive distribution. Each array has shape `(rows, outputs)`."""

    mean: Matrix
    """Class probabilities, or expected regression targets."""
    variance: Matrix | None = None
    """Of regression targets, if the predictor estimates it."""


class Predictor(Protocol):
    """A fitted predictor. The model owns the reference set, and passes it to every call.

    An implementation is a dataclass that subclasses `Predictor`. The model file stores its
    fields, and calls its `validate` after loading them. State that can be recomputed belongs in a
    `cached_property`. An array with an entry per sample follows `add` with `append_rows`, and
    `remove` with `removal.moves.apply`.
    """

    name: ClassVar[str]
    """The value of the estimators' `predictor` parameter that selects it."""
    allows_float16: ClassVar[bool] = False
    """Whether an approximate index may round the reference set's vectors after the fit."""
    optimism: float
    """The size of a new row's residual over that of a held-out row that fitted the metric."""

    def predict(self, reference_set: ReferenceSet, query: Query) -> Matrix:
        """Return class probabilities or expected targets, with shape `(rows, outputs)`."""

    def predict_interval(
        self, reference_set: ReferenceSet, query: Query, coverage: float
    ) -> Matrix:
        """Return bounds on regression targets, with shape `(rows, outputs, 2)`."""

    def predict_leave_one_out(
        self, reference_set: ReferenceSet, samples: Indices, groups: Indices | None = None
    ) -> Prediction:
        """Predict each of `samples` without itself, or without its group.

        `groups` has an entry for every sample of the reference set.
        """

    def add(self, reference_set: ReferenceSet, added: Query) -> None:
        """Update after `added` became the last samples of the reference set."""

    def remove(self, reference_set: ReferenceSet, removal: SampleRemoval) -> None:
        """Update after a removal from the reference set."""

    def prepare(self, reference_set: ReferenceSet) -> None:
        """Finish any work that an edit deferred, so that a saved model need not repeat it."""

    def renumber_classes(self, new_indices: Indices, class_count: int) -> None:
        """Move class `i` to `new_indices[i]`, or drop it if that is -1. Other indices are new.

        It is called before the `add` of a new class, and after the `remove` of a last row.
        """

    def get_neighbor_count(self) -> int:
        """Return the number of neighbors that typically contribute to a prediction."""
