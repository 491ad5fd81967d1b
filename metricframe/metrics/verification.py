"""The ROC curve of pair distances, and its scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metricframe.kernel import DataError, Mask, Vector


class Roc(NamedTuple):
    """The rates when pairs at or under each threshold are accepted, from none to all of them."""

    false_accept_rate: Vector
    true_accept_rate: Vector
    thresholds: Vector

    def area(self) -> float:
        """The area under the curve."""
        return float(np.trapezoid(self.true_accept_rate, self.false_accept_rate))

    def one_minus_eer(self) -> float:
        """The height at which the curve, interpolated linearly, crosses the falling diagonal."""
        length = self.false_accept_rate + self.true_accept_rate
        return float(np.interp(1, length, self.true_accept_rate))

    def thinned(self, points: int = 300) -> Roc:
        """The curve at no more than this many points, spaced evenly along it."""
        length = self.false_accept_rate + self.true_accept_rate
        kept = np.unique(np.searchsorted(length, np.linspace(0, 2, points)))
        return Roc(*(column[kept] for column in self))


def as_similar(y: ArrayLike, count: int) -> Mask:
    """Which of `count` pairs are similar, from labels that are 0/1, ±1 or bool and hold both."""
    labels = np.asarray(y)
    if labels.shape not in ((count,), (count, 1)):
        raise DataError(f"There are {count} pairs, but their labels have shape {labels.shape}.")
    values = set(labels.ravel().tolist())
    if not (values <= {0, 1} or values <= {-1, 1}):
        found = ", ".join(sorted(map(repr, values))[:5])
        raise DataError(f"Pair labels must be 0 and 1, -1 and 1, or bool; these include {found}.")
    if len(values) < 2:
        kind = "similar" if 1 in values else "dissimilar"
        raise DataError(f"There are {kind} pairs only; both similar and dissimilar are needed.")
    return labels.ravel() == 1


def roc_curve(distances: ArrayLike, similar: ArrayLike, weights: ArrayLike | None = None) -> Roc:
    """The ROC curve, with a point for each distinct distance. `similar` is 0/1, ±1 or bool."""
    from sklearn import metrics  # Imported here, so that a model loads without it.

    distances = np.asarray(distances, dtype=float)
    if distances.ndim != 1 or not np.isfinite(distances).all():
        raise DataError("The distances must be one finite number for each pair.")
    similar = as_similar(similar, len(distances))
    false, true, scores = metrics.roc_curve(
        similar, -distances, sample_weight=weights, drop_intermediate=False
    )
    return Roc(false, true, -scores)


def roc_auc(distances: ArrayLike, similar: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The probability that a similar pair is nearer than a dissimilar one; a tie counts half."""
    return roc_curve(distances, similar, weights).area()


def one_minus_eer(
    distances: ArrayLike, similar: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """One minus the rate at which false accepts and false rejects are equally common."""
    return roc_curve(distances, similar, weights).one_minus_eer()
