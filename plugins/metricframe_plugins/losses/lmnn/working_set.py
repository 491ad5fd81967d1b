"""LMNN on a list of impostors: the cheap surrogate that solvers take their steps on."""

from typing import Any

import numpy as np

from metricframe.geometry import Hinge, PairTerm
from metricframe.kernel import Indices, Matrix, Term, Vector
from metricframe_plugins.losses.lmnn._kernels import select_pairs_between, sum_over_pairs
from metricframe_plugins.losses.lmnn.triplets import MAX_PAIRS, Triplets

SLACK = 1.2
"""The working set has the pairs within about this many margins, to allow for some steps."""
FINE_TOL, FINE_SLACK = 0.01, 0.6
"""Up to this tolerance steps are short, and this fraction of the slack suffices."""
MISSED_GROWTH = 1.1
"""A new set that puts the loss this many times higher shows that the last had too little slack."""
MIN_IMPOSTORS, RETAINED_RADIUS = 16, 2
"""A row for which a scan finds fewer impostors retains those of the last working set, up to this
multiple of the scan's radius."""
SCAN_ERROR = 1.1
"""Rounding makes no scan list a pair past this multiple of its radius."""
BASE_PAIRS, PAIRS_PER_ENTRY = 120, 1 / 20
"""The excess loss of a fit to `m` sampled pairs falls as `1 / m`, and grows with the entries of
`M`. These are the empirical constants in `excess ≈ (BASE_PAIRS + PAIRS_PER_ENTRY d²) / m`."""
ONE_PAIR_A_ROW_TOL = 0.05
"""The accuracy that one pair a row gives at any width. It improves as the root of the pairs."""
COLUMNS_PER_FREE_PAIR = 4
"""Each step embeds every row anyway. Beside that, a row's pair for so many columns costs little."""
MAX_SAMPLE_TOL = 0.015
"""On a sample for any looser tolerance, steps soon fit its noise, and later ones must undo that."""
FIRST_FREE_PAIRS = 0.5
"""The first working set serves for few steps, far from the minimum, and lists this fraction."""


def find_next_impostors(
    triplets: Triplets,
    factor: Matrix,
    tol: float,
    previous: Term | None,
    max_pairs: int = MAX_PAIRS,
) -> tuple[Indices, int, float]:
    """The impostors for the next working set, its stride and its slack.

    They are a sample if fewer pairs will bring the objective within about `tol` of its best.
    """
    (rows, columns), dtype = triplets.X.shape, triplets.precision(tol)
    budget = min(_compute_pair_budget(rows, columns, tol, is_first=previous is None), max_pairs)
    if not isinstance(previous, LMNNWorkingSet):
        radius = triplets.compute_radius(factor, SLACK, dtype)
        return *triplets.sample_impostors(factor, radius, budget), SLACK
    slack = previous.slack if tol > FINE_TOL else 1 + FINE_SLACK * (previous.slack - 1)
    radius = triplets.compute_radius(factor, slack, dtype)
    found, stride = triplets.sample_impostors(factor, radius, budget, previous.stride)
    # Nothing in a working set opposes the growth of a margin that has no listed impostor.
    is_isolated = stride * np.bincount(found.ravel(), minlength=len(radius)) < MIN_IMPOSTORS
    bounds = SCAN_ERROR * radius, RETAINED_RADIUS * radius * is_isolated
    retained = previous.select_impostors(factor, *bounds, stride)
    return np.concatenate([found, retained]), stride, previous.slack


def _compute_pair_budget(rows: int, columns: int, tol: float, is_first: bool) -> float:
    """How many pairs a working set should hold."""
    tol = min(tol, MAX_SAMPLE_TOL)
    by_columns = (BASE_PAIRS + PAIRS_PER_ENTRY * columns**2) / tol
    free_pairs = columns / COLUMNS_PER_FREE_PAIR * (FIRST_FREE_PAIRS if is_first else 1)
    return min(by_columns, rows * max((ONE_PAIR_A_ROW_TOL / tol) ** 2, free_pairs))


class LMNNWorkingSet(PairTerm):
    """The pull, and the push from the listed impostors, each of which represents `stride` pairs."""

    convex = True
    slack, first_value = SLACK, np.inf

    def __init__(
        self,
        triplets: Triplets,
        impostors: Indices,
        hinge: Hinge,
        dtype: type[np.floating] = np.float64,
        stride: int = 1,
        weights: Matrix | None = None,
        constant: float = 0.0,
    ) -> None:
        super().__init__(triplets.get_rows(dtype), np.concatenate([triplets.targets, impostors]))
        self.triplets, self.hinge, self.stride = triplets, hinge, stride
        self.weights, self.constant = weights, constant
        self.row_weights = triplets.get_weights(dtype)
        self.impostors = self.pairs[len(triplets.targets) :]

    def embedded(self, factor: Matrix) -> Matrix:
        return self.triplets.embed_rows(factor, self.X.dtype.type)

    def _backpropagate(self, gradient: Matrix) -> Matrix:
        sparse = self.triplets.get_sparse_rows(gradient.shape[1], gradient.dtype.type)
        return sparse.cross_product(gradient) if sparse else super()._backpropagate(gradient)

    def inherit_slack(self, previous: Term | None, factor: Matrix, slack: float) -> float:
        """The value here. If the last set missed much of it, later sets are given more slack."""
        self.slack, self.first_value = slack, self.value(factor)
        if not isinstance(previous, LMNNWorkingSet) or previous.stride > 1:
            return self.first_value
        has_increased = self.first_value > previous.first_value
        if has_increased and self.first_value > MISSED_GROWTH * previous.value(factor):
            self.slack *= SLACK
        return self.first_value

    def select_impostors(
        self, factor: Matrix, lower: Vector, upper: Vector, stride: int
    ) -> Indices:
        """The pairs past both rows' `lower` and within either's `upper`, in a stride's groups."""
        distances = self.distances(factor)[len(self.triplets.targets) :]
        pairs = select_pairs_between(distances, self.impostors, lower, upper)
        return pairs[(pairs[:, 1] - pairs[:, 0]) % stride == 0]

    def on_distances(self, distances: Vector) -> tuple[float, Vector]:
        triplets, derivatives = self.triplets, np.zeros_like(distances)
        near, far = slice(len(triplets.targets)), slice(len(triplets.targets), None)
        margins = triplets.compute_margins(distances[near])
        violation = sum_over_pairs(
            self.hinge,
            distances[far],
            self.impostors,
            margins,
            (self.row_weights, self.weights),
            (derivatives[far], derivatives[near].reshape(margins.shape)),
        )
        push = triplets.push * self.stride
        pull, pull_derivatives = triplets.evaluate_pull(distances[near])
        derivatives *= push
        derivatives[near] += pull_derivatives
        return pull + push * violation + self.constant, derivatives

    def build_cvxpy_terms(self, M: Any) -> tuple[Any, Any, Vector]:
        """For cvxpy: the pull, every triplet's violation `z`, and the weight of each `h(z)`."""
        triplets, n_near = self.triplets, len(self.triplets.targets)
        counted = triplets.compute_triplet_weights(self.impostors)
        if self.weights is not None:
            counted *= self.weights
        pair, side, target = np.nonzero(counted)
        near = self.impostors[pair, side] * triplets.n_targets + target
        distances = self.cvxpy_distances(M)
        pull = triplets.pull * triplets.target_weights.ravel() @ distances[:n_near] + self.constant
        violations = 1 + distances[near] - distances[n_near + pair]
        return pull, violations, triplets.push * counted[pair, side, target]
