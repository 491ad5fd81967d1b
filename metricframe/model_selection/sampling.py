"""Drawing rows by class: a sample, or batches."""

from math import ceil

import numpy as np

from metricframe.kernel import Indices, Vector

ROWS_PER_CLASS = 12
"""Classes are not thinned below this, since a row needs classmates to be near."""
RARE_FRACTION = 0.5
"""Nor below this fraction of an even split, since a rare class's few rows decide its scores."""
SAMPLE_SLACK = 1.25
"""A sample may be this much larger than asked: leaving out fewer rows would save no time."""
SAMPLING_STREAM = 1 << 20
"""Any number past those that tell the repeats of a selector apart."""


def sampling_generator(seed: int) -> np.random.Generator:
    """For drawing rows, in a stream apart from `default_rng(seed)`.

    A user who corrupts or orders rows with that seed would otherwise have exactly those drawn.
    """
    return np.random.default_rng([seed, SAMPLING_STREAM])


def ranks_in_class(y: Indices, keys: Vector) -> Indices:
    """Each row's rank among its classmates, in order of `keys`."""
    order = np.lexsort((keys, y))
    ranks = np.empty(len(y), np.intp)
    ranks[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return ranks


def stratified_sample(y: Indices, n_rows: int, seed: int) -> Indices:
    """About this many rows, in proportion, but with more of any rare class.

    Small classes are taken or left out whole.
    """
    generator = sampling_generator(seed)
    sizes = np.bincount(y)
    counts = sizes * n_rows // len(y)
    enough = np.minimum(sizes, int(RARE_FRACTION * n_rows / np.count_nonzero(sizes)))
    # The rows that rare classes gain are taken from the others.
    spare = (counts - enough).clip(0)
    counts = enough + spare * (n_rows - enough.sum()) // max(1, spare.sum())
    counts = np.minimum(counts, sizes)
    quota = np.maximum(counts, np.minimum(sizes, ROWS_PER_CLASS))
    small = generator.permutation(np.flatnonzero(quota > counts))
    room = SAMPLE_SLACK * n_rows - (quota.sum() - quota[small].sum())
    quota[small[np.cumsum(quota[small]) > room]] = 0
    return np.flatnonzero(ranks_in_class(y, generator.random(len(y))) < quota[y])


def batches(y: Indices, n_rows: int, seed: int) -> list[Indices]:
    """All the rows, in batches of about this many at most, each holding runs of classmates."""
    runs = ranks_in_class(y, sampling_generator(seed).random(len(y))) // ROWS_PER_CLASS
    batch = (y + runs) % ceil(len(y) / n_rows)
    return [np.flatnonzero(batch == number) for number in np.unique(batch)]
