"""Fitting the Gaussian process predictor to the reference set, in the fitted metric."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.gaussian_process import GaussianProcessFit, fit_gaussian_process
from metricframe.gaussian_process.likelihoods import Moments
from metricframe.kernel import Indices, Matrix, Stateful
from metricframe.model.embedding import EmbeddingMap
from metricframe.neighbors.reference_set import ReferenceSet
from metricframe.predictors.gaussian_process import GaussianProcessPredictor, get_weights
from metricframe.preprocessing.feature_maps.splines import Splines
from metricframe.preprocessing.pipeline import Preprocessor
from metricframe.tasks.rows import RowTask

MAX_CACHED_VALUES = 30_000_000
"""The features of all rows are computed once if they are no more than this many values."""
CURVE_ROWS = 2048
"""The rows whose predictions the curves are fitted to."""


@dataclass(frozen=True, eq=False)
class _Features:
    """The preprocessed `rows` of `X`, computed on demand."""

    preprocessor: Preprocessor
    X: Any
    rows: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Any) -> Matrix:
        return self.preprocessor.transform(self.X[self.rows[indices]])


def get_process_state(result: FitResult) -> dict[str, Any]:
    """Return the loss's hyperparameters, if the final predictor is a process that can use them."""
    loss, config = result.problem.loss, result.config
    if result.predictor != GaussianProcessPredictor.name or config.normalize or config.n_components:
        return {}
    state = loss.fitted_state(result.solution.factor) if isinstance(loss, Stateful) else {}
    return state if "additive_scales" in state else {}


def fit_process(
    task: RowTask, result: FitResult, reference_set: ReferenceSet, embedding_map: EmbeddingMap
) -> tuple[GaussianProcessFit, EmbeddingMap | None]:
    """Return the fit, and the embedding map that it needs if that is another one."""
    rows, class_counts = reference_set.first_rows, reference_set.class_counts
    fit_rows = partial(
        fit_gaussian_process,
        y=reference_set.targets,
        weights=get_weights(reference_set),
        peers=task.info.peers[task.sample_of_row[rows]],
        class_count=None if class_counts is None else len(class_counts),
        seed=task.seed,
    )
    if not (state := get_process_state(result)):
        return fit_rows(reference_set.index.get_vectors(), None), None

    preprocessor = result.metric.preprocessor
    features: Any = _Features(preprocessor, task.given.X, rows)
    if len(rows) * preprocessor.width <= MAX_CACHED_VALUES:
        features = features[:]
    fit = fit_rows(features, result.solution.factor, state=state)
    embedding_map = replace(embedding_map, components=preprocessor.to_input_space(fit.components))
    if isinstance(splines := embedding_map.feature_map, Splines):
        sample = np.arange(0, len(rows), 1 + len(rows) // CURVE_ROWS)
        splines = splines.fit_curves(task.given.X[rows[sample]], _compute_effects(fit)[sample])
        embedding_map = replace(embedding_map, feature_map=splines)
    return fit, embedding_map


def predict_held_out(task: RowTask, fit: GaussianProcessFit, reference_set: ReferenceSet) -> Matrix:
    """Predict each sample without one row and its peers.

    A sample of discrete data stands for several independent rows, of which the others still count.
    """
    row_counts = np.bincount(reference_set.sample_of_row[task.rows])
    merged = np.flatnonzero(row_counts > 1)
    if not len(merged) or task.groups is not None:
        return fit.held_out
    mean, variance = (each.copy() for each in fit.process.held_out)
    full = fit.process.predict_latent(fit.embedding, fit.embedding[merged])
    # Each row adds an equal term to the natural parameters of the latent values.
    fraction = 1 / row_counts[merged, None]
    without, with_all = fraction / variance[merged], (1 - fraction) / full.variance.clip(1e-9)
    variance[merged] = 1 / (without + with_all)
    mean[merged] = (without * mean[merged] + with_all * full.mean) * variance[merged]
    return fit.process.prior.decode(Moments(mean, variance))


def _compute_effects(fit: GaussianProcessFit) -> Matrix:
    """The held-out predictions, on the scale of the curves: targets, or centered class logits."""
    if fit.process.prior.transform is not None:
        return fit.held_out
    logits = np.log(fit.held_out)
    return logits - logits.mean(axis=1, keepdims=True)
