"""Plots of a fit: validation, convergence, label trust and the ROC curve."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from metricframe.estimators.base import AnyModel, get_fitted_model
from metricframe.kernel import Indices, SettingError
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.model.fitted import FittedModel, PairModel
from metricframe.report.canvas import BLUE, GRAY, ORANGE, format_label, get_axes
from metricframe.report.studies import plot_roc_curves
from metricframe.tasks.catalog import get_score_title

MIN_RELATIVE_RANGE = 0.01
"""The least range of the objective's axis, so that a negligible change is drawn flat."""


def plot_validation(model: AnyModel, ax: Axes | None = None) -> Axes:
    """Plot the validation score over `alpha`, its standard deviation, and the Euclidean score."""
    fitted = get_fitted_model(model)
    paths, results = find_alpha_paths(fitted), fitted.summary.cv_results
    if not paths:
        raise SettingError("This model has no validation curve: it did not search over alpha.")
    ax = get_axes(ax)
    alpha, mean, deviation = (
        results[key] for key in ("alpha", "mean_test_score", "std_test_score")
    )
    best, *others = sorted(
        paths, key=lambda p: (fitted.summary.best_index not in p, -mean[p].max())
    )
    ax.plot(alpha[best], mean[best], "o-", color=BLUE, markersize=4, label="learned", zorder=3)
    low, high = (mean - deviation)[best], (mean + deviation)[best]
    ax.fill_between(alpha[best], low, high, color=BLUE, alpha=0.13, linewidth=0)
    for index, path in enumerate(others):
        name = "" if index else "other settings"
        ax.plot(alpha[path], mean[path], color=BLUE, alpha=0.4, linewidth=0.8, label=name)
    name = "Euclidean" if fitted.summary.best_index in best else "Euclidean (chosen)"
    ax.axhline(fitted.summary.validation["euclidean_score"], color=GRAY, linestyle="--", label=name)
    if fitted.summary.best_index in best:
        chosen = alpha[fitted.summary.best_index], mean[fitted.summary.best_index]
        ax.plot(*chosen, "o", color=ORANGE, markersize=9, label="chosen", zorder=4)
    ax.set(xscale="log", xlabel="alpha (regularization strength)")
    ax.set_ylabel(format_label(get_score_title(fitted.summary.validation["scoring"])))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.grid(True)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)
    return ax


def find_alpha_paths(model: FittedModel) -> list[Indices]:
    """Return each set of two or more rows of `cv_results_` that differ only in `alpha`."""
    results, paths = model.summary.cv_results, defaultdict(list)
    for row, alpha in enumerate(results.get("alpha", ())):
        if 0 < alpha < np.inf and np.isfinite(results["mean_test_score"][row]):
            settings = tuple(str(results[key][row]) for key in results if key.startswith("param_"))
            paths[settings].append(row)
    return [np.array(rows) for rows in paths.values() if len(rows) > 1]


def plot_convergence(model: AnyModel, ax: Axes | None = None) -> Axes:
    """Plot the objective during the final solve."""
    fitted = get_fitted_model(model)
    ax, history = get_axes(ax), fitted.summary.objective_history
    ax.plot(history, color=BLUE, marker="o" if len(history) < 40 else "", markersize=3)
    ax.set(xlabel="checkpoint", ylabel="objective")
    if len(history) and 0 < 30 * history.min() < history.max():
        ax.set_yscale("log")
    elif len(history) and np.ptp(history) < (span := MIN_RELATIVE_RANGE * abs(history[-1])):
        ax.set_ylim(history[-1] - span, history[-1] + span)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.grid(True)
    return ax


def plot_trust(model: AnyModel, ax: Axes | None = None) -> Axes:
    """Plot a histogram of the probability that each training label is correct."""
    fitted = get_fitted_model(model)
    ax = get_axes(ax)
    counts, edges = np.histogram(fitted.audit.trust.ravel(), bins=20, range=(0, 1))
    is_low = edges[:-1] < TRUST_THRESHOLD
    bars = ax.bar(edges[:-1] + 0.025, counts, 0.044, color=np.where(is_low, ORANGE, BLUE))
    # The bars of flagged samples are often too short to see.
    ax.bar_label(bars, [str(count or "") for count in counts * is_low], fontsize="x-small")
    ax.set(xlabel="trust (probability of being correct)", ylabel="count", xlim=(0, 1))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.yaxis.grid(True)
    return ax


def plot_roc(model: AnyModel, ax: Axes | None = None) -> Axes:
    """Plot a `PairLearner`'s out-of-fold ROC curve, with the operating point of its threshold."""
    fitted = get_fitted_model(model)
    if not isinstance(fitted, PairModel):
        raise SettingError("Only a fitted PairLearner has a ROC curve.")
    rates = fitted.verifier.roc["false_accept_rate"], fitted.verifier.roc["true_accept_rate"]
    ax = plot_roc_curves({"chance": (np.arange(2.0), np.arange(2.0)), "learned": rates}, ax)
    false_accepts, false_rejects = fitted.verifier.compute_error_rates()
    name = f"threshold {fitted.verifier.threshold:.4g}"
    ax.plot(false_accepts, 1 - false_rejects, "o", color=ORANGE, label=name, clip_on=False)
    ax.legend(loc="lower right")
    return ax
