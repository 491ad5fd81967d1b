"""Plots that draw on matplotlib axes, and the HTML report that collects them."""

from metricframe.report.curve import plot_curve
from metricframe.report.embedding import plot_embedding
from metricframe.report.fit import plot_convergence, plot_roc, plot_trust, plot_validation
from metricframe.report.metric import plot_blocks, plot_importances, plot_metric, plot_spectrum
from metricframe.report.page import write_report

__all__ = [
    "plot_blocks",
    "plot_convergence",
    "plot_curve",
    "plot_embedding",
    "plot_importances",
    "plot_metric",
    "plot_roc",
    "plot_spectrum",
    "plot_trust",
    "plot_validation",
    "write_report",
]
