"""From a fitted metric to a classifier or regressor: the reference set, predictor and novelty."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe.fitting.fit import FitResult
from metricframe.fitting.postfit.audit import audit_model
from metricframe.fitting.postfit.gaussian_process import (
    fit_process,
    get_process_state,
    predict_held_out,
)
from metricframe.fitting.postfit.novelty import calibrate_novelty
from metricframe.fitting.postfit.optimism import estimate_optimism
from metricframe.fitting.postfit.screening import screen_samples
from metricframe.fitting.postfit.summary import measure_importances, record_validation
from metricframe.fitting.postfit.weighting import choose_weighting
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.model.embedding import EmbeddingMap
from metricframe.model.fitted import FittedModel, PredictiveModel
from metricframe.neighbors.index import ExactIndex
from metricframe.neighbors.keys import KeyColumns
from metricframe.neighbors.reference_set import UNWEIGHTED, ReferenceSet, sum_by_class
from metricframe.predictors import GaussianProcessPredictor, NeighborPredictor, Predictor
from metricframe.preprocessing.duplicates import find_duplicate_sets
from metricframe.tasks.rows import RowTask


@dataclass(frozen=True, eq=False)
class PredictorInputs:
    """What a predictor is fitted from."""

    task: RowTask
    result: FitResult
    parameters: Mapping[str, Any]
    """The estimator's."""
    embedding_map: EmbeddingMap
    embedding: Matrix
    """Of `task.rows`."""
    trust: Vector | None
    """Of `task.rows`, if their targets are to be weighted by it."""
    reference_set: ReferenceSet
    """Sample `i` is the row `task.given.X[reference_set.first_rows[i]]`."""


@dataclass(frozen=True, eq=False)
class PredictorFit:
    """A fitted predictor, and what it changes in the model."""

    predictor: Predictor
    best_params: dict[str, Any] = field(default_factory=dict)
    """The estimator parameters that reproduce what it chose."""
    embedding_map: EmbeddingMap | None = None
    """A replacement, by which the reference set is then embedded again."""
    held_out: Matrix | None = None
    """Each sample's prediction without its peers, if the fit yields it."""


def fit_neighbor_predictor(inputs: PredictorInputs) -> PredictorFit:
    """Use the `weighting` parameter, or choose it by validation."""
    weighting = inputs.parameters["weighting"]
    if weighting == "auto":
        weighting = choose_weighting(inputs.task, inputs.result, inputs.embedding, inputs.trust)
    predictor = NeighborPredictor.from_parameter(weighting, inputs.reference_set)
    return PredictorFit(predictor, {"weighting": dict(weighting)})


def fit_gaussian_process_predictor(inputs: PredictorInputs) -> PredictorFit:
    """Condition a Gaussian process on the reference set."""
    fit, embedding_map = fit_process(
        inputs.task, inputs.result, inputs.reference_set, inputs.embedding_map
    )
    predictor = GaussianProcessPredictor(fit.process.prior, fit.process)
    held_out = predict_held_out(inputs.task, fit, inputs.reference_set)
    return PredictorFit(predictor, embedding_map=embedding_map, held_out=held_out)


FITTERS: dict[str, Callable[[PredictorInputs], PredictorFit]] = {
    NeighborPredictor.name: fit_neighbor_predictor,
    GaussianProcessPredictor.name: fit_gaussian_process_predictor,
}


def fit_predictive_model(
    model: FittedModel,
    task: RowTask,
    result: FitResult,
    parameters: Mapping[str, Any],
    row_names: NDArray[Any] | None,
) -> PredictiveModel:
    """Extend `model` with a reference set, a predictor, an audit and a novelty calibration."""
    embedding: Matrix = np.zeros((len(task.rows), 0), np.float32)
    if not get_process_state(result):  # Otherwise the predictor brings a narrower embedding.
        embedding = model.embedding_map.embed_float32(task.given.X, task.rows)
    trust = screen_samples(task, result, embedding)
    reference_set, kept = _build_reference_set(model, task, embedding, trust, row_names)
    inputs = PredictorInputs(
        task, result, parameters, model.embedding_map, embedding, trust, reference_set
    )
    fit = FITTERS[result.predictor](inputs)
    model.summary.best_params |= fit.best_params
    if fit.embedding_map is not None:
        model.embedding_map = fit.embedding_map
        model.summary.importances = measure_importances(result, fit.embedding_map, model.columns)
        embedding = fit.embedding_map.embed_float32(task.given.X, task.rows)
        reference_set.index = ExactIndex(embedding[kept])
    reference_set.index_kind, reference_set.seed = parameters["index"], task.seed
    reference_set.allows_float16 = fit.predictor.allows_float16
    if reference_set.index_kind == "approximate":
        reference_set.prepare_index()

    def predict_units(units: Indices) -> Matrix:
        samples, peers = reference_set.sample_of_row[task.rows[units]], task.info.peers[kept]
        if fit.held_out is not None:
            return fit.held_out[samples]
        return fit.predictor.predict_leave_one_out(reference_set, samples, peers).mean

    held_out = None if fit.held_out is None else predict_units
    audit_model(model, task, result, embedding.__getitem__, held_out)
    if model.kind == "regressor":
        fit.predictor.optimism = estimate_optimism(result, fit.predictor, reference_set)
    if len(result.reserved_units):
        record_validation(model, task, result, embedding.__getitem__, predict_units)
    return PredictiveModel(
        **vars(model),
        reference_set=reference_set,
        predictor=fit.predictor,
        novelty=calibrate_novelty(task, result, embedding),
        uses_small_class_rule=reference_set.class_counts is not None,
        fitted_class_indices=None if model.classes is None else np.arange(len(model.classes)),
    )


def _build_reference_set(
    model: FittedModel,
    task: RowTask,
    embedding: Matrix,
    trust: Vector | None,
    row_names: NDArray[Any] | None,
) -> tuple[ReferenceSet, Indices | slice]:
    """Return the reference set, and the indices into `task.rows` of its samples."""
    samples, info = task.merge_discrete_rows(task.y, task.info)
    kept: Indices | slice = slice(None)
    if len(samples) < len(embedding):
        kept, samples = samples, find_duplicate_sets(task.info.duplicate_ids, task.y)[1]
    targets = task.y[kept]
    reference_set = ReferenceSet(
        index=ExactIndex(embedding[kept]),
        targets=targets,
        counts=info.counts,
        weights=task.weight_targets(
            targets, info.weights, None if trust is None else trust[kept]
        ).weights,
        first_rows=task.rows[kept],
        sample_of_row=np.where(task.sample_of_row >= 0, samples[task.sample_of_row], UNWEIGHTED),
        row_weights=task.given.weights,
        row_names=row_names,
    )
    if (schema := model.columns.schema) is not None:
        is_eligible = ~schema.is_fitted_output
        reference_set.keys = KeyColumns.from_rows(task.given.X, task.rows[kept], is_eligible)
    if model.classes is not None:
        class_count, class_weights = len(model.classes), task.given.class_weights
        reference_set.class_counts = sum_by_class(targets, info.counts, class_count)
        reference_set.class_weights = (
            np.ones(class_count) if class_weights is None else class_weights
        )
    return reference_set, kept
