"""Collecting the pairs that a threshold is set on: those that a metric was not fitted to."""

from math import inf
from typing import NamedTuple

import numpy as np

from metricframe.fitting.config import FitConfig
from metricframe.fitting.fit import FitResult
from metricframe.fitting.fold import Fold, FoldMetric, FoldState
from metricframe.geometry.affine import median_radius
from metricframe.kernel import DataError, Indices, Mask, Matrix, Vector
from metricframe.label_noise.pairs import PairNoise
from metricframe.metrics.calibration import CalibrationData
from metricframe.model_selection.sampling import sampling_generator
from metricframe.preprocessing.duplicates import find_distinct_tuples
from metricframe.tasks.members import measure_distances
from metricframe.tasks.pairs import PairTask

PAIR_FOLDS = 5
"""Where rows cannot be held out, a fifth of the pairs is."""


class MeasuredPairs(NamedTuple):
    """Pairs of a task's samples, with their distances under a metric that never saw them."""

    pairs: Indices
    similar: Mask
    weights: Vector
    distances: Vector


def measure_held_out_pairs(result: FitResult, config: FitConfig) -> list[MeasuredPairs]:
    """Each fold's held-out pairs, at the scale of the final metric."""
    task = result.search_task
    assert isinstance(task, PairTask)
    radius = _measure_radius(result.metric.embed(task.X), config)
    if not result.search.folds:
        return _cross_fit_pairs(task, result, config, radius)
    folds = []
    for ((_, samples), _), fold in zip(result.search.folds, result.search.embeddings, strict=True):
        pairs, similar, weights, _ = task.list_comparisons(fold.held_out)
        # Each fold's weights have been brought to a mean of 1, and folds must be comparable.
        given = task.select_constraints(samples).weights
        weights = _get_weights(weights, len(pairs)) * (1 if given is None else given.mean())
        distances = measure_distances(fold.held_out.X, pairs)[:, 0]
        scale = radius / _measure_radius(fold.train.X, config)
        folds.append(MeasuredPairs(np.asarray(samples)[pairs], similar, weights, distances * scale))
    return folds


def build_calibration_data(
    folds: list[MeasuredPairs], groups: Indices, similar_share: float, estimates_label_errors: bool
) -> CalibrationData:
    """The folds' pairs, each once. `similar_share` is that of the labels, right or wrong."""
    pairs, similar, weights, distances = map(np.concatenate, zip(*folds, strict=True))
    numbers = np.arange(len(folds)).repeat([len(fold.pairs) for fold in folds])
    _, first, unique_index = np.unique(
        find_distinct_tuples(np.c_[pairs, similar])[1], return_index=True, return_inverse=True
    )
    # Duplicates within a fold add their weight. A later fold with the same pair adds nothing.
    weights = np.bincount(unique_index, weights * (numbers == numbers[first][unique_index])).astype(
        float
    )
    similar, distances = similar[first], distances[first]
    trust: Vector = np.ones(len(first))
    if estimates_label_errors:
        noise = PairNoise.fit(distances, similar, weights, conservative=True)
        trust = noise.compute_trust(distances, similar) if noise.has_errors else trust
    seen = np.average(similar, weights=weights)
    weights = weights * np.where(similar, similar_share / seen, (1 - similar_share) / (1 - seen))
    true_fraction = float(np.average(np.where(similar, trust, 1 - trust), weights=weights))
    identities = groups[pairs[first]]
    return CalibrationData(
        distances, similar, true_fraction, weights, trust, identities, numbers[first]
    )


def _cross_fit_pairs(
    task: PairTask, result: FitResult, config: FitConfig, radius: float
) -> list[MeasuredPairs]:
    """Where no split of the rows leaves both kinds of pair on each side, split the pairs."""
    pairs, similar, weights, _ = task.list_comparisons(task.data)
    weights, strength = _get_weights(weights, len(pairs)), result.search.candidate.strength
    shuffled = sampling_generator(config.seed).permutation(len(pairs))
    by_label = shuffled[np.argsort(similar[shuffled], kind="stable")]
    folds = []
    for start in range(min(PAIR_FOLDS, len(pairs))):
        held_out = by_label[start::PAIR_FOLDS]
        try:
            train = task.keep(task.data, ~np.isin(np.arange(task.target_count), held_out))
            fold = Fold(task, train, result.params, config, FoldState())
            if strength < inf:
                fold.solve(strength, result.alpha, config.stopping)
            metric = fold.get_metric(strength, result.params.residual)
        except DataError:  # The only pair of its kind is held out, so nothing can be learned.
            preprocessor = result.metric.preprocessor
            metric = FoldMetric(preprocessor, np.eye(preprocessor.width), 0, config.normalize)
        embedded = metric.embed(task.X)
        distances = measure_distances(embedded, pairs[held_out])[:, 0]
        scaled = distances * radius / _measure_radius(embedded, config)
        folds.append(MeasuredPairs(pairs[held_out], similar[held_out], weights[held_out], scaled))
    return folds


def _measure_radius(embedded: Matrix, config: FitConfig) -> float:
    """The scale of a metric: how far its training rows typically lie from their center."""
    return 1.0 if config.normalize else median_radius(embedded)


def _get_weights(weights: Vector | None, count: int) -> Vector:
    return np.ones(count) if weights is None else weights
