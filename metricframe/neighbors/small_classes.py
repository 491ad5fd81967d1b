"""Probabilities for classes that are too small to outweigh their neighbors.

A predictor that averages over k rows gives a class of m rows at most about m / k, however well
separated it is. The nearest neighbor has no such limit, and its precision can be estimated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.neighbors.reference_set import ReferenceSet, sum_by_class

MAX_RELATIVE_SIZE = 0.25
"""Of the class size of the average row. The predictor was validated on the larger classes."""
REVERSE_NEIGHBOR_COUNT = 8
"""The samples that have a given one as their nearest are sought among this many of its nearest."""
PRIOR_SAMPLE_SIZE = 200


@dataclass(frozen=True, eq=False)
class SmallClassRule:
    """A query whose nearest sample is of a small class has at least that class's precision."""

    precisions: Vector
    """Per class: the probability of that class, given a nearest sample of it. 0 if not small."""

    @classmethod
    def fit(cls, reference_set: ReferenceSet, neighbor_count: int) -> Self:
        """Estimate the precisions by leave-one-out, with the overall accuracy as the prior."""
        assert reference_set.class_counts is not None
        labels = reference_set.targets.astype(np.intp, copy=False)
        counts = reference_set.counts / min(1.0, float(np.median(reference_set.counts)))
        sizes = sum_by_class(labels, counts, len(reference_set.class_counts))
        limit = min(neighbor_count, MAX_RELATIVE_SIZE * float(sizes @ sizes / sizes.sum()))
        is_small = (sizes > 0) & (sizes <= limit)
        if not is_small.any():
            return cls(np.zeros(len(sizes)))
        # Without its only sample, a class cannot be predicted, which says nothing about others.
        is_evidence = np.bincount(labels)[labels] > 1
        small_samples = np.flatnonzero(is_small[labels])
        nearby = np.unique(_search_samples(reference_set, small_samples, REVERSE_NEIGHBOR_COUNT))
        nearby = nearby[is_evidence[nearby]]
        predicted = labels[_find_nearest_others(reference_set, nearby)]
        totals = sum_by_class(predicted, counts[nearby], len(sizes))
        hits = sum_by_class(predicted, counts[nearby] * (predicted == labels[nearby]), len(sizes))
        sample = np.flatnonzero(is_evidence)
        sample = sample[:: 1 + len(sample) // PRIOR_SAMPLE_SIZE]
        is_correct = labels[_find_nearest_others(reference_set, sample)] == labels[sample]
        prior = (is_correct.sum() + 1) / (len(sample) + 2)
        return cls(is_small * (hits + prior) / (totals + 1))

    def adjust_probabilities(
        self, reference_set: ReferenceSet, queries: Matrix, probabilities: Matrix
    ) -> Matrix:
        """Raise the probability of each query's nearest class, and rescale the others."""
        if not self.precisions.any():
            return probabilities
        nearest = reference_set.prepare_index().search(queries, 1)[1][:, 0]
        labels = reference_set.targets[nearest].astype(np.intp)
        rows = np.flatnonzero(probabilities[range(len(labels)), labels] < self.precisions[labels])
        labels, precisions = labels[rows], self.precisions[labels[rows]]
        probabilities[rows] *= ((1 - precisions) / (1 - probabilities[rows, labels]))[:, None]
        probabilities[rows, labels] = precisions
        return probabilities


def _search_samples(reference_set: ReferenceSet, samples: Indices, count: int) -> Indices:
    index = reference_set.prepare_index()
    return index.search(index.get_vectors(samples), count)[1]


def _find_nearest_others(reference_set: ReferenceSet, samples: Indices) -> Indices:
    if not len(samples):
        return samples
    found = _search_samples(reference_set, samples, 2)
    return np.where(found[:, 0] == samples, found[:, -1], found[:, 0])
