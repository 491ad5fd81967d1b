"""The plot of one column's learned curve."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from metricframe.estimators.base import AnyModel, get_fitted_model
from metricframe.kernel import Curve, Indices, Matrix, SettingError, Vector, unknown
from metricframe.model.fitted import FittedModel, PredictiveModel
from metricframe.preprocessing.columns.types.dates import MICROSECONDS_PER_DAY
from metricframe.preprocessing.feature_maps import Curves
from metricframe.report.canvas import (
    AXIS_TITLE_WIDTH,
    COLORS,
    GRAY,
    format_label,
    get_axes,
    get_series_style,
)

MAX_CATEGORIES = 25
"""Beyond this count, the categories with the largest effects are shown."""
NUMBER_UNITS = {"duration": " (seconds)"}


class ColumnEffect(NamedTuple):
    kind: str
    values: Any
    effects: Matrix
    """By value and series. If the column has missing values, their effect is one more row."""
    series: list[str]
    """The names of the classes or outputs, if there are several."""
    title: str


def plot_curve(
    model: AnyModel, column: str | int, ax: Axes | None = None, *, name: str | None = None
) -> Axes:
    """Plot the additive effect of a column, given by name or index, relative to the mean row.

    The effect is on the regression target, on the log-odds of the second of two classes, or on
    each class's score. Of more than ten classes, the ten with the largest effects are shown.
    `name` replaces the column's name on the axis.
    """
    fitted = get_fitted_model(model)
    names = fitted.columns.names or [f"x{index}" for index in range(fitted.columns.count)]
    index = _find_column(column, names)
    if (effect := compute_effect(fitted, index)) is None:
        raise SettingError(
            f"Column {names[index]!r} has no curve. A curve requires features='splines' or "
            "'curves', and a column that is used and is neither text nor a vector."
        )
    return plot_effect(effect, names[index] if name is None else name, ax=ax)


def compute_effect(
    model: FittedModel, column: int, units: Vector | None = None
) -> ColumnEffect | None:
    """Return what is plotted for an input column, or `None` if it has no curve.

    `units` holds the interquartile range of each regression output, to put them on one axis.
    """
    curves, schema = model.embedding_map.feature_map, model.columns.schema
    kind = schema.kinds[column] if schema else "number"
    if not isinstance(curves, Curves) or not len(curves.coef) or kind in ("text", "vector"):
        return None
    matrix_column = int(schema.sources.searchsorted(column)) if schema else column
    curve = curves.get_curve(matrix_column)
    if curve is None or not len(curve.values):
        return None
    if units is not None:
        curve = Curve(curve.values, curve.effects / units, curve.missing / units)
    curve, series, title = _select_series(model, curves.classes, curve)
    title = title if units is None else "effect, in interquartile ranges"
    has_missing = curves.basis.indicators.codes_missing(matrix_column)
    missing = curve.missing[None] if has_missing else curve.effects[:0]
    values: Any = curve.values
    if schema and kind in ("category", "boolean"):
        categories = schema.categories[column] if kind == "category" else ("False", "True")
        values = [categories[int(code)] for code in values]
    elif kind == "date":
        values = (values * MICROSECONDS_PER_DAY).astype("datetime64[us]")
    return ColumnEffect(kind, values, np.vstack([curve.effects, missing]), series, title)


def plot_effect(
    effect: ColumnEffect,
    name: str,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the effect of the column called `name`, optionally within fixed `limits`."""
    ax, label = get_axes(ax), format_label(name, AXIS_TITLE_WIDTH)
    is_categorical = effect.kind in ("category", "boolean")
    if is_categorical:
        _draw_categories(ax, [*map(format_label, effect.values), "(missing)"], effect.effects)
        ax.set(xlabel=effect.title, ylabel=label, xlim=limits)
    else:
        _draw_numbers(ax, effect)
        ax.set(xlabel=label + NUMBER_UNITS.get(effect.kind, ""), ylabel=effect.title, ylim=limits)
    handles, texts = ax.lines[: len(effect.series)], list(effect.series)
    if not is_categorical and len(effect.effects) > len(effect.values):
        handles, texts = [*handles, *ax.plot([], [], ":", color=GRAY)], [*texts, "if missing"]
    if handles:
        ax.legend(handles, texts, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _find_column(column: str | int, names: Any) -> int:
    if isinstance(column, Integral) and 0 <= column < len(names):
        return int(column)
    if str(column) not in names:
        raise unknown("column", str(column), names)
    return names.index(str(column))


def _select_series(
    model: FittedModel, classes: Indices, curve: Curve
) -> tuple[Curve, list[str], str]:
    """Return the curve with one column per series, the series' names, and their axis title."""
    if model.outputs is not None:
        title = "effect on the tag's score" if model.has_tags else "effect on the target"
        return *_select_columns(curve, list(map(format_label, model.outputs.names))), title
    if model.classes is None:
        return curve, [], "effect on the target"
    class_indices = classes
    if isinstance(model, PredictiveModel) and model.fitted_class_indices is not None:
        class_indices = model.fitted_class_indices[classes]
    names = [
        format_label(model.classes[index]) if index >= 0 else "(removed)" for index in class_indices
    ]
    if len(classes) == 2:
        odds = Curve(curve.values, np.diff(curve.effects), np.diff(curve.missing))
        return odds, [], f"effect on the log-odds of {names[1]}"
    return *_select_columns(curve, names), "effect on the class's score"


def _select_columns(curve: Curve, names: list[str]) -> tuple[Curve, list[str]]:
    """Keep the series with the largest effects, as many as there are colors."""
    shown = _select_largest(np.ptp(curve.effects, axis=0), len(COLORS))
    selected = Curve(curve.values, curve.effects[:, shown], curve.missing[shown])
    return selected, [names[index] for index in shown]


def _draw_numbers(ax: Axes, effect: ColumnEffect) -> None:
    present, missing = np.split(effect.effects, [len(effect.values)])
    for effects, color in zip(present.T, COLORS, strict=False):
        ax.plot(effect.values, effects, color=color)
    for missing_effect, color in zip(missing.ravel().tolist(), COLORS, strict=False):
        ax.axhline(missing_effect, color=color, linestyle=":")
    ax.axhline(0, color=GRAY, linewidth=0.6, zorder=0)
    if effect.kind == "date":
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def _draw_categories(ax: Axes, ticks: list[str], effects: Matrix) -> None:
    shown = _select_largest(np.abs(effects).max(axis=1), MAX_CATEGORIES)
    shown = shown[np.argsort(effects[shown, 0], kind="stable")]
    for index, column in enumerate(effects[shown].T):
        ax.plot(column, range(len(shown)), linestyle="none", **get_series_style(index))
    ax.axvline(0, color=GRAY, linewidth=0.6, zorder=0)
    ax.set_yticks(range(len(shown)), [ticks[index] for index in shown])
    ax.set_ylim(-0.6, len(shown) - 0.4)
    ax.yaxis.grid(True, alpha=0.5)


def _select_largest(sizes: Matrix, count: int) -> Indices:
    return np.sort(np.argsort(-sizes, kind="stable")[:count])
