"""The fitted model, which the estimators, the commands, the report and the model file share.

The model file stores every field by its annotation. A new field needs a default, which is the value
that it takes in files written without it.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from metricframe.kernel import DataError, Indices, Mask, Matrix, Vector, unknown
from metricframe.model.class_regions import ClassRegions
from metricframe.model.embedding import EmbeddingMap
from metricframe.model.locking import ReadWriteLock
from metricframe.model.verification import PairVerifier
from metricframe.neighbors.novelty import NoveltyCalibration
from metricframe.neighbors.reference_set import ReferenceSet
from metricframe.neighbors.small_classes import SmallClassRule
from metricframe.predictors import Predictor
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.types.text import Text
from metricframe.tasks.row_data import Outputs

type EstimatorKind = Literal["learner", "classifier", "regressor", "pairs", "ranking"]


@dataclass(eq=False)
class InputColumns:
    """The columns of `X`, as given to `fit`."""

    count: int
    names: list[str] | None = None
    schema: Schema | None = None
    """`None` if `X` was an array or a sparse matrix."""
    table: dict[str, Any] = field(default_factory=dict)
    """How the command line read the training file. Empty for a model fitted in Python."""

    @property
    def matrix_width(self) -> int:
        """The number of columns of the schema's matrix."""
        return self.count if self.schema is None else len(self.schema.sources)

    @property
    def categorical(self) -> Mask:
        """The matrix columns that hold category codes."""
        return np.zeros(self.count, bool) if self.schema is None else self.schema.categorical

    @property
    def text_columns(self) -> list[Text]:
        """The columns of free text."""
        columns = () if self.schema is None else self.schema.columns
        return [column for column in columns if isinstance(column, Text)]

    @property
    def labels(self) -> list[str]:
        """The name of each column, or else its number in the training file."""
        if self.schema is not None:
            return list(self.schema.names)
        start = self.table.get("first_feature", 0)
        return self.names or [str(start + index) for index in range(self.count)]

    @property
    def category_counts(self) -> Vector:
        """Per matrix column: the code of an unseen category, or infinity if it holds no codes."""
        counts = np.full(self.matrix_width, np.inf)
        if self.schema is not None:
            by_source = np.array(list(map(len, self.schema.categories)))
            counts[self.categorical] = by_source[self.schema.sources][self.categorical]
        return counts

    def find_matrix_column(self, name: str) -> int:
        """Return the first matrix column of an input column, which has its code or its value."""
        if name not in self.labels:
            raise unknown("column", name, self.labels)
        index = self.labels.index(name)
        return index if self.schema is None else int(self.schema.sources.searchsorted(index))

    def sum_by_column(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sum the last axis, which indexes matrix columns, within each input column."""
        return values if self.schema is None else self.schema.sum_by_column(values)


@dataclass(eq=False, kw_only=True)
class FitSummary:
    """What the search chose, and how the final solve ended."""

    features: str
    scale: str
    loss: str
    solver: str
    alpha: float
    distance_scale: float
    best_params: dict[str, Any]
    cv_results: dict[str, Any]
    best_index: int | None
    validation: dict[str, Any]
    objective: float
    objective_history: Vector
    optimality_gap: float | None
    converged: bool
    iteration_count: int
    importances: Vector
    component_state: dict[str, Any]
    conflict_count: int = 0
    race: list[dict[str, Any]] = field(default_factory=list)


@dataclass(eq=False)
class Audit:
    """The estimated reliability of the training targets."""

    trust: Vector
    """Per row, pair or tuple: the probability that its target is correct."""
    suggested_labels: NDArray[Any] | None = None
    noise_rate: float | None = None
    has_signal: bool = True
    """False if the columns predict the classes too poorly to estimate label errors."""
    noise_rate_interval: tuple[float, float] = (0.0, 1.0)
    verified_rows: Indices | None = None
    expected_targets: Matrix | None = None
    """Per row given to a regressor's `fit`: its held-out prediction, and that one's bounds.

    With several outputs, its shape is `(rows, outputs, 3)`.
    """


@dataclass(eq=False, kw_only=True)
class FittedModel:
    """A learned metric. It holds no training rows."""

    kind: EstimatorKind
    settings: dict[str, Any]
    """The estimator's parameters, serialized."""
    columns: InputColumns
    embedding_map: EmbeddingMap
    summary: FitSummary
    audit: Audit
    notes: list[str]
    """Sentences for the user. No code reads them."""
    classes: NDArray[Any] | None = None
    outputs: Outputs | None = None
    """If `y` was 2-D. Tags are predicted as a regression on indicators, and have no `classes`."""

    @property
    def has_tags(self) -> bool:
        return self.outputs is not None and self.outputs.indicator_values is not None

    @property
    def input_width(self) -> int:
        """The number of columns that `embedding_map` takes."""
        return self.columns.matrix_width

    def list_notes(self) -> list[str]:
        """Return all the notes."""
        return self.notes

    def validate(self) -> None:
        """Check that the parts read from a model file agree with each other."""
        mean, components = self.embedding_map.mean, self.embedding_map.components
        width = self.input_width
        if self.embedding_map.feature_map is not None:
            # A feature map whose arrays disagree fails here, and not on the user's rows.
            width = self.embedding_map.compute_features(np.zeros((1, width))).shape[1]
        if mean.shape != (width,) or components.shape[1:] != (width,) or not components.size:
            raise ValueError("mean_, components_ and n_features_in_ do not agree")
        if not (np.isfinite(mean).all() and np.isfinite(components).all()):
            raise ValueError("its metric is not finite")
        expected_type = MODEL_TYPES.get(self.kind, FittedModel)
        if not isinstance(self, expected_type):
            raise ValueError(f"a {self.kind} must be a {expected_type.__name__}")


@dataclass(eq=False, kw_only=True)
class PredictiveModel(FittedModel):
    """A classifier or regressor: a metric, a reference set and a predictor."""

    reference_set: ReferenceSet
    predictor: Predictor
    novelty: NoveltyCalibration | None
    fitted_class_indices: Indices | None = None
    """Per class given to `fit`: its current index in `classes`, or -1 once it has been removed."""
    class_regions: ClassRegions | None = None
    uses_small_class_rule: bool = False
    small_class_rule: SmallClassRule | None = field(default=None, init=False, repr=False)
    """Fitted on first use, and discarded by an edit."""
    lock: ReadWriteLock = field(default_factory=ReadWriteLock, init=False, repr=False)
    """Held by the estimators: for reading during a query, and for writing during an edit."""

    @property
    def has_row_ids(self) -> bool:
        """Whether the row names are the user's ids, and not row numbers in a file."""
        is_numbered = bool(self.columns.table) and self.columns.table["id"] is None
        return self.reference_set.row_names is not None and not is_numbered

    def get_novelty_calibration(self, operation: str) -> NoveltyCalibration:
        """Return `novelty`, or raise an error that names the `operation` that requires it."""
        if self.novelty is None:
            raise DataError(
                f"{operation} requires a novelty calibration, which model format 1 did not store. "
                "Fit the model again."
            )
        return self.novelty

    def validate(self) -> None:
        super().validate()
        class_counts = self.reference_set.class_counts
        if self.reference_set.index.vectors.shape[1] != self.embedding_map.width:
            raise ValueError("its reference set and components_ differ in width")
        if class_counts is not None and np.shape(self.classes) != class_counts.shape:  # type: ignore[arg-type]
            raise ValueError("its reference set and classes_ differ in the number of classes")
        if self.reference_set.targets.shape[1:] != (
            self.outputs.names.shape if self.outputs else ()
        ):
            raise ValueError("its reference set and output_names_ differ in the number of outputs")


@dataclass(eq=False, kw_only=True)
class PairModel(FittedModel):
    """A metric with a threshold and probabilities for pairs."""

    verifier: PairVerifier
    matches_only: bool

    def list_notes(self) -> list[str]:
        return self.notes + self.verifier.notes

    def measure_pairs(self, X: Any, members: Indices) -> Vector:
        """Return the distances that the verifier decides on, for `(m, 2)` indices into `X`."""
        distances = self.embedding_map.measure_pairs(X, members)[:, 0]
        if issparse(X) or not (is_missing := np.isnan(X)).any():
            return distances
        # Each column's importance is divided among its matrix columns.
        sources = (
            np.arange(X.shape[1]) if self.columns.schema is None else self.columns.schema.sources
        )
        importances = (self.summary.importances / np.bincount(sources))[sources]
        missing_fractions = (is_missing[members[:, 0]] & is_missing[members[:, 1]]) @ importances
        return self.verifier.adjust_distances(distances, missing_fractions)


class HasFittedModel(Protocol):
    """A fitted estimator, for the layers that cannot import one."""

    @property
    def model_(self) -> FittedModel: ...


MODEL_TYPES: dict[str, type[FittedModel]] = {
    "classifier": PredictiveModel,
    "regressor": PredictiveModel,
    "pairs": PairModel,
}
