"""How much a regressor's leave-one-out residuals understate those of new rows."""

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.kernel import Matrix
from metricframe.neighbors.averaging import Neighbors
from metricframe.neighbors.reference_set import ReferenceSet
from metricframe.neighbors.weighting import WeightedTargets, compute_squared_radius
from metricframe.predictors import NeighborPredictor, Predictor
from metricframe.tasks.base import FoldEmbedding
from metricframe.tasks.rows import RowTask

TRAINING_FRACTION = 0.8
"""A fold's metric had about this fraction of the rows, and overfits in inverse proportion."""
TYPICAL_EXCESS = 3.5
"""On public tables of `n` rows the ratio is about `1 + TYPICAL_EXCESS / √n`. One fold's estimate is
noisy, so the two are averaged."""


def estimate_optimism(
    result: FitResult, predictor: Predictor, reference_set: ReferenceSet
) -> float:
    """Compare the residuals of the search's validation rows under two metrics.

    The fold's metric was fitted without them, and the final one with them. If rows were reserved,
    the folds are too small to compare, and the metric has too many rows to overfit. A reduction
    with supervised directions overfits at any size, and by far more than the measurement's noise.
    """
    search, task = result.search, result.search_task
    assert isinstance(task, RowTask)
    is_supervised = result.metric.preprocessor.n_supervised > 0
    if (len(result.reserved_units) and not is_supervised) or not search.folds:
        return 1.0
    units = np.concatenate([held_out for (_, held_out), _ in search.folds])
    samples = reference_set.sample_of_row[task.rows[units]]
    targets = reference_set.targets[samples].reshape(len(samples), -1)
    unseen = np.vstack(
        [_predict_fold(fold, predictor, reference_set) for fold in search.embeddings]
    )
    seen = predictor.predict_leave_one_out(reference_set, samples).mean
    # Square roots, so that the few largest residuals of a skewed target do not decide.
    before, after = (np.sqrt(np.abs(targets - each)).mean() for each in (seen, unseen))
    if is_supervised and before:
        return float(max(after / before, 1) ** 2)
    measured = max(after / before, 1) ** (2 * TRAINING_FRACTION) if before else 1.0
    return float(np.sqrt(measured * (1 + TYPICAL_EXCESS / np.sqrt(len(reference_set)))))


def _predict_fold(fold: FoldEmbedding, predictor: Predictor, reference_set: ReferenceSet) -> Matrix:
    if fold.predictions is not None:
        return fold.predictions
    assert isinstance(predictor, NeighborPredictor)
    final_radius = compute_squared_radius(reference_set.index.get_vectors())
    weighting = predictor.weighting.rescale(
        (compute_squared_radius(fold.train.X) / final_radius) ** 0.5
    )
    targets = WeightedTargets.from_regression_targets(fold.train.y, fold.train.info.weights)
    averages = Neighbors(fold.train.X, fold.held_out.X).compute_averages([weighting], targets)
    return targets.restore_units(averages[0])
