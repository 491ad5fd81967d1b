"""The report's plots, each as a data URL."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from metricframe.evaluation.holdout import FoldEmbeddings, HoldoutResult, is_euclidean
from metricframe.evaluation.samples import Samples
from metricframe.kernel import Vector
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.metrics.verification import roc_curve
from metricframe.model.fitted import FittedModel, PairModel
from metricframe.model.records import RecordModel
from metricframe.report import canvas, fit, metric
from metricframe.report.curve import compute_effect, plot_effect
from metricframe.report.embedding import has_small_classes, plot_embedding, project_to_plane
from metricframe.report.predictions import plot_calibration, plot_regression
from metricframe.report.studies import plot_roc_curves
from metricframe.tasks.row_data import to_columns

FIGURE_SIZE = (4.5, 3.4)
"""In inches. It is small enough that the text is legible at the width of a phone."""
MIN_IMPORTANCE = 0.01
MAX_POINTS, MAX_LINKS = 600, 120
MAX_PCA_CLASSES = 3
"""More classes seldom separate in one plane, so t-SNE projects them."""
GLYPHS = dict(zip(canvas.MARKERS, "●■▲◆▼✚✖★", strict=True))
QUARTILES = np.array(["1st (lowest) quartile", "2nd quartile", "3rd quartile", "4th quartile"])


def encode_data_url(content: bytes, media_type: str) -> str:
    """Return a URL that holds `content` itself."""
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def render_model_plots(model: FittedModel) -> dict[str, str]:
    """Render the plots that apply to the saved model, by name."""
    has_metric = not (is_euclidean(model) or isinstance(model, RecordModel))
    plots: dict[str, Any] = {
        "spectrum": has_metric and metric.plot_spectrum,
        "blocks": metric.find_blocks(model) and metric.plot_blocks,
        "validation": fit.find_alpha_paths(model) and fit.plot_validation,
        "roc": isinstance(model, PairModel) and fit.plot_roc,
        "trust": (model.audit.trust < 1).any() and fit.plot_trust,
        "convergence": len(model.summary.objective_history) > 1 and fit.plot_convergence,
    }
    return {name: _render(plot, model) for name, plot in plots.items() if plot}


def render_curves(model: FittedModel, y: Any, column_names: list[str]) -> list[tuple[str, str]]:
    """Render the curve of every column of at least `MIN_IMPORTANCE`, with the column's name."""
    units = None
    if model.outputs is not None and not model.has_tags:
        units = np.ptp(np.quantile(y, [0.25, 0.75], axis=0), axis=0)
        units[units == 0] = 1
    effects = [
        (column_names[column], effect)
        for column in metric.rank_columns(model)
        if model.summary.importances[column] >= MIN_IMPORTANCE
        and (effect := compute_effect(model, column, units))
    ]
    # A shared scale keeps the noise of a weak effect from filling its plot.
    values = np.concatenate([[0], *(effect.effects.ravel() for _, effect in effects)])
    margin = 0.05 * np.ptp(values) or 1
    limits = values.min() - margin, values.max() + margin
    return [(name, _render(plot_effect, effect, "", limits)) for name, effect in effects]


def render_regression_plots(
    result: HoldoutResult, names: list[str], trust: Vector
) -> list[list[tuple[str, str]]]:
    """Render each target's held-out predictions, and again without any flagged rows."""
    y, predicted = to_columns(result.targets).T, to_columns(result.learned.values).T
    is_kept = to_columns(trust)[result.learned.indices].T >= TRUST_THRESHOLD
    images = []
    for name, actual, values, rows in zip(names, y, predicted, is_kept, strict=True):
        images.append(
            [("Predicted against actual", _render(plot_regression, actual, values, name))]
        )
        if not rows.all():
            image = _render(plot_regression, actual[rows], values[rows], name)
            images[-1].append(("Without the outliers", image))
    return images


def render_roc_comparison(result: HoldoutResult) -> str:
    """Render the ROC curves of both distances on the held-out pairs."""
    curves = {
        name: roc_curve(predictions.values, result.targets, result.weights).thinned()[:2]
        for name, predictions in {"Euclidean": result.euclidean, "learned": result.learned}.items()
    }
    return _render(plot_roc_curves, curves)


def render_calibration(result: HoldoutResult, classes: Any) -> tuple[str, str]:
    """Render the calibration of all tags, the rarer of two classes, or the predicted class.

    Returns:
        The image, and a phrase for what was predicted.
    """
    y, weights, probabilities = result.targets, result.weights, result.learned.probabilities
    if y.ndim > 1:
        entries = probabilities.ravel(), y.ravel(), weights.repeat(y.shape[1])
        return _render(plot_calibration, *entries), "each tag"
    if len(classes) > 2:
        is_correct = result.learned.values == y
        image = _render(plot_calibration, probabilities.max(axis=1), is_correct, weights)
        return image, "the most probable class"
    rarer = np.bincount(y, weights).argmin()
    image = _render(plot_calibration, probabilities[:, rarer], y == rarer, weights)
    return image, f"“{classes[rarer]}”"


def render_embeddings(embeddings: FoldEmbeddings, samples: Samples) -> dict[str, Any]:
    """Render the same held-out rows under both distances, with what their captions need."""
    rows, labels, links = embeddings.fold.test_rows, None, None
    if samples.constraints is None:
        shown = np.arange(0, len(rows), 1 + len(rows) // MAX_POINTS)
        labels = samples.y if samples.kind == "labels" else _assign_quartiles(samples.targets)
        labels = labels[rows[shown]]
    else:
        tested = embeddings.fold.test
        similar = samples.constraints[tested[samples.targets[tested]][:MAX_LINKS], :2]
        shown, inverse = np.unique(rows.searchsorted(similar), return_inverse=True)
        links = inverse.reshape(similar.shape)
    if len(shown) < 2:
        return {}
    classes = () if labels is None else np.unique(labels)
    view = "tsne" if samples.kind == "labels" and len(classes) > MAX_PCA_CLASSES else "pca"
    plot = partial(plot_embedding, labels=labels, links=links, view=view, legend=False)
    euclidean = project_to_plane(embeddings.euclidean[shown], view)
    legend_size = len(classes) if len(classes) <= canvas.MAX_SERIES else 0
    styles = enumerate(map(canvas.get_series_style, range(legend_size)))
    return {
        "euclidean": _render(plot, euclidean),
        "learned": _render(plot, project_to_plane(embeddings.learned[shown], view, euclidean)),
        "row_count": len(shown),
        "view": view,
        "is_joined": labels is not None and has_small_classes(labels),
        "legend": [(classes[c], GLYPHS[style["marker"]], style["color"]) for c, style in styles],
    }


def _assign_quartiles(y: Vector) -> Any:
    return QUARTILES[np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)]


def _render(plot: Callable[..., Any], *arguments: Any) -> str:
    """Inside an `img` element, an SVG can neither run a script nor fetch anything."""
    svg = canvas.render_plot(partial(plot, *arguments), "svg", FIGURE_SIZE)
    return encode_data_url(svg, "image/svg+xml")
