"""The fit of every estimator whose rows each have a target."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.utils import Tags

from metricframe.estimators.attributes import expose
from metricframe.estimators.base import MetricEstimator
from metricframe.estimators.rows import check_training_rows, check_weights
from metricframe.fitting.config import FitConfig
from metricframe.kernel import Amounts, Labels, MetricFrameError
from metricframe.model.fitted import FittedModel
from metricframe.tasks.row_data import GivenRows, Targets
from metricframe.tasks.rows import RowTask
from metricframe.tasks.targets import encode_groups

if TYPE_CHECKING:
    from metricframe.fitting.fit import FitResult


class SupervisedEstimator(MetricEstimator):
    """It leaves the reading and the scoring of `y` to the task that accepts it."""

    task_types: ClassVar[tuple[type[RowTask], ...]]
    """The default task, then those that take over for a `y` that they accept."""

    output_names_ = expose(lambda m: m.outputs and m.outputs.names)

    def select_task_type(self, y: Any) -> type[RowTask]:
        """Return the task that reads this `y`."""
        default, *others = self.task_types
        return next((each for each in others if each.accepts(y)), default)

    def check_settings(self, task_type: type[RowTask] | None = None) -> FitConfig:
        """Validate the parameters for `task_type`, or else for any task that they suit."""
        errors = []
        for each in self.task_types if task_type is None else [task_type]:
            try:
                each.get_scorer(self.scoring)
                return self._adapt_parameters(each)._read_parameters(each.supervision)
            except MetricFrameError as error:
                errors.append(error)
        raise errors[0]

    def training_data(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> Labels | Amounts:
        """Validate the arguments of `fit`, and record the columns."""
        X = check_training_rows(self, X, y, groups, sample_weight)
        targets = self.select_task_type(y).read_targets(y, X.shape[0])
        return (Amounts if targets.classes is None else Labels)(X, targets.values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_rows(self, X: Any, y: Any, groups: Any, sample_weight: Any, **extras: Any) -> Self:
        """Fit the model. `extras` are passed on to `_prepare_rows`."""
        task_type = self.select_task_type(y)
        config = self.check_settings(task_type)
        matrix = check_training_rows(self, X, y, groups, sample_weight)
        targets = task_type.read_targets(y, row_count := matrix.shape[0])
        weights = check_weights(sample_weight, row_count)
        strata = task_type.stratify(targets.values, weights)
        given = GivenRows(matrix, targets.values, strata, weights)
        given = replace(given, groups=encode_groups(groups, row_count))
        parameters, given = self._prepare_rows(given, targets, **extras)
        config = config if parameters is self else parameters.check_settings(task_type)
        config.check_weights(sample_weight is not None or given.class_weights is not None)
        config.check_outputs(targets.outputs is not None)
        with self._use_threads():
            task = task_type.from_rows(
                given,
                self._get_task_columns(),
                task_type.get_scorer(self.scoring),
                config.robust,
                parameters._get_neighbor_count(),
                config.seed,
                config.is_one_solve,
            )
            model, result = self._fit_metric(task, config)
            model.classes, model.outputs = targets.classes, targets.outputs
            model = parameters._complete_model(model, X, task, result)
        model.summary.conflict_count = task.conflict_count
        model.notes += task.list_notes(targets)
        self.model_ = model
        return self

    def _adapt_parameters(self, task_type: type[RowTask]) -> Self:
        """Return the estimator, or a copy with the defaults that this task needs."""
        return self

    def _prepare_rows(
        self, given: GivenRows, targets: Targets, **extras: Any
    ) -> tuple[Self, GivenRows]:
        """Return the estimator whose parameters apply to these rows, and the rows to fit."""
        return self, given

    def _get_neighbor_count(self) -> int | str | None:
        return None

    @abstractmethod
    def _complete_model(
        self, model: FittedModel, X: Any, task: RowTask, result: FitResult
    ) -> FittedModel:
        """Add the audit, and any predictor."""
