"""What the classifier and the regressor share: a reference set of training rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from metricframe.estimators.attributes import FittedAttribute
from metricframe.estimators.rows import check_weights, encode_frame, parse_frame
from metricframe.estimators.supervised import SupervisedEstimator
from metricframe.files.atomic import PathLike
from metricframe.fitting.config import FitConfig
from metricframe.kernel import DataError, Matrix, Vector, check_choice, check_integer
from metricframe.model.categories import append_categories
from metricframe.model.editing import add_rows, remove_rows
from metricframe.model.fitted import FittedModel, PredictiveModel
from metricframe.model.predict import compute_novelty, find_neighbors
from metricframe.neighbors.averaging import NEIGHBOR_COUNTS
from metricframe.neighbors.keys import NOT_FOUND
from metricframe.predictors.neighbors import check_weighting, get_bandwidth
from metricframe.preprocessing.columns.frames import get_row_names, is_frame
from metricframe.tasks.catalog import read_added_targets

if TYPE_CHECKING:
    from metricframe.fitting.fit import FitResult
    from metricframe.tasks.rows import RowTask


class PredictiveEstimator(SupervisedEstimator):
    """Predicts from the embedding and the targets of its training rows.

    Args:
        n_neighbors: The number of neighbors to average, or "auto" to validate several numbers,
            Gaussian weightings and, for classes, kriging.
        weighting: "auto", or the `"weighting"` of another fit's `best_params_`, to reproduce it.
        index: "exact" or "approximate" neighbor search, or "auto" to choose by the number of rows.
    """

    n_neighbors: int | str
    weighting: Any
    index: str
    class_weight: Any = None
    model_: PredictiveModel

    embedding_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.index.vectors)
    row_voters_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.sample_of_row)
    row_weights_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.row_weights)
    row_names_ = FittedAttribute(PredictiveModel, lambda m: m.reference_set.row_names)
    predictor_ = FittedAttribute(PredictiveModel, lambda m: m.predictor.name)
    n_neighbors_ = FittedAttribute(PredictiveModel, lambda m: m.predictor.get_neighbor_count())
    bandwidth_ = FittedAttribute(PredictiveModel, lambda m: get_bandwidth(m.predictor))

    def get_index_recall(self) -> float:
        """Return the measured fraction of the 10 nearest rows that a search finds: 1 if exact."""
        self._check_fitted()
        with self.model_.lock.acquire_read(), self._use_threads():
            return self.model_.reference_set.prepare_index().get_recall()

    def check_settings(self, task_type: type[RowTask] | None = None) -> FitConfig:
        if isinstance(self.n_neighbors, str):
            check_choice("n_neighbors", self.n_neighbors, "auto")
        else:
            check_integer("n_neighbors", self.n_neighbors)
        has_classes = (task_type or self.task_types[0]).supervision == "labels"
        check_weighting(self.weighting, self.n_neighbors, has_classes)
        check_choice("index", self.index, "auto", "exact", "approximate")
        return super().check_settings(task_type)

    def kneighbors(
        self,
        X: Any,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        names: bool = False,
        within: str | Sequence[str] | None = None,
    ) -> Any:
        """Return the distances to the nearest training rows, and their row numbers.

        Args:
            X: The query rows.
            n_neighbors: By default, as many as a prediction typically uses, up to 40.
            return_distance: If false, return the row numbers alone.
            names: Identify rows by the training frame's index instead, if it had one.
            within: Names of discrete columns, in which a neighbor must equal the query. Where too
                few rows do, the distance is infinite, and the row is -1 or the name "".
        """
        with self._lock_for_query(X) as matrix:
            if n_neighbors is None:
                limit = (
                    NEIGHBOR_COUNTS[-1] if isinstance(self.n_neighbors, str) else self.n_neighbors
                )
                n_neighbors = min(self.n_neighbors_, limit)
            check_integer("n_neighbors", n_neighbors)
            columns = [] if within is None else list(map(str, np.atleast_1d(within)))
            distances, samples = find_neighbors(self.model_, matrix, n_neighbors, columns)
            reference_set = self.model_.reference_set
            rows = reference_set.first_rows[samples]
            if names and reference_set.row_names is not None:
                rows = reference_set.row_names[rows]
        rows[samples == NOT_FOUND] = "" if rows.dtype.kind in "OSU" else NOT_FOUND
        return (distances, rows) if return_distance else rows

    def novelty(self, X: Any) -> Vector:
        """Return, for each row, the fraction of held-out training rows that were more typical.

        So `novelty(X) > 0.95` rejects about 5% of ordinary new rows. It rises with the distance
        to the nearest training row, and to the mean of that row's class. A value far outside the
        range of a numeric column gives 1, even if the metric ignores that column. So does an unseen
        category, unless training shows those to be common. A later date is not novel.
        """
        with self._lock_for_query(X) as matrix:
            return compute_novelty(self.model_, matrix)

    def add(self, X: Any, y: Any, sample_weight: Any = None, *, names: Any = None) -> Self:
        """Add rows to the reference set, of new classes too. The metric does not change.

        The rows are numbered on from the last one ever given, and their targets are trusted.

        Args:
            X: The rows, with the columns given to `fit`.
            y: The class, the tags or the regression targets of each, as for `fit`.
            sample_weight: An integer weight is equivalent to that many duplicates of the row.
            names: Their names for `kneighbors(names=True)`; by default, a frame's index.
        """
        self._check_fitted()
        with self.model_.lock.acquire_write(), self._use_threads():
            schema = self.schema_
            if schema is not None and is_frame(X):
                frame = parse_frame(self, X)
                schema = append_categories(schema, frame)
                matrix = encode_frame(schema, frame)
            else:
                matrix = self._check_rows(X)
            weights = check_weights(sample_weight, matrix.shape[0])
            names = _check_names(names, X, len(weights))
            y = read_added_targets(y, len(weights), self.model_.classes, self.model_.outputs)
            add_rows(self.model_, matrix, y, weights, names, self.class_weight, schema)
            self.schema_ = schema
        return self

    def remove(self, rows: Any, *, names: bool = False) -> Self:
        """Remove training rows, by number or by name. The other rows keep their numbers.

        A row's embedding, values, target, trust and name are erased, and so is a class or category
        with its last row. What was estimated from it remains until a new fit: the metric and any
        feature map, whose kernel landmarks are training rows.
        """
        self._check_fitted()
        reference_set = self.model_.reference_set
        find_rows = reference_set.find_rows_by_name if names else reference_set.check_row_numbers
        with self.model_.lock.acquire_write(), self._use_threads():
            remove_rows(self.model_, find_rows(rows), self.class_weight)
            self.schema_ = self.model_.columns.schema
        return self

    def save(self, path: PathLike) -> None:
        self._check_fitted()
        with self.model_.lock.acquire_read(), self._use_threads():
            super().save(path)

    @contextmanager
    def _lock_for_query(self, X: Any) -> Iterator[Matrix]:
        """Yield `X` as the schema's matrix, and block edits, which may change the schema too."""
        self._check_fitted()
        with self.model_.lock.acquire_read(), self._use_threads():
            yield self._check_rows(X)

    def _get_neighbor_count(self) -> int | str | None:
        return "auto" if self.n_neighbors == "auto" else int(self.n_neighbors)

    def _complete_model(
        self, model: FittedModel, X: Any, task: RowTask, result: FitResult
    ) -> PredictiveModel:
        from metricframe.fitting.postfit.predictor import fit_predictive_model

        names = get_row_names(X) if is_frame(X) else None
        return fit_predictive_model(model, task, result, vars(self), names)


def _check_names(names: Any, X: Any, row_count: int) -> NDArray[Any] | None:
    """Return integer or string names for the rows of `X`, if there are any."""
    if names is None:
        return get_row_names(X) if is_frame(X) else None
    names = np.asarray(names)
    if names.shape != (row_count,):
        raise DataError(f"names has shape {names.shape}, but there are {row_count} rows.")
    return names.astype(int if names.dtype.kind in "iu" else str)
