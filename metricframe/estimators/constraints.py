"""What the estimators on pairs and on tuples share: reading them, and fitting to them."""

from inspect import signature
from typing import Any

import numpy as np

from metricframe.estimators.base import MetricEstimator
from metricframe.estimators.rows import check_rows, check_training_rows
from metricframe.fitting.config import FitConfig
from metricframe.fitting.fit import FitResult
from metricframe.kernel import DataError, Indices, Matrix, Vector
from metricframe.model.fitted import Audit, FittedModel
from metricframe.model.verification import expand_triplets
from metricframe.preprocessing.validation import LARGEST_VALUE
from metricframe.tasks.constraints import ConstraintTask
from metricframe.tasks.members import Constraints
from metricframe.tasks.targets import encode_values


class _FitTransform:
    """A mixin, since scikit-learn wraps an estimator's own so that its first argument is `X`."""

    def fit_transform(self: Any, *args: Any, **kwargs: Any) -> Matrix:
        """`fit`, and embed the rows of `X`, or else each member of each pair or tuple."""
        given = signature(self.fit).bind(*args, **kwargs).arguments
        self.fit(*args, **kwargs)
        if given.get("X") is not None:
            return self.transform(given["X"])
        values = np.asarray(given[self.supervision])
        return self._embed(values.reshape(-1, values.shape[2])).reshape(*values.shape[:2], -1)


class ConstraintEstimator(_FitTransform, MetricEstimator):
    """Takes tuples as `(m, size, d)` values, or as `(m, size)` row numbers into `X`."""

    def pair_distance(self, pairs: Any, X: Any = None) -> Vector:
        """Return the distance (not squared) in `(m, 2, d)` pairs, or `(m, 2)` row numbers."""
        return self._measure_tuples(pairs, X, sizes=(2,))[:, 0]

    def pair_score(self, pairs: Any, X: Any = None) -> Vector:
        """Return minus the distance, so that higher means more similar."""
        return -self.pair_distance(pairs, X)

    def _measure_tuples(self, tuples: Any, X: Any, sizes: tuple[int, ...]) -> Matrix:
        self._check_fitted()
        return self.model_.embedding_map.measure_pairs(
            *self._read_tuples(tuples, X, sizes, reset=False)
        )

    def _read_rows(self, X: Any) -> Any:
        """Return new rows as the model's `measure_pairs` takes them."""
        return check_rows(self, X, reset=False)

    def _read_tuples(
        self, tuples: Any, X: Any, sizes: tuple[int, ...], reset: bool
    ) -> tuple[Matrix, Indices]:
        """Return the rows, and the pairs or quadruplets as indices into them."""
        name = "pairs" if sizes == (2,) else "tuples"
        given = check_tuples(name, tuples, sizes, has_rows=X is not None)
        members: Indices
        if X is None:
            X, members = (
                self._flatten_values(name, given, reset),
                np.arange(len(given) * given.shape[1]),
            )
        else:
            X = check_training_rows(self, X) if reset else self._read_rows(X)
            members = check_row_numbers(name, given, X.shape[0])
        return X, expand_triplets(members.reshape(len(given), -1))

    def _flatten_values(self, name: str, values: Matrix, reset: bool) -> Matrix:
        largest = np.maximum(values.max(axis=(1, 2)), -values.min(axis=(1, 2)).astype(float))
        if not (largest < LARGEST_VALUE).all():
            raise DataError(
                f"{name}[{np.argmin(largest < LARGEST_VALUE)}] holds NaN, or a value that is not "
                f"finite and under {LARGEST_VALUE:g}."
            )
        rows = values.reshape(-1, values.shape[2])
        if not reset and rows.shape[1] != self.n_features_in_:
            raise DataError(
                f"{name} have {rows.shape[1]} columns, but the model has {self.n_features_in_}."
            )
        return check_rows(self, rows, reset=True) if reset else rows

    def _make_task(
        self,
        task_type: type[ConstraintTask],
        X: Matrix,
        constraints: Constraints,
        groups: Any,
        by_row: bool,
        config: FitConfig | None = None,
    ) -> ConstraintTask:
        """Create a task. `groups` is per row if `by_row`, else per tuple. A fit needs `config`."""
        row_groups = None
        if by_row:
            row_groups = encode_identities(groups, X.shape[0], "rows of X")
        else:
            owners = f"{self.supervision}, with no X"
            constraint_groups = encode_identities(groups, len(constraints.members), owners)
            constraints = constraints._replace(groups=constraint_groups)
        return task_type.from_constraints(
            X,
            self._get_task_columns(),
            constraints,
            task_type.get_scorer(self.scoring if config else "auto"),
            config.seed if config else 0,
            config.robust if config else True,
            row_groups,
        )

    def _fit_constraints(
        self, task: ConstraintTask, config: FitConfig, X: Matrix, given: Constraints
    ) -> tuple[FittedModel, FitResult]:
        """Learn the metric and the trust in each constraint. Call it inside `_use_threads`."""
        model, result = self._fit_metric(task, config)
        model.summary.conflict_count = task.conflict_count
        assert given.weights is not None
        model.notes += _describe_constraints(
            task.kind, int(np.count_nonzero(given.weights)), task, result
        )
        sample = result.search_task
        assert isinstance(sample, ConstraintTask)
        distances = model.embedding_map.measure_pairs(X, given.members)
        embedding = model.embedding_map.embed(sample.X)
        model.audit = Audit(sample.compute_trust(sample.data, embedding, distances, given.labels))
        return model, result


def encode_identities(groups: Any, count: int, owners: str) -> Indices | None:
    """Return a code for each of the `count` entries of `groups`."""
    if groups is None:
        return None
    if np.shape(groups) != (count,):
        raise DataError(
            f"groups needs an entry for each of the {count} {owners}; "
            f"it has shape {np.shape(groups)}."
        )
    return encode_values("groups", groups, count)[1]


def _describe_constraints(
    name: str, given_count: int, task: ConstraintTask, result: FitResult
) -> list[str]:
    notes = []
    if merged_count := given_count - len(task.constraints.members):
        notes.append(f"{merged_count} duplicate {name} were merged.")
    if result.refit_task.target_count < task.target_count:
        notes.append(f"The fit used {result.refit_task.target_count} of the {name}.")
    if count := task.conflict_count:
        notes.append(f"{count} {name} contradict others, or require equal rows to be far apart.")
    return notes


def check_tuples(name: str, tuples: Any, sizes: tuple[int, ...], has_rows: bool) -> Matrix:
    """Return `tuples` as an array: of row numbers if `has_rows`, and otherwise of values."""
    try:
        given = np.asarray(tuples)
        given = given if given.dtype.kind in "biuf" else given.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be a regular array of numbers: {error}") from error
    if not given.size:
        raise DataError(f"There are no {name}.")
    if given.ndim != (2 if has_rows else 3) or given.shape[1] not in sizes:
        size = " or ".join(map(str, sizes))
        raise DataError(
            f"{name} must be (m, {size}) row numbers along with X, or (m, {size}, d) values "
            f"without it; got shape {given.shape} {'with' if has_rows else 'without'} X."
        )
    return given


def check_row_numbers(name: str, given: Matrix, row_count: int) -> Indices:
    """Return `given` as indices, or raise an error that names the first invalid one."""
    valid = (given >= 0) & (given < row_count) & (given == np.floor(given))
    if given.dtype.kind == "b" or not valid.all():
        index, member = np.argwhere(~valid)[0] if not valid.all() else (0, 0)
        raise DataError(
            f"{name}[{index}] names row {given[index, member]}, but row numbers must be "
            f"integers from 0 to {row_count - 1}."
        )
    return given.astype(np.intp)
