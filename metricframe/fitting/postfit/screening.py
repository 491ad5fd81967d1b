"""The trust by which the final model weights its reference samples."""

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.fitting.fold import Fold, FoldState
from metricframe.fitting.search.presets import NEIGHBORS
from metricframe.kernel import Matrix, Vector
from metricframe.model_selection.sampling import batches
from metricframe.preprocessing.outliers import find_outlier_values
from metricframe.tasks.regression import RegressionTask
from metricframe.tasks.row_data import to_columns
from metricframe.tasks.rows import RowTask


def screen_samples(task: RowTask, result: FitResult, embedding: Matrix) -> Vector | None:
    """Return the trust in each of `task.rows`, or `None` if all have full weight."""
    config = result.config
    if result.params.trust == "vetted":
        return result.trust if result.refit_task is task else _screen_as_folds(task, result)
    if not isinstance(task, RegressionTask) or config.trust or not config.robust:
        return None
    # Validation clips the targets past these limits, so it has not measured their harm.
    is_extreme = find_outlier_values(to_columns(task.y)).any(axis=1)
    if result.predictor != NEIGHBORS or not is_extreme.any():
        return None
    trust = task.estimate_trust(task.make_data(embedding, task.y, task.info), ())
    return np.where(is_extreme, trust, 1)


def _screen_as_folds(task: RowTask, result: FitResult) -> Vector:
    """Apply the procedure that was validated to all rows, one batch at a time."""
    trust, state = np.ones(len(task.rows)), FoldState(result.metric.preprocessor)
    for batch in batches(task.strata, result.config.sample_sizes.audit, task.seed):
        part = task.take(batch)
        trust[batch] = Fold(part, part.data, result.params, result.config, state).trust
    return trust
