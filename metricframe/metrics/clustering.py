"""How well k-means on an embedding recovers the classes."""

import numpy as np
from numpy.typing import ArrayLike


def purity(embedding: ArrayLike, labels: ArrayLike, seed: int = 0) -> float:
    """The fraction of rows in their cluster's largest class, under k-means with k classes."""
    from sklearn.cluster import KMeans
    from sklearn.metrics.cluster import contingency_matrix

    count = min(len(np.unique(labels)), len(np.unique(embedding, axis=0)))
    clusters = KMeans(count, n_init=10, random_state=seed).fit_predict(embedding)
    table = contingency_matrix(labels, clusters, sparse=True)
    return float(table.max(axis=0).sum() / len(clusters))
