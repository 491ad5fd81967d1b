"""From a `FitResult` to the parts that every fitted model has."""

from collections.abc import Callable

import numpy as np

from metricframe.fitting.fit import FitResult
from metricframe.fitting.postfit.dependence import describe_dependence, warn_of_leaks
from metricframe.fitting.search.results import tabulate_candidates, tabulate_race
from metricframe.fitting.search.validation import compute_validation
from metricframe.kernel import Indices, Matrix, Stateful, Vector, installed
from metricframe.model.embedding import EmbeddingMap
from metricframe.model.fitted import FitSummary, FittedModel, InputColumns
from metricframe.model.importance import compute_importances
from metricframe.optimize.duality import optimality_gap
from metricframe.tasks.base import Task


def build_embedding_map(result: FitResult) -> EmbeddingMap:
    """Return the fitted metric as a map on the schema's matrix."""
    preprocessor = result.metric.preprocessor
    return EmbeddingMap(
        preprocessor.feature_map,
        preprocessor.scaler.mean,
        _pad_components(result),
        result.config.normalize,
    )


def summarize_fit(
    result: FitResult, embedding_map: EmbeddingMap, columns: InputColumns
) -> FitSummary:
    """Describe the search and the final solve."""
    problem, solution, params, config = (
        result.problem,
        result.solution,
        result.params,
        result.config,
    )
    objective, gap = problem.objective(solution.factor), None
    if problem.max_rank is None:
        gap = optimality_gap(problem, solution.factor, objective, config.stopping.tol)
    stateful_terms = [term for _, term in problem.terms if isinstance(term, Stateful)]
    cv_results, best_index = tabulate_candidates(result)
    return FitSummary(
        features=installed().name_of(result.feature_map),
        scale=params.scale,
        loss=installed().name_of(result.components_used.loss),
        solver=installed().name_of(result.components_used.solver),
        alpha=float(result.alpha),
        distance_scale=result.distance_scale,
        best_params=result.get_best_params(),
        cv_results=cv_results,
        best_index=best_index,
        race=tabulate_race(result),
        validation={},
        objective=objective,
        objective_history=np.array(solution.history, dtype=float),
        optimality_gap=gap,
        converged=bool(solution.converged),
        iteration_count=max(1, int(solution.n_iter)),
        importances=measure_importances(result, embedding_map, columns),
        component_state={
            name: value
            for term in stateful_terms
            for name, value in term.fitted_state(solution.factor).items()
        },
    )


def record_validation(
    model: FittedModel, task: Task, result: FitResult, *predictor: Callable[[Indices], Matrix]
) -> None:
    """Add `validation_` and its notes. `predictor` is as for `compute_validation`."""
    model.summary.validation = compute_validation(task, result, *predictor)
    model.notes += describe_dependence(task, result, model.summary.validation)
    warn_of_leaks(task, result)


def measure_importances(
    result: FitResult, embedding_map: EmbeddingMap, columns: InputColumns
) -> Vector:
    """Return each input column's fraction of the distance, over the rows of the search."""
    scales, X = result.metric.preprocessor.scaler.spread, result.search_task.data.X
    return columns.sum_by_column(compute_importances(embedding_map, scales, X))


def _pad_components(result: FitResult) -> Matrix:
    """Append rows of zeros where constant columns would otherwise change the embedding's width."""
    components, preprocessor, config = result.components, result.metric.preprocessor, result.config
    is_square = preprocessor.reducer is None and len(components) == preprocessor.width
    is_square &= not config.is_sparse  # Most sparse columns may never occur.
    width = config.n_components or (components.shape[1] if is_square else max(1, len(components)))
    missing_count = width - len(components)
    return np.pad(components, ((0, missing_count), (0, 0))) if missing_count else components
