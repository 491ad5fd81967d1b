"""The notes and warnings of a fit."""

from math import inf

from sklearn.exceptions import ConvergenceWarning

from metricframe._warnings import warn_user
from metricframe.fitting.fit import FitResult
from metricframe.fitting.search.lineup import MAX_COMPONENT_VALUES, MAX_DIRECTIONS

MAX_PROJECTION_ERROR = 0.06
"""Errors past this hide many near matches."""


def describe_preprocessing(result: FitResult) -> list[str]:
    """Return notes on the reduction, sampling and search that the fit applied."""
    preprocessor, search, notes = result.metric.preprocessor, result.search, []
    config = result.config
    kind = preprocessor.reducer.kind if preprocessor.reducer else None
    column_count = len(preprocessor.scaler.mean)
    is_uncut = result.alpha == inf and result.params.residual
    if kind == "pca" and not is_uncut:
        rest = ", and what it left out was kept too" if result.params.residual else ""
        notes.append(f"PCA reduced {column_count} columns to {preprocessor.width} first{rest}.")
    if kind == "sketch" and not is_uncut:
        notes.append(
            f"{column_count} columns were reduced to {preprocessor.width} directions first."
        )
    if error := _estimate_projection_error(result):
        notes.append(
            f"What the reduction left out was kept in {config.n_projected} random directions, "
            f"which preserve its distances to about {error:.0%}."
        )
    if kind == "screen":
        notes.append(f"Only the {preprocessor.width} most relevant columns were considered.")
    if search.tried and result.search_task.shape[0] < result.refit_task.shape[0]:
        notes.append(f"The search used a sample of {result.search_task.shape[0]} rows.")
    if result.is_refit_sampled:
        notes.append(f"The metric was fitted on a sample of {result.refit_task.shape[0]} rows.")
    if config.searches_alpha and search.failure:
        notes.append(f"Nothing could be validated, so a mid-range alpha was used. {search.failure}")
    if config.searches_alpha and result.alpha == inf:
        where = "" if result.feature_map.is_linear else " on the features"
        notes.append(
            f"No learned metric validated better than Euclidean distance{where}, which was kept."
        )
    return notes


def _estimate_projection_error(result: FitResult) -> float:
    """The typical relative error of a distance among sparse rows' residuals, if they were kept."""
    preprocessor, width = result.metric.preprocessor, result.config.n_projected
    is_projected = result.metric.residual_gain and 0 < width < preprocessor.scaler.width
    return (2 * width) ** -0.5 if is_projected else 0.0


def warn_about_fit(result: FitResult) -> None:
    """Warn of a fit that stopped early, collapsed, is too narrow, or lies at the end of a grid."""
    config = result.config
    if not result.solution.converged:
        message = (
            f"The solver stopped after {result.solution.n_iter} steps, short of "
            f"tol={config.stopping.tol:g}. Raise max_iter or tol."
        )
        warn_user(message, ConvergenceWarning)
    if not result.metric.factor.any():
        message = f"alpha={result.alpha:g} shrank the metric to zero. Lower it, or use 'auto'."
        warn_user(message)
    if (error := _estimate_projection_error(result)) > MAX_PROJECTION_ERROR:
        message = (
            f"X has so many columns that the embedding preserves distances only to about "
            f"{error:.0%}. Hash to at most {MAX_COMPONENT_VALUES // MAX_DIRECTIONS:,} columns."
        )
        warn_user(message)
    grid = config.alphas or ()
    if len(grid) > 2 and result.alpha in (grid[0], grid[-1]) and 0 < result.alpha < inf:
        message = f"The best alpha, {result.alpha:g}, is at an end of the list. Extend the list."
        warn_user(message)
