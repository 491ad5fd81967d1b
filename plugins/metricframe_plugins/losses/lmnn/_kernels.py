"""Sums of hinges over triplets, for listed pairs and for whole tiles.

Row `i` has a margin for each of its targets. A row `l` of another class at squared distance `D`
violates it by `z = margin − D`. Every pair is met once and counts in both directions,
with the product of its rows' weights. Where weights are `None`, numba compiles their lines away.
"""

from functools import reduce

import numpy as np

from metricframe.geometry import WORD_BITS, Hinge, compiled, pack_bits, pop_bit, smoothed_hinge
from metricframe.kernel import Indices, Matrix, Vector

NO_MARGIN = -1e30
"""The margin of a target that does not exist: nothing can violate it, and float32 holds it."""


def get_max_margins(margins: Matrix) -> Vector:
    """Each row's largest margin; many times faster than `max(axis=1)` on so few columns."""
    return reduce(np.maximum, margins.T).copy()


def sum_over_pairs(
    hinge: Hinge,
    distances: Vector,
    pairs: Indices,
    margins: Matrix,
    weights: tuple[Vector | None, Matrix | None],
    derivatives: tuple[Vector, Matrix],
) -> float:
    """The sum. Its derivatives in `distances` and in `margins` are added to `derivatives`.

    `weights` has the rows' weights, and a further one for each pair, direction and target.
    """
    shifted, width = margins + hinge.shift, margins.dtype.type(hinge.width)
    radius = get_max_margins(shifted)
    return _sum_pair_hinges(distances, pairs, shifted, radius, width, *weights, *derivatives)


def sum_over_tile(
    hinge: Hinge,
    tile: Matrix,
    firsts: Indices,
    corner: tuple[int, int],
    margins: Matrix,
    row_weights: Vector | None,
    derivatives: Matrix,
) -> float:
    """The sum over a tile, each row from `firsts` on. Its own derivatives replace the tile.

    `corner` holds the numbers of its first row and column. `margins` has a row for each target
    here, and its derivatives are added to `derivatives`.
    """
    top, left = corner
    rows, columns = slice(top, top + len(tile)), slice(left, left + tile.shape[1])
    own, theirs = margins[:, rows] + hinge.shift, margins[:, columns] + hinge.shift
    own_derivatives, their_derivatives = np.zeros_like(own), np.zeros_like(theirs)
    width, radius = tile.dtype.type(hinge.width), theirs.max(axis=0)
    weights = None if row_weights is None else (row_weights[rows], row_weights[columns])
    total = _sum_tile_hinges(
        tile, firsts, own, theirs, radius, width, weights, own_derivatives, their_derivatives
    )
    derivatives[:, rows] += own_derivatives
    derivatives[:, columns] += their_derivatives
    return total


@compiled
def select_pairs_between(
    distances: Vector, pairs: Indices, lower: Vector, upper: Vector
) -> Indices:
    """The pairs whose distance is past both rows' `lower`, and within either's `upper`."""
    is_between = np.empty(len(pairs), np.bool_)
    for p in range(len(pairs)):
        i, j, distance = pairs[p, 0], pairs[p, 1], distances[p]
        is_between[p] = (max(lower[i], lower[j]) < distance) & (distance < max(upper[i], upper[j]))
    return pairs[is_between]


@compiled
def _sum_pair_hinges(
    distances: Vector,
    pairs: Indices,
    margins: Matrix,
    radius: Vector,
    width: float,
    row_weights: Vector | None,
    triplet_weights: Matrix | None,
    derivatives: Vector,
    margin_derivatives: Matrix,
) -> float:
    total, is_active = 0.0, np.empty(len(pairs), np.bool_)
    for side in range(2):
        for index in range(len(pairs)):
            is_active[index] = distances[index] < radius[pairs[index, side]]
        for start in range(0, len(pairs), WORD_BITS):
            active = pack_bits(is_active[start : start + WORD_BITS])
            while active:
                offset, active = pop_bit(active)
                p = np.uint64(start + offset)
                row, distance = pairs[p, side], distances[p]
                pair_total = pair_derivative = distances.dtype.type(0)
                for target in range(margins.shape[1]):
                    value, derivative = smoothed_hinge(margins[row, target] - distance, width)
                    if row_weights is not None:
                        weight = row_weights[pairs[p, 0]] * row_weights[pairs[p, 1]]
                        value, derivative = value * weight, derivative * weight
                    if triplet_weights is not None:
                        weight = triplet_weights[p, side, target]
                        value, derivative = value * weight, derivative * weight
                    pair_total += value
                    pair_derivative += derivative
                    margin_derivatives[row, target] += derivative
                total += float(pair_total)
                derivatives[p] -= pair_derivative
    return total


@compiled
def _sum_tile_hinges(
    tile: Matrix,
    firsts: Indices,
    own: Matrix,
    theirs: Matrix,
    their_radius: Vector,
    width: float,
    weights: tuple[Vector, Vector] | None,
    own_derivatives: Matrix,
    their_derivatives: Matrix,
) -> float:
    total = 0.0
    zero = tile.dtype.type(0)
    saved = np.empty_like(their_radius)
    for row in range(len(tile)):
        first = firsts[row]
        line, distances, radius = tile[row], saved[first:], their_radius[first:]
        for c in range(len(line)):
            saved[c], line[c] = line[c], zero
        line = line[first:]
        own_radius = own[0, row]
        for target in range(len(own)):
            own_radius = max(own_radius, own[target, row])
        any_active = False
        for c in range(len(line)):
            any_active |= (distances[c] < own_radius) | (distances[c] < radius[c])
        if not any_active:
            continue
        if weights is not None:
            own_weight, their_weights = weights[0][row], weights[1][first:]
        for target in range(len(own)):
            margin, margins = own[target, row], theirs[target, first:]
            derivatives = their_derivatives[target, first:]
            line_total, line_derivative = zero, zero
            for c in range(len(line)):
                value, derivative = smoothed_hinge(margin - distances[c], width)
                their_value, their_derivative = smoothed_hinge(margins[c] - distances[c], width)
                if weights is not None:
                    weight = own_weight * their_weights[c]
                    value, their_value = value * weight, their_value * weight
                    derivative, their_derivative = derivative * weight, their_derivative * weight
                line_total += value + their_value
                line_derivative += derivative
                derivatives[c] += their_derivative
                line[c] -= derivative + their_derivative
            total += float(line_total)
            own_derivatives[target, row] = line_derivative
    return total
