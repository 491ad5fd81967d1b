"""Fitting a candidate's feature map, scaling and reduction to one set of training rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import issparse

from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.kernel import Data, FeatureData, FeatureMap, FittedFeatureMap
from metricframe.preprocessing.pipeline import Preprocessor
from metricframe.preprocessing.reduction import draw_random_projection, fit_pca, fit_screen
from metricframe.preprocessing.scaling import Scaler
from metricframe.preprocessing.sketching import fit_sketch
from metricframe.tasks.base import Task

MAX_CLOSED_FORM_DIM = 1024
"""A loss that accepts wide rows takes them whole if the rows or the columns are this few."""
CLOSED_FORM_SPAN_RATIO = 2
"""With fewer columns per row, finding the rows' span costs such a loss more than it saves."""


def fit_preprocessor(
    task: Task, rows: Data, params: CandidateParams, config: FitConfig
) -> Preprocessor:
    """The map from these rows' columns to those that the metric is solved on."""
    components, component = config.get_components(params), config.get_feature_map(params)
    drop_outliers = config.robust and not component.is_bounded
    serial_columns = task.columns.expand_to_sources(task.serial_columns)
    excluded = np.r_[serial_columns, task.time_columns[: 0 if params.uses_time else None]]
    if len(excluded):
        X = rows.X.copy()
        X[:, excluded] = 0  # Every map gives a constant column no weight.
        rows = replace(rows, X=X)
    feature_map = fit_feature_map(component, task, rows, config.seed, components.selects_columns)
    X = rows.X if feature_map is None else feature_map.transform(rows.X)
    indicators = None if feature_map is None else feature_map.indicators
    scaler = Scaler.fit(X, params.scale, drop_outliers, indicators)

    max_dim = config.max_dim if component.needs_reduction or not config.max_dim_is_auto else None
    loss = components.loss
    is_closed_form = loss.accepts_wide_rows and config.max_dim_is_auto
    rank = min(X.shape[0], scaler.width) if components.fits_in_span else scaler.width
    if is_closed_form and not issparse(X) and rank <= max(MAX_CLOSED_FORM_DIM, loss.max_dim):
        max_dim = None
    too_wide = max_dim is not None and scaler.width > max_dim
    reducer, span_ratio = None, CLOSED_FORM_SPAN_RATIO if is_closed_form else 1
    if too_wide and components.selects_columns:
        reducer = fit_screen(task.score_features(rows, X)[scaler.columns], max_dim or scaler.width)
    elif max_dim and too_wide and (issparse(X) or is_closed_form):
        scaled = scaler.scale(X) if issparse(X) else scaler.transform(X)
        y, rescale = task.get_target(rows)[0], params.scale != "none"
        reducer = fit_sketch(scaled, y, max_dim, config.n_components or 0, rescale, config.seed)
    elif too_wide or (components.fits_in_span and scaler.width > span_ratio * X.shape[0]):
        reducer = fit_pca(
            scaler.transform(X),
            max_dim or X.shape[0],
            rescale=params.scale != "none",
            drop_outliers=drop_outliers,
            signal_directions=partial(task.find_signal_directions, rows),
        )
    if reducer and config.n_projected:
        reducer = replace(
            reducer, projection=draw_random_projection(scaler.width, config.n_projected)
        )
    return Preprocessor(feature_map, scaler, reducer)


def fit_feature_map(
    feature_map: FeatureMap, task: Task, rows: Data, seed: int, separable: bool = False
) -> FittedFeatureMap | None:
    """Fit the map to these rows, or return `None` where it would be the identity."""
    if feature_map.is_linear and not task.columns.from_frame:
        return None
    return feature_map.fit(create_feature_data(task, rows, seed, separable))


def create_feature_data(task: Task, rows: Data, seed: int, separable: bool = False) -> FeatureData:
    target, weights = task.get_target(rows)
    columns = task.columns
    return FeatureData(
        rows.X,
        columns.categorical,
        target,
        weights,
        seed,
        columns.is_embedding,
        columns.sources,
        separable,
    )
