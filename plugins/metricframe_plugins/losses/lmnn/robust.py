"""LMNN with the Tukey or the trimmed push: not convex, but bounded by a reweighted convex loss."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metricframe.geometry import Hinge
from metricframe.kernel import Indices, Mask, Matrix, Term, Vector
from metricframe_plugins.losses.lmnn.convex import LMNNTerm
from metricframe_plugins.losses.lmnn.triplets import Triplets
from metricframe_plugins.losses.lmnn.working_set import LMNNWorkingSet, find_next_impostors

MAX_LISTED = 300_000
"""These pushes look at violations one by one, so past this many pairs they look at a sample."""
PARABOLA = Hinge(1e6)
"""`[z]₊² / 2`, divided by its width, which no violation that matters reaches."""

Weigh = Callable[[Matrix], Matrix]


class Violations(NamedTuple):
    """The positive violations `z`, each of which represents `stride` of them, and their weights."""

    z: Vector
    weights: Vector | None
    stride: int

    def total(self, values: Vector | Mask) -> float:
        """The weighted sum over all triplets, of values for the listed ones."""
        return self.stride * float(values.sum() if self.weights is None else self.weights @ values)


def _sample_violating_pairs(triplets: Triplets, factor: Matrix) -> tuple[Indices, int]:
    radius = triplets.compute_radius(factor, 1, np.float64)  # No slack: this scan is not rounded.
    return triplets.sample_impostors(factor, radius, MAX_LISTED)


class RobustLMNNTerm(LMNNTerm):
    """A push `h` with `h(z) ≤ weight × q(z) + constant`, equal at the `z` that set the weight."""

    squared: bool
    """Whether `q` is `[z]₊² / 2`, rather than the hinge."""

    @abstractmethod
    def reweigh(self, violations: Violations) -> tuple[Weigh, float]:
        """The rule for the weights, and the sum of the constants, from the positive violations."""

    def compute_violations(self, factor: Matrix) -> Violations:
        """The violations at this metric, or a sample of them."""
        impostors, stride = _sample_violating_pairs(self.triplets, factor)
        z = self.triplets.compute_violations(factor, impostors, np.float64)
        if self.triplets.classes.weights is None:
            return Violations(z[z > 0], None, stride)
        return Violations(z[z > 0], self.triplets.compute_triplet_weights(impostors)[z > 0], stride)

    def majorise(self, factor: Matrix) -> ReweightedLMNNTerm:
        weigh, constant = self.reweigh(self.compute_violations(factor))
        return ReweightedLMNNTerm(
            self.triplets, self.squared, factor, weigh, self.triplets.push * constant
        )

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        return self.majorise(factor).on_factor(factor)


class TukeyLMNNTerm(RobustLMNNTerm):
    """`h(z) = (κ²/6)(1 − [1 − ([z]₊/κ)²]₊³)`."""

    squared = True

    def __init__(self, triplets: Triplets, kappa: float) -> None:
        super().__init__(triplets)
        self.kappa = kappa

    def _compute_squared_ratio(self, violations: Matrix) -> Matrix:
        return np.square(violations.clip(0, self.kappa) / self.kappa)

    def reweigh(self, violations: Violations) -> tuple[Weigh, float]:
        fraction, capped = (
            self._compute_squared_ratio(violations.z),
            violations.z.clip(max=self.kappa),
        )
        # h(z) − weight × z²/2, expanded so that it also holds for an infinite κ.
        constant = violations.total(np.square(capped) * fraction * (0.5 - fraction / 3))
        return lambda z: np.square(1 - self._compute_squared_ratio(z)), constant


class TrimmedLMNNTerm(RobustLMNNTerm):
    """The hinge, less its `m` largest terms."""

    squared = False
    smooth = False

    def __init__(self, triplets: Triplets, fraction: float) -> None:
        super().__init__(triplets)
        self.fraction = fraction

    @cached_property
    def trimmed(self) -> int:
        """`m`, which is fixed for the whole fit."""
        violations = self.compute_violations(self.start())
        return int(self.fraction * violations.total(np.ones_like(violations.z)))

    def reweigh(self, violations: Violations) -> tuple[Weigh, float]:
        z, whole = violations.z, violations.total(np.ones_like(violations.z))
        if self.trimmed == 0 or self.trimmed >= whole:
            upper_bound = 0.0 if self.trimmed else np.inf
            return lambda z: z <= upper_bound, 0.0
        kept = whole - self.trimmed
        cut = np.quantile(z, kept / whole, method="inverted_cdf", weights=violations.weights)
        # The violations right at the cut are kept in part, so that exactly `m` are left out.
        part = (kept - violations.total(z < cut)) / violations.total(z == cut)
        # They will be computed again, perhaps in float32, so the limits lie halfway to the next.
        low = (cut + z.max(where=z < cut, initial=0)) / 2
        high = (cut + z.min(where=z > cut, initial=2 * cut)) / 2
        return lambda z: np.where(z <= low, 1.0, part * (z <= high)), 0.0


class ReweightedLMNNTerm(LMNNTerm):
    """The convex loss whose triplets are weighted by their violations at `anchor`."""

    convex = True

    def __init__(
        self, triplets: Triplets, squared: bool, anchor: Matrix, weigh: Weigh, constant: float
    ) -> None:
        super().__init__(triplets)
        self.smooth, self.anchor, self.weigh, self.constant = squared, anchor, weigh, constant
        self.conic_size = triplets.total

    def _build_working_set(
        self, impostors: Indices, stride: int, hinge: Hinge, dtype: type[np.floating] = np.float64
    ) -> LMNNWorkingSet:
        weights = self.weigh(
            self.triplets.compute_violations(self.anchor, impostors, dtype)
        ).astype(dtype)
        if self.smooth:
            hinge, weights = PARABOLA, weights * PARABOLA.width
        return LMNNWorkingSet(
            self.triplets, impostors, hinge, dtype, stride, weights, self.constant
        )

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        impostors, stride = _sample_violating_pairs(self.triplets, factor)
        return self._build_working_set(impostors, stride, Hinge()).on_factor(factor)

    def approximate(self, factor: Matrix, tol: float, previous: Term | None = None) -> Term:
        impostors, stride, slack = find_next_impostors(
            self.triplets, factor, tol, previous, MAX_LISTED
        )
        listed = self._build_working_set(
            impostors, stride, Hinge.rounded(tol), self.triplets.precision(tol)
        )
        listed.inherit_slack(previous, factor, slack)
        return listed

    def cvxpy_form(self, M: Any) -> tuple[Any, list[Any]]:
        import cvxpy

        pull, violations, weights = self._build_working_set(
            self.list_all_pairs(), 1, Hinge()
        ).build_cvxpy_terms(M)
        pushes = cvxpy.pos(violations)
        if self.smooth:
            pushes, weights = cvxpy.square(pushes), weights / (2 * PARABOLA.width)
        return pull + weights @ pushes, []
