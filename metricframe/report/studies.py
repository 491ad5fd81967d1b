"""The plots of a study. The first method is Euclidean distance, and is drawn in gray."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from metricframe.evaluation.study.results import NOISE_TITLES, Comparison
from metricframe.evaluation.study.run import FALSE_ACCEPT_RATES
from metricframe.files.atomic import writing
from metricframe.kernel import Vector
from metricframe.report import canvas
from metricframe.report.canvas import GRAY, format_label, format_percent, get_axes, get_series_style
from metricframe.tasks.catalog import get_score_title

FIGURE_SIZE = (6.4, 3.8)
NAME_WIDTH = 36
"""Wider than other labels, since a method's name joins those of its components."""


def write_plots(comparison: Comparison) -> None:
    """Write scores.png and, for verification, roc.png."""
    plots = {"scores": plot_scores} | (
        {"roc": plot_mean_roc} if "roc" in comparison.runs[0] else {}
    )
    for name, plot in plots.items():
        with writing(comparison.folder / f"{name}.png") as file:
            file.write(canvas.render_plot(partial(plot, comparison), "png", FIGURE_SIZE))


def plot_scores(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot each method's mean and standard deviation, against the noise level if it varies."""
    ax, summary, protocol = get_axes(ax), comparison.summary, comparison.study.protocol
    score = protocol.score_names[0]
    title, noise = get_score_title(score), NOISE_TITLES[protocol.noise]
    methods = list(dict.fromkeys(row["method"] for row in summary))
    levels = sorted({row["level"] for row in summary})
    for index, method in enumerate(methods):
        rows = sorted((row for row in summary if row["method"] == method), key=lambda r: r["level"])
        mean, deviation = np.array([[row[score], row[f"{score}_std"]] for row in rows], float).T
        style = {"elinewidth": 0.9, "markersize": 5, **_get_method_style(index, method)}
        if len(levels) == 1:
            ax.errorbar(mean, index, xerr=deviation, **style)
        else:
            # Offset the methods, so that their error bars do not overlap.
            shift = 0.12 * min(np.diff(levels)) * ((index + 0.5) / len(methods) - 0.5)
            ax.errorbar(np.add(levels, shift), mean, deviation, **style)
    if len(levels) == 1:
        ax.set_yticks(range(len(methods)), [format_label(method, NAME_WIDTH) for method in methods])
        ax.set(xlabel=title, ylim=(len(methods) - 0.5, -0.5))
    else:
        ax.set(xlabel=noise, ylabel=title, xticks=levels)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    score_axis = ax.xaxis if len(levels) == 1 else ax.yaxis
    score_axis.set_major_formatter(format_percent)
    score_axis.grid(True)
    return ax


def plot_mean_roc(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot each method's mean ROC curve at the first level of noise."""
    level = comparison.study.levels[0]
    curves = {
        method: (FALSE_ACCEPT_RATES, comparison.get_values("roc", method, level).mean(axis=0))
        for method in comparison.study.method_settings
    }
    return plot_roc_curves(curves, ax)


def plot_roc_curves(curves: Mapping[str, tuple[Vector, Vector]], ax: Axes | None = None) -> Axes:
    """Plot named ROC curves, each given as its false-accept and true-accept rates."""
    ax = get_axes(ax)
    for index, (name, (false_accepts, true_accepts)) in enumerate(curves.items()):
        ax.plot(false_accepts, true_accepts, markersize=0, **_get_method_style(index, name))
    ax.set(xlabel="false-accept rate", ylabel="true-accept rate")
    ax.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(format_percent)
    ax.grid(True)
    ax.legend(loc="lower right")
    return ax


def _get_method_style(index: int, name: str) -> dict[str, Any]:
    style = (
        get_series_style(index - 1) if index else {"color": GRAY, "marker": "o", "linestyle": "--"}
    )
    return {"label": format_label(name, NAME_WIDTH), **style}
