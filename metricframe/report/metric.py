"""Plots of the metric itself. None depends on the columns' units."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from metricframe.estimators.base import AnyModel, get_fitted_model
from metricframe.kernel import Blocks, Blockwise, Indices, Matrix, SettingError, installed
from metricframe.model.fitted import FittedModel
from metricframe.preprocessing.feature_maps.encoder import Role, TableEncoder
from metricframe.report.canvas import BLUE, format_label, format_percent, get_axes, get_series_style

MAX_COLUMNS = 15
"""More labels than this are not legible in one plot."""


def plot_importances(
    model: AnyModel,
    ax: Axes | None = None,
    names: Sequence[str] | None = None,
    top: int = MAX_COLUMNS,
) -> Axes:
    """Plot the `top` columns by their fraction of the distance."""
    fitted = get_fitted_model(model)
    ax, columns = get_axes(ax), rank_columns(fitted, top)
    fractions = fitted.summary.importances[columns]
    bars = ax.barh(range(len(columns)), fractions, height=0.7, color=BLUE)
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize="small")
    ax.set_yticks(range(len(columns)), _format_names(fitted, names, columns))
    ax.set(xticks=[], xlim=(0, 1.15 * fractions[0]), ylim=(max(len(columns), 5) - 0.5, -0.5))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_spectrum(model: AnyModel, ax: Axes | None = None) -> Axes:
    """Plot the eigenvalues of `M` in standardized columns, as fractions of their sum."""
    fitted = get_fitted_model(model)
    ax = get_axes(ax)
    fractions = np.linalg.svdvals(_compute_standardized_factor(fitted)[0]) ** 2
    ax.bar(np.arange(len(fractions)) + 1, fractions, 0.75 if len(fractions) < 40 else 1, color=BLUE)
    ax.set(xlabel="eigenvalue, largest first", ylabel="fraction of the trace")
    ax.set_xlim(0.4, max(len(fractions), 4) + 0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(format_percent)
    ax.yaxis.grid(True)
    return ax


def plot_metric(
    model: AnyModel, ax: Axes | None = None, names: Sequence[str] | None = None
) -> Axes:
    """Plot a heat map of `M` in standardized columns, for the 15 most important.

    It does not show interactions: an entry scales with the importances of its two columns.
    Where columns have several features, an entry is the Frobenius norm of their block of `M`.
    The features of a kernel or a transformer belong to no column, and are shown unaggregated.
    """
    fitted = get_fitted_model(model)
    ax, (factor, sources) = get_axes(ax), _compute_standardized_factor(fitted)
    columns = np.sort(rank_columns(fitted, MAX_COLUMNS))
    if sources is None:
        columns = np.sort(np.argsort(-np.linalg.norm(factor, axis=0))[:MAX_COLUMNS])
        sources = np.arange(factor.shape[1])
        names = [f"feature {index + 1}" for index in sources]
    is_shown = np.isin(sources, columns)
    membership = (sources[is_shown, None] == columns).astype(float)
    M = factor[:, is_shown].T @ factor[:, is_shown]
    is_signed = membership.sum(axis=0).max() <= 1
    M = membership.T @ M @ membership if is_signed else np.sqrt(membership.T @ M**2 @ membership)
    colors, lower_bound = ("RdBu", -1) if is_signed else ("Blues", 0)
    image = ax.imshow(
        M / (M.max() or 1), cmap=colors, vmin=lower_bound, vmax=1, interpolation="none"
    )
    ax.figure.colorbar(image, ax.inset_axes((1.04, 0, 0.04, 1)), ticks=range(lower_bound, 2))
    ticks, texts = range(len(columns)), _format_names(fitted, names, columns)
    ax.set_xticks(ticks, texts, rotation=50, ha="right", rotation_mode="anchor")
    ax.set_yticks(ticks, texts)
    ax.tick_params(length=2, labelsize="small")
    ax.spines[:].set_visible(False)
    return ax


def find_blocks(model: FittedModel) -> Blocks | None:
    """Return the regularizer's grouping of the blocks of `M`, if it has one."""
    # A saved model keeps the fitted state but no term, so each regularizer is asked to read it.
    readers = [r for r in installed().classes("regularizer").values() if issubclass(r, Blockwise)]
    return next(
        filter(None, (reader.blocks(model.summary.component_state) for reader in readers)), None
    )


def plot_blocks(model: AnyModel, ax: Axes | None = None) -> Axes:
    """Plot the group of each block of the solved `M`: for GMD, its most probable Gaussian."""
    fitted = get_fitted_model(model)
    blocks = find_blocks(fitted)
    if blocks is None:
        raise SettingError("This model has no blocks to plot. The gmd regularizer gives them.")
    ax, count = get_axes(ax), len(blocks.groups)
    colors = np.array(
        [to_rgb(get_series_style(index)["color"]) for index in range(len(blocks.labels))]
    )
    ax.imshow(colors[blocks.groups], interpolation="none")
    edges = np.arange(count + 1) - 0.5
    for draw in ax.hlines, ax.vlines:
        draw(edges, edges[0], edges[-1], "white", linewidth=min(1, 15 / count))
    handles = [Patch(color=c, label=text) for c, text in zip(colors, blocks.labels, strict=True)]
    ax.legend(handles=handles, title=blocks.title, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xticks=[], yticks=[], xlabel=f"blocks of side up to {blocks.side}")
    ax.spines[:].set_visible(False)
    return ax


def _compute_standardized_factor(model: FittedModel) -> tuple[Matrix, Indices | None]:
    """Return the factor of `M`, and each feature's input column if the map is additive.

    Each column's block is rescaled so that its squared norm is its importance.
    """
    feature_map = model.embedding_map.feature_map
    form = model.embedding_map.get_additive_form()
    if form is None:
        components = model.embedding_map.components
        return components / (np.linalg.norm(components) or 1), None
    factor, sources = form.components, form.sources
    if isinstance(feature_map, TableEncoder):  # A missing indicator has no unit.
        numbers = sources[feature_map.roles == Role.NUMBER]
        kept = (feature_map.roles != Role.GAP) | ~np.isin(sources, numbers)
        factor, sources = factor[:, kept], sources[kept]
    if model.columns.schema is not None:
        sources = model.columns.schema.sources[sources]
    norms = np.bincount(sources, np.square(factor).sum(axis=0))[sources]
    return factor * np.sqrt(model.summary.importances[sources] / np.where(norms, norms, 1)), sources


def rank_columns(model: FittedModel, count: int | None = None) -> Indices:
    """Return the indices of the `count` most important columns, in descending order."""
    return np.argsort(-model.summary.importances, kind="stable")[:count]


def _format_names(model: FittedModel, names: Sequence[str] | None, columns: Indices) -> list[str]:
    names = model.columns.names if names is None else names
    return [f"x{column}" if names is None else format_label(names[column]) for column in columns]
