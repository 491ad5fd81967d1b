"""The scatter plot of an embedding, projected to two dimensions."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.linalg import orthogonal_procrustes
from sklearn.manifold import TSNE

from metricframe.kernel import Indices, Matrix, check_choice
from metricframe.report.canvas import BLUE, COLORS, GRAY, format_label, get_axes, get_series_style

PERPLEXITY = 30
"""scikit-learn's default."""
SMALL_CLASS_SIZE = 6
"""Up to this mean class size, a scatter plot shows no clusters."""


def plot_embedding(
    embedding: ArrayLike,
    labels: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    links: Indices | None = None,
    view: str = "pca",
    legend: bool = True,
) -> Axes:
    """Plot embedded rows. Lines join the rows of a small class to its centroid.

    Args:
        embedding: The output of `transform`.
        labels: A class for each row, to color it by.
        ax: The axes to draw on.
        links: Row indices of shape `(m, 2)`, to join by lines.
        view: How to project more than two dimensions: "pca" or "tsne".
        legend: Whether to name the classes, if there are ten or fewer.
    """
    check_choice("view", view, "pca", "tsne")
    ax, rows = get_axes(ax), np.asarray(embedding, float)
    points = rows if rows.shape[1] == 2 else project_to_plane(rows, view)
    size = np.clip(4000 / len(points), 9, 34)
    if links is not None:
        ax.add_collection(LineCollection(list(points[links]), color=BLUE, alpha=0.4, lw=0.7))
    if labels is None:
        x, y = points.T
        ax.scatter(x, y, size / 2, color=GRAY, linewidths=0, zorder=2)
    else:
        classes, codes = np.unique(labels, return_inverse=True)
        is_joined = has_small_classes(codes)
        handles = [
            _draw_class(ax, points[codes == code], code, size, is_joined)
            for code in range(len(classes))
        ]
        if legend and len(classes) <= len(COLORS):
            ax.legend(handles, map(format_label, classes), loc="upper left", bbox_to_anchor=(1, 1))
    if view == "pca":
        ax.set_aspect("equal", "datalim")
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


def has_small_classes(labels: ArrayLike) -> bool:
    """Whether the classes are too small to appear as clusters."""
    return np.size(labels) <= SMALL_CLASS_SIZE * len(np.unique(labels))


def project_to_plane(rows: Matrix, view: str, reference: Matrix | None = None) -> Matrix:
    """Project `rows` to two dimensions, rotated to match another projection, `reference`."""
    left, scales, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    rows = np.pad(left * scales / (scales[0] or 1), ((0, 0), (0, 1)))  # For a single column.
    if view == "tsne" and len(rows) > 3 and scales[0]:
        tsne = TSNE(perplexity=min(PERPLEXITY, len(rows) / 8), random_state=0)
        rows = tsne.set_output(transform="default").fit_transform(rows)
    points = rows[:, :2] - rows[:, :2].mean(axis=0)
    return points if reference is None else points @ orthogonal_procrustes(points, reference)[0]


def _draw_class(ax: Axes, points: Matrix, index: int, size: float, is_joined: bool) -> Artist:
    if is_joined:
        segments = [(point, points.mean(axis=0)) for point in points]
        ax.add_collection(
            LineCollection(segments, color=get_series_style(index)["color"], alpha=0.6, lw=0.8)
        )
    x, y = points.T
    return ax.scatter(x, y, size, alpha=0.85, linewidths=0, zorder=2, **get_series_style(index))
