"""Neighbourhood components analysis (Goldberger et al., 2005)."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from metricframe.geometry import (
    ClassIndex,
    PairTerm,
    add_factors,
    compiled,
    draw_classmates,
    draw_from_other_classes,
    embed,
    factorise,
    nearest,
    precision,
    scan_precision,
    whitening,
)
from metricframe.kernel import Indices, Labels, Loss, Mask, Matrix, Term, Vector, check_integer
from metricframe_plugins.losses._neighbors import NeighborTerm, SoftmaxAverage

DRAWS = 6
"""The distant rows that are sampled from a row's own class, and again from the other classes."""
EXACT_ROWS = 200
"""Up to this many rows, a working set saves nothing."""
LOOSE_TOL = 3e-3
"""Under this tolerance, the working set grows as the root of the requested accuracy."""
NARROW = 4
"""In a projection to this few dimensions, every step changes the neighbours, and a working set
is inaccurate. Solvers then step on all the pairs of a sample."""
NARROW_ROWS = 2500
"""The size of that sample, which is plenty for so few parameters."""
SEPARATING_DISTANCE, EUCLIDEAN_DISTANCE = 4, 0.5
"""The mean squared distances under the two parts of the start. The softmax is then still flat,
and the Euclidean part keeps the directions in which the class means do not differ."""
START_RIDGE = 0.1
"""Whitening stretches no direction more than about three times as much as a typical one."""
RESTART_SCALE = 0.35
"""The softmax saturates before the directions converge. At this scale it has a gradient again."""
MIN_SLOPE = 1e-6
"""Most derivatives are under this and negligible, and the gradient skips those set to zero."""


@dataclass
class NCA(Loss):
    """`1 − mean pᵢ`, where `pᵢ` is the fraction of the softmax of `−Dᵢⱼ` that falls on `i`'s class.

    Attributes:
        n_nearest: The nearest rows of each row that the working set follows one by one.
    """

    n_nearest: int = 32

    takes_weights = True

    def validate(self) -> None:
        check_integer("n_nearest", self.n_nearest)

    def bind(self, data: Labels) -> Term:
        X, classes = ClassIndex.sort(data)
        return NCATerm(X, classes, self.n_nearest, data.seed, scan_precision(len(X)))


class NCATerm(NeighborTerm):
    """The loss over all pairs, a row block at a time."""

    least_size = 0.15  # The loss is an error rate, whose last digits are noise.

    def __init__(
        self, X: Matrix, classes: ClassIndex, n_nearest: int, seed: int, dtype: type[np.floating]
    ) -> None:
        super().__init__(X.astype(dtype, copy=False), classes.counts, classes.counts)
        self.rows, self.classes, self.n_nearest, self.seed = X, classes, n_nearest, seed
        self.total_weight = float(classes.counts.sum())
        self._distant_rows: dict[int, tuple[Indices, Matrix]] = {}
        # On few rows, a lower minimum only memorizes some of them, and distorts the classes.
        self.restart_scale = RESTART_SCALE if len(X) > EXACT_ROWS else None

    def get_reference_targets(self, rows: slice) -> Mask:
        return self.classes.y[rows, None] == self.classes.y

    def compute_costs(self, means: Vector, rows: slice) -> tuple[Vector, Vector]:
        return 1 - means, np.full(len(means), -1.0)

    def scatter(self) -> Matrix:
        return self.rows.T @ self.rows * (2 / len(self.rows))

    def start(self) -> Matrix:
        means = self.classes.sums(self.rows) / self.classes.sizes[:, None]
        residuals = self.rows - means
        whitener = whitening(residuals.T @ residuals, ridge=START_RIDGE)
        # Fisher's discriminants, each as long as the class means differ along it.
        separating = factorise(whitener @ (means.T @ means) @ whitener) @ whitener
        euclidean = np.eye(self.rows.shape[1])
        return add_factors(
            self._scale_factor(separating, SEPARATING_DISTANCE),
            self._scale_factor(euclidean, EUCLIDEAN_DISTANCE),
        )

    def _scale_factor(self, factor: Matrix, distance: float) -> Matrix:
        """The factor, scaled to give this mean squared distance."""
        return factor * np.sqrt(distance / (np.vdot(factor @ self.scatter(), factor) or 1))

    def gradient_at_zero(self) -> Matrix:
        # Row j's weight in row i's softmax is wⱼ / (W − wᵢ), so class sums give the gradient.
        X, counts = self.rows, self.classes.counts
        other_weights = self.total_weight - counts
        wrong = self.classes.other_sums(counts) / other_weights
        derivatives = counts / (other_weights * self.total_weight)
        everyone = ClassIndex(np.arange(len(X)), counts).cross_scatter(X, derivatives * wrong)
        return everyone - self.classes.cross_scatter(X, derivatives)

    def draw_distant_rows(self, count: int) -> tuple[Indices, Matrix]:
        """Random same-class rows and other rows for each row, and how many rows each represents.

        They are the same at every call, so that a new working set does not move the minimum.
        """
        if count not in self._distant_rows:
            y, sizes, random = self.classes.y, self.classes.sizes, np.random.default_rng(self.seed)
            drawn = draw_classmates(y, count, random), draw_from_other_classes(y, count, random)
            multiples = np.c_[sizes - 1, len(y) - sizes].repeat(count, axis=1) / count
            self._distant_rows[count] = np.hstack(drawn), multiples
        return self._distant_rows[count]

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        dtype, growth = precision(tol), max(1, np.sqrt(LOOSE_TOL / tol))
        if len(self.rows) <= growth * max(EXACT_ROWS, self.n_nearest + 1) or dtype is np.float64:
            return NCATerm(self.rows, self.classes, self.n_nearest, self.seed, dtype)
        if len(factor) <= NARROW and len(factor) < factor.shape[1]:
            rows = slice(None, None, ceil(len(self.rows) / (growth * NARROW_ROWS)))
            weights = None if self.classes.weights is None else self.classes.weights[rows]
            classes = ClassIndex(self.classes.y[rows], weights)
            return NCATerm(self.rows[rows].copy(), classes, self.n_nearest, self.seed, dtype)
        X = self.rows.astype(dtype)
        near = nearest(embed(X, factor), round(growth * self.n_nearest))[1]
        far, multiples = self.draw_distant_rows(round(growth * DRAWS))
        references, multiples = np.hstack([near, far]), multiples * _find_unlisted(far, near)
        weights = np.hstack([np.ones(near.shape), multiples]) * self.classes.counts[references]
        return NCAWorkingSet(X, self.classes, references, weights)


class NCAWorkingSet(PairTerm):
    """The loss with each row's softmax over its `references`, weighted by `reference_weights`."""

    least_size = NCATerm.least_size

    def __init__(
        self, X: Matrix, classes: ClassIndex, references: Indices, reference_weights: Matrix
    ) -> None:
        pairs = np.empty((*references.shape, 2), np.uint32)
        pairs[..., 0], pairs[..., 1] = np.arange(len(X))[:, None], references
        super().__init__(X, pairs.reshape(-1, 2))
        self.weights, self.total_weight = classes.counts, float(classes.counts.sum())
        self.same = classes.y[references] == classes.y[:, None]
        with np.errstate(divide="ignore"):
            self.offsets = np.log(reference_weights, dtype=X.dtype)

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        logits = self.offsets - distances.reshape(self.same.shape)
        average = SoftmaxAverage(logits, self.same)
        right, derivatives = (
            float(self.weights @ average.means),
            average.compute_distance_derivatives(-self.weights),
        )
        derivatives *= np.abs(derivatives) > MIN_SLOPE
        return 1 - right / self.total_weight, derivatives.ravel() / self.total_weight


@compiled
def _find_unlisted(candidates: Indices, listed: Indices) -> Mask:
    """Whether each of a row's candidates is absent from its row of `listed`."""
    is_unlisted = np.empty(candidates.shape, np.bool_)
    for i, c in np.ndindex(candidates.shape):
        match_count = 0
        for k in range(listed.shape[1]):
            match_count += listed[i, k] == candidates[i, c]
        is_unlisted[i, c] = match_count == 0
    return is_unlisted
