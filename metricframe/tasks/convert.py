"""Converting one kind of supervision to the kind that a loss takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from metricframe.geometry import draw_classmates, draw_from_other_classes, pair_distances
from metricframe.kernel import (
    Data,
    DataError,
    IncompatibleError,
    Indices,
    Labels,
    Pairs,
    Tuples,
    Vector,
)
from metricframe.preprocessing.duplicates import find_distinct_tuples
from metricframe.tasks.base import normalize_weights

DRAWS_PER_ROW = 5
"""The positives (rows of the same class), and as many negatives, that are drawn per row."""
CLASS_ROWS_PER_DRAW = 40
MAX_DRAWS = 12
"""A large class may have many modes, so each positive is the nearest of several draws."""
DRAWS_PER_PAIR = 2
"""Quadruplets that are drawn for each pair."""


def is_convertible(kind: str, kinds: tuple[str, ...]) -> bool:
    """Return whether supervision of this `kind` can serve a loss that takes `kinds`."""
    return kind in kinds or any((kind, other) in CONVERTERS for other in kinds)


def convert(data: Data, kinds: tuple[str, ...]) -> Data:
    """Return `data` if it is of one of `kinds`, or else a seeded sample of what it implies."""
    if data.kind in kinds:
        return data
    for (source, target), converter in CONVERTERS.items():
        if source == data.kind and target in kinds:
            return replace(converter(data), column_map=data.column_map)
    raise IncompatibleError(f"A loss that takes {' or '.join(kinds)} cannot use {data.kind}.")


def draw_pairs(data: Labels) -> Pairs:
    """Draw distinct pairs of each row with a few positives and a few negatives."""
    rows, positives, negatives = _draw_partners(data)
    similar = find_distinct_tuples(np.sort(np.c_[rows, positives][rows != positives], axis=1))[0]
    dissimilar = find_distinct_tuples(np.sort(np.c_[rows, negatives], axis=1))[0]
    pairs = np.r_[similar, dissimilar]
    is_similar = np.arange(len(pairs)) < len(similar)
    return Pairs(data.X, pairs, is_similar, data.seed, _multiply_weights(data.weights, pairs))


def draw_triplets(data: Labels) -> Tuples:
    """Draw a few triplets of each row, a positive and a negative."""
    rows, positives, negatives = _draw_partners(data)
    triplets = np.c_[rows, positives, negatives][rows != positives]
    weights = _multiply_weights(data.weights, triplets)
    return Tuples(data.X, triplets[:, [0, 1, 0, 2]], data.seed, weights)


def draw_quadruplets(data: Pairs) -> Tuples:
    """Combine each similar pair with a dissimilar one, so that every pair is used."""
    if data.similar.all() or not data.similar.any():
        raise DataError("Ranking pairs needs both similar and dissimilar ones.")
    generator = np.random.default_rng(data.seed)
    count = DRAWS_PER_PAIR * len(data.pairs)
    near, far = (
        generator.permutation(np.resize(np.flatnonzero(side), count))
        for side in (data.similar, ~data.similar)
    )
    weights = _multiply_weights(data.weights, np.c_[near, far])
    return Tuples(data.X, np.c_[data.pairs[near], data.pairs[far]], data.seed, weights)


def _multiply_weights(weights: Vector | None, members: Indices) -> Vector | None:
    """Return the product of the members' weights, as duplicating those rows would give."""
    return None if weights is None else normalize_weights(weights[members].prod(axis=1))


def _draw_partners(data: Labels) -> tuple[Indices, Indices, Indices]:
    """Return rows, a positive for each (itself, if its class has no other) and a negative."""
    sizes = np.bincount(data.y)
    if np.count_nonzero(sizes) < 2 or sizes.max() < 2:
        raise DataError("Drawing pairs needs two classes, and two rows in one of them.")
    generator = np.random.default_rng(data.seed)
    rows = np.arange(len(data.y)).repeat(DRAWS_PER_ROW)
    negatives = draw_from_other_classes(data.y, DRAWS_PER_ROW, generator).ravel()
    draw_counts = np.clip(sizes // CLASS_ROWS_PER_DRAW, 1, MAX_DRAWS)[data.y[rows]]
    positives, min_distances = rows.copy(), np.full(len(rows), np.inf)
    for attempt in range(draw_counts.max()):
        drawn = draw_classmates(data.y, DRAWS_PER_ROW, generator).ravel()
        distances = pair_distances(data.X, np.c_[rows, drawn])
        is_nearer = (distances < min_distances) & (attempt < draw_counts)
        positives[is_nearer], min_distances[is_nearer] = drawn[is_nearer], distances[is_nearer]
    return rows, positives, negatives


CONVERTERS: dict[tuple[str, str], Callable[[Any], Data]] = {
    ("labels", "pairs"): draw_pairs,
    ("labels", "tuples"): draw_triplets,
    ("pairs", "tuples"): draw_quadruplets,
}
"""By source and target kind. Tuples do not say what is similar, so they convert to nothing."""
