"""Predicting the held-out side of a split, with a predictor other than neighbor weighting."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from metricframe.fitting.fold import Fold, FoldMetric
from metricframe.fitting.search.presets import GAUSSIAN_PROCESS
from metricframe.gaussian_process import fit_gaussian_process
from metricframe.kernel import Matrix
from metricframe.tasks.row_data import LabelRows
from metricframe.tasks.rows import RowTask


class FoldPredictor(NamedTuple):
    """A predictor that was fitted to the training side."""

    metric: FoldMetric
    """The metric that it takes its queries in."""
    predict: Callable[[Matrix], Matrix]


def fit_fold_process(fold: Fold, metric: FoldMetric, strength: float) -> FoldPredictor:
    task, train = fold.task, fold.train
    assert isinstance(task, RowTask)
    rows = task.prepare_for_loss(train)
    fit = fit_gaussian_process(
        rows.X,
        metric.factor,
        rows.y,
        fold.loss_states.get(strength),
        rows.info.weights,
        class_count=int(task.given.y.max()) + 1 if isinstance(rows, LabelRows) else None,
        seed=task.seed,
    )
    return FoldPredictor(
        replace(metric, factor=fit.components, residual=0.0),
        lambda queries: fit.process.predict(fit.embedding, queries),
    )


FOLD_FITTERS: dict[str, Callable[[Fold, FoldMetric, float], FoldPredictor]] = {
    GAUSSIAN_PROCESS: fit_fold_process,
}
"""By predictor. Tasks score neighbor weighting themselves, at all its sizes at once."""
