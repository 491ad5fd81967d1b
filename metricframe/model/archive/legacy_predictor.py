"""The prediction rule of format 1 classifiers that were fitted on duplicate rows."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Matrix
from metricframe.neighbors.averaging import NEIGHBOR_COUNTS
from metricframe.neighbors.novelty import EQUALITY_TOLERANCE
from metricframe.neighbors.reference_set import ReferenceSet
from metricframe.predictors import NeighborPredictor, Query


@dataclass(eq=False)
class DuplicateCountPredictor(NeighborPredictor):
    """Adds the class counts of a query's duplicates to the neighbors' probabilities."""

    def predict(self, reference_set: ReferenceSet, query: Query) -> Matrix:
        probabilities = super().predict(reference_set, query)
        count = 1 + max(self.neighbor_count, min(probabilities.shape[1], NEIGHBOR_COUNTS[-1]))
        distances, samples = reference_set.index.search_precisely(query.embedding, count)
        lengths = np.linalg.norm(query.embedding, axis=1, keepdims=True)
        counts = (distances <= EQUALITY_TOLERANCE * lengths) * reference_set.counts[samples]
        counts *= counts.sum(axis=1, keepdims=True) > 1
        labels = reference_set.targets[samples].astype(np.intp)
        np.add.at(probabilities, (np.arange(len(samples))[:, None], labels), counts)
        return probabilities / probabilities.sum(axis=1, keepdims=True)
