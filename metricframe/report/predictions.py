"""Held-out predictions against their targets: per class, by probability, and for regression."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from metricframe.evaluation.holdout import HoldoutResult
from metricframe.kernel import Indices, Mask, Matrix, Vector
from metricframe.metrics.confidence import effective_count
from metricframe.report.canvas import (
    AXIS_TITLE_WIDTH,
    BLUE,
    GRAY,
    format_label,
    format_percent,
    get_axes,
)

MAX_CALIBRATION_BINS = 8
MIN_BIN_SIZE = 25
"""A bin of this many rows gives its frequency to about 0.1."""
MAX_POINTS = 1500
"""More points overlap, and only enlarge the page."""


class ClassScores(NamedTuple):
    name: Any
    row_count: int
    recall: float
    precision: float
    """NaN if the class was never predicted."""


class Confusion(NamedTuple):
    label: Any
    predicted: Any
    row_count: int
    fraction: float
    """Of the total weight of `label`."""


class RegressionScores(NamedTuple):
    """The errors are those of the model, the Euclidean baseline and the best constant."""

    name: str
    absolute_errors: Vector
    root_squared_errors: Vector
    coverage: float
    median_width: float


def compute_class_scores(
    classes: Any, y: Indices, predicted: Indices, weights: Vector
) -> list[ClassScores]:
    """Return the scores of each tested class, in ascending order of recall."""
    correct = np.bincount(y, weights * (predicted == y), len(classes))
    with np.errstate(invalid="ignore"):
        recall, precision = (
            correct / np.bincount(labels, weights, len(classes)) for labels in (y, predicted)
        )
    counts = np.bincount(y, minlength=len(classes))
    order = np.argsort(recall, kind="stable")
    return [ClassScores(classes[c], counts[c], recall[c], precision[c]) for c in order if counts[c]]


def compute_tag_scores(
    names: list[str], y: Matrix, predicted: Matrix, weights: Vector
) -> list[ClassScores]:
    """Return the scores of each tag that occurs in `y`, in ascending order of recall."""
    with np.errstate(invalid="ignore"):
        recall, precision = (
            weights @ (y * predicted) / (weights @ each) for each in (y, predicted)
        )
    counts, order = y.sum(axis=0), np.argsort(recall, kind="stable")
    return [ClassScores(names[t], counts[t], recall[t], precision[t]) for t in order if counts[t]]


def list_confusions(
    classes: Any, y: Indices, predicted: Indices, weights: Vector
) -> list[Confusion]:
    """Return the nonzero off-diagonal entries of the confusion matrix, the largest first."""
    is_error = predicted != y
    entries, inverse, counts = np.unique(
        np.c_[y, predicted][is_error], axis=0, return_inverse=True, return_counts=True
    )
    totals = np.bincount(inverse.ravel(), weights[is_error])
    fractions = totals / np.bincount(y, weights)[entries[:, 0]]
    return [
        Confusion(classes[entries[k, 0]], classes[entries[k, 1]], counts[k], fractions[k])
        for k in np.argsort(-totals, kind="stable")
    ]


def compute_regression_scores(result: HoldoutResult, names: list[str]) -> list[RegressionScores]:
    """Return the errors in each target's units, and the coverage of its prediction intervals."""
    weights, shape = result.weights, (len(result.weights), len(names))
    y = result.targets.reshape(shape)
    errors = [each.values.reshape(shape) - y for each in (result.learned, result.euclidean)]
    median = np.quantile(y, 0.5, axis=0, weights=weights, method="inverted_cdf")
    mean = np.average(y, axis=0, weights=weights)
    absolute = np.average(np.abs([*errors, median - y]), axis=1, weights=weights)
    squared = np.average(np.square([*errors, mean - y]), axis=1, weights=weights)
    lower, upper = np.moveaxis(result.learned.intervals.reshape(*shape, 2), -1, 0)
    coverage = np.average((lower <= y) & (y <= upper), axis=0, weights=weights)
    columns = names, absolute.T, np.sqrt(squared).T, coverage, np.median(upper - lower, axis=0)
    return [RegressionScores(*scores) for scores in zip(*columns, strict=True)]


def plot_calibration(
    probabilities: Vector, outcomes: Mask, weights: Vector, ax: Axes | None = None
) -> Axes:
    """Plot the observed frequency against the predicted probability, in quantile bins."""
    bin_count = int(np.clip(len(outcomes) // MIN_BIN_SIZE, 1, MAX_CALIBRATION_BINS))
    # Binning by value keeps tied probabilities together, whatever the order of the rows.
    edges = np.quantile(probabilities, np.arange(1, bin_count) / bin_count)
    ax, bins, points = get_axes(ax), edges.searchsorted(probabilities), []
    for rows in (bins == index for index in np.unique(bins)):
        mean = np.average(probabilities[rows], weights=weights[rows])
        frequency = np.average(outcomes[rows], weights=weights[rows])
        variance = max(frequency * (1 - frequency), 0) / effective_count(weights[rows])
        points.append((mean, frequency, np.sqrt(variance)))
    means, frequencies, errors = np.array(points).T
    ax.axline((0, 0), slope=1, color=GRAY, linestyle="--", linewidth=1)
    ax.errorbar(means, frequencies, errors, fmt="o-", color=BLUE, markersize=4, elinewidth=0.8)
    upper = min(1.03, 1.15 * max(means.max(), (frequencies + errors).max()))
    limits = -0.02 * upper, upper
    ax.set(xlabel="predicted probability", ylabel="observed frequency", xlim=limits, ylim=limits)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(format_percent)
    ax.grid(True)
    return ax


def plot_regression(y: Vector, predicted: Vector, name: str, ax: Axes | None = None) -> Axes:
    """Plot the predictions of the target called `name` against its actual values."""
    ax, stride = get_axes(ax), 1 + len(y) // MAX_POINTS
    ax.scatter(y[::stride], predicted[::stride], 12, color=BLUE, alpha=0.45, linewidths=0)
    ends = [y[::stride].min(), y[::stride].max()]
    ax.plot(ends, ends, color=GRAY, linestyle="--", linewidth=1)
    ax.set(xlabel=format_label(f"actual {name}", AXIS_TITLE_WIDTH), ylabel="predicted")
    ax.grid(True)
    return ax
