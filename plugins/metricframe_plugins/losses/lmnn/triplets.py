"""LMNN's triplets, which are never listed: each row's targets, and scans for its impostors."""

from functools import cached_property, partial
from math import ceil

import numpy as np

from metricframe.geometry import (
    ClassIndex,
    LastResult,
    SparseRows,
    as_pairs,
    embed,
    pair_distances,
    pair_scatter,
    precision,
    triangular_whitening,
)
from metricframe.kernel import Indices, Labels, Matrix, Vector
from metricframe_plugins.losses.lmnn._kernels import NO_MARGIN, get_max_margins
from metricframe_plugins.losses.lmnn.impostors import find_impostors

PROBE_ROWS = 256
"""The rows of the small scan that predicts how many pairs a full one would find."""
MAX_PAIRS = 4_000_000
"""The longest list of pairs: about 100 MB, with their distances and derivatives."""
MAX_LISTED_FRACTION = 0.03
"""Past this fraction of all pairs, summing over tiles is faster than listing the impostors."""
MIN_GROUP_ROWS = 32
"""A stride leaves at least this many rows in a group, so that each row still meets impostors."""
PADDING = 1e-3
"""The fraction of a column's variance that keeps whitening finite, and changes little else."""
CONSTANT = 1e-20
"""A variance within classes that is under this fraction of the whole is rounding error."""
START_RIDGE = 0.1
"""The start stretches no direction more than about three times as much as a typical one."""
MIN_SLACK = 1.1
"""Enough that the rounding in a scan hides no violation."""
MAX_SLACK_BASE = 3
"""Slack is a fraction of one more than the margin, up to this. Margins are wider where distances
are concentrated, and there the same fraction would list many times the pairs that matter."""
FLOAT32_VARIANCE = 1e20
"""Past this or its inverse, sums of squares come near the ends of float32's range."""
FLOAT32_MARGINS = 1e4
"""At this squared length, float32's rounding error is about a thousandth of the margin."""


class Triplets:
    """The training rows, sorted by class, and their target neighbours."""

    def __init__(self, data: Labels, n_targets: int, mu: float) -> None:
        self.X, self.classes = ClassIndex.sort(data)
        self.guide = data.guide
        sizes = self.classes.sizes
        self.n_targets = max(1, min(n_targets, int(sizes.max()) - 1))
        self.present = np.arange(self.n_targets) < (sizes - 1)[:, None]
        """Which targets exist: a small class has fewer."""
        self._base_margins = np.where(self.present, np.float32(1), np.float32(NO_MARGIN))
        self.target_weights = self.present * self.classes.counts[:, None]
        """The weight of each pair (row, target): that of the row."""
        self.n_pairs = float(self.target_weights.sum()) or 1.0
        self.pull, self.push = (1 - mu) / self.n_pairs, mu / self.n_pairs
        self.total = int(self.present.sum(axis=1) @ (len(sizes) - sizes))
        self._embeddings = {dtype: LastResult[Matrix]() for dtype in (np.float32, np.float64)}
        self._last_full_scan = LastResult[Indices]()
        """Pairs that include every violation at the metric where they were found."""

    def get_rows(self, dtype: type[np.floating]) -> Matrix:
        """`X` in this precision."""
        return self.X if dtype is np.float64 else self._rows_float32

    def get_weights(self, dtype: type[np.floating]) -> Vector | None:
        """The rows' weights in this precision, if they have any."""
        return None if self.classes.weights is None else self.classes.weights.astype(dtype)

    def evaluate_pull(self, target_distances: Vector) -> tuple[float, Vector | float]:
        """The pull, and its derivative in each distance. A missing target's distance is 0."""
        if self.classes.weights is None:
            return self.pull * float(target_distances.sum(dtype=np.float64)), self.pull
        derivatives = self.pull * self.target_weights.ravel()
        return float(derivatives @ target_distances), derivatives.astype(target_distances.dtype)

    @cached_property
    def _rows_float32(self) -> Matrix:
        return self.X.astype(np.float32)

    @cached_property
    def _sparse_rows(self) -> SparseRows | None:
        return SparseRows.from_dense(self._rows_float32)

    def get_sparse_rows(self, rank: int, dtype: type[np.floating]) -> SparseRows | None:
        """`X` in sparse form, if that makes products of this rank and precision faster."""
        sparse = self._sparse_rows if dtype is np.float32 else None
        return sparse if sparse and sparse.supports_rank(rank) else None

    @cached_property
    def targets(self) -> Indices:
        """The pairs (row, target), `n_targets` a row. A missing target is the row itself."""
        view = self.X if self.guide is None else self.X @ self.guide.T
        found = self.classes.classmates(view, self.n_targets)
        return as_pairs(np.c_[np.arange(found.size) // self.n_targets, found.ravel()])

    @cached_property
    def scatter(self) -> Matrix:
        """A weighted mean `v vᵀ` of the differences between rows and their targets.

        The weight grows as `‖v‖`, since the margin of a distant target has more impostors.
        A little of each column's variance is added, since targets may all agree in a column.
        """
        # Within a class, residuals have the same differences as rows, and they fit in float32.
        units = np.sqrt(np.where(self._variances > 0, self._variances, 1))
        residuals = np.empty(self.X.shape, np.float32)
        for block in self.classes.blocks:
            np.divide(self.X[block] - self.X[block].mean(axis=0), units, out=residuals[block])
        within = np.einsum("ij,ij->j", residuals, residuals) / len(self.X)
        spreads = np.sqrt(np.where(within > CONSTANT, within, 1))
        residuals /= spreads
        weights = self.target_weights.ravel() * np.sqrt(pair_distances(residuals, self.targets))
        scatter = pair_scatter(residuals, self.targets, weights / (weights.sum() or 1))
        scatter += np.diag(PADDING * (self._variances > 0))
        return scatter * np.outer(units * spreads, units * spreads)

    @cached_property
    def _variances(self) -> Vector:
        return np.einsum("ij,ij->j", self.X, self.X) / len(self.X)

    @cached_property
    def whitener(self) -> Matrix:
        """The whitening of that scatter."""
        return triangular_whitening(self.scatter, START_RIDGE)

    @cached_property
    def whitened(self) -> Matrix:
        """The same, at the scale of the margin."""
        return self.scale_to_margin(self.whitener)

    def scale_to_margin(self, factor: Matrix) -> Matrix:
        """The factor, scaled to put targets about one margin away."""
        return factor / np.sqrt(np.vdot(factor @ self.scatter, factor) or len(factor))

    @cached_property
    def exceeds_float32(self) -> bool:
        """Whether float32 lacks the range for the rows, or the precision for a unit margin."""
        variances = self._variances
        extreme = not 1 / FLOAT32_VARIANCE < variances.max() < FLOAT32_VARIANCE
        return extreme or bool(variances @ np.square(self.whitened).sum(axis=0) > FLOAT32_MARGINS)

    @property
    def dtype(self) -> type[np.floating]:
        """The float type for what need only be approximate."""
        return np.float64 if self.exceeds_float32 else np.float32

    def precision(self, tol: float) -> type[np.floating]:
        """The float type to work in."""
        return self.dtype if precision(tol) is np.float32 else np.float64

    def gradient_at_zero(self, derivative: float) -> Matrix:
        """The gradient while the push has this derivative for every triplet, from class sums."""
        others, push = self.classes.other_sums(self.classes.counts), derivative * self.push
        derivatives = self.target_weights * (self.pull + push * others)[:, None]
        pushed = self.classes.cross_scatter(self.X, self.target_weights.sum(axis=1) * push)
        return pair_scatter(self.X, self.targets, derivatives.ravel()) - pushed

    def compute_margins(self, target_distances: Vector) -> Matrix:
        """`1 + Dᵢⱼ`: how far from each row the other classes should stay."""
        return self._base_margins + target_distances.reshape(self.present.shape)

    def embed_rows(self, factor: Matrix, dtype: type[np.floating]) -> Matrix:
        """`X Lᵀ`. Scans and working sets request the same one in turn."""
        sparse = self.get_sparse_rows(len(factor), dtype)
        compute = sparse.embed if sparse else partial(embed, self.get_rows(dtype))
        return self._embeddings[dtype](factor, partial(compute, factor))

    def embedded(self, factor: Matrix, dtype: type[np.floating]) -> tuple[Matrix, Matrix]:
        """The embedded rows, and their margins."""
        Z = self.embed_rows(factor, dtype)
        return Z, self.compute_margins(pair_distances(Z, self.targets))

    def compute_violations(
        self, factor: Matrix, impostors: Indices, dtype: type[np.floating]
    ) -> Matrix:
        """`z = 1 + Dᵢⱼ − Dᵢₗ` for each of these pairs, direction and target."""
        Z, margins = self.embedded(factor, dtype)
        return margins[impostors] - pair_distances(Z, impostors)[:, None, None]

    def compute_triplet_weights(self, impostors: Indices) -> Matrix:
        """`wᵢ wₗ` for each of these pairs, direction and target; 0 where there is no target."""
        return self.target_weights[impostors] * self.classes.counts[impostors[:, ::-1], None]

    def compute_radius(self, factor: Matrix, slack: float, dtype: type[np.floating]) -> Vector:
        """The squared distance from each row that is about `slack` times its largest margin."""
        radius = get_max_margins(self.embedded(factor, dtype)[1])
        return radius + (slack - 1) * np.minimum(radius + 1, MAX_SLACK_BASE)

    def sample_impostors(
        self, factor: Matrix, radius: Vector, budget: float, previous_stride: int = 0
    ) -> tuple[Indices, int]:
        """The pairs within a row's radius, or one in `stride` of them, to keep near the budget.

        The `previous_stride`, and with it the same sample, is kept unless it is far off.
        """
        Z = self.embed_rows(factor, radius.dtype.type)
        y, n, stride = self.classes.y, len(Z), 1
        if n * n / 2 > budget:
            found, step = self.probe_impostors(Z, radius)
            expected = len(found) * step**2
            ideal = np.clip(expected / budget, 1, max(1, n // MIN_GROUP_ROWS))
            # From two thirds of the budget to twice it: a new sample would move the minimum.
            stride = previous_stride if ideal / 2 < previous_stride < ideal * 1.5 else round(ideal)
        found = find_impostors(Z, y, radius, stride)
        if stride == 1:
            self._last_full_scan.keep(factor, found)
        return found, stride

    def list_violating_pairs(self, factor: Matrix, dtype: type[np.floating]) -> Indices | None:
        """Pairs that include every violation, or `None` if they are too many to be worth a list."""
        if (known := self._last_full_scan.at(factor)) is not None:
            return known
        Z, radius = self.embed_rows(factor, dtype), self.compute_radius(factor, MIN_SLACK, dtype)
        found, step = self.probe_impostors(Z, radius)
        if len(found) * step**2 > min(MAX_PAIRS, MAX_LISTED_FRACTION * len(Z) ** 2 / 2):
            return None
        return find_impostors(Z, self.classes.y, radius)

    def probe_impostors(self, Z: Matrix, radius: Vector) -> tuple[Indices, int]:
        """The impostors among every few rows, and that step: each pair represents its square."""
        step = ceil(len(Z) / PROBE_ROWS)
        return step * find_impostors(Z[::step], self.classes.y[::step], radius[::step]), step
