"""Pairwise interactions between columns, measured on a regressor's predictions."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from metricframe.kernel import Matrix
from metricframe.model.fitted import PredictiveModel
from metricframe.model.predict import predict_outputs
from metricframe.preprocessing.sparse import to_dense
from metricframe.report.metric import rank_columns

MAX_COLUMNS = 8
SAMPLE_SIZE = 256
"""The number of random pairs of rows. It gives a strength to about a fifth of its value."""
MIN_STRENGTH = 0.005


class Interaction(NamedTuple):
    first: int
    second: int
    strength: float
    """The fraction of the predictions' variance that no sum of a term without `first` and a term
    without `second` explains."""


def find_interactions(model: PredictiveModel, X: Matrix) -> list[Interaction]:
    """Return the interactions among the most important columns, the strongest first.

    Each column's value is replaced by that of a random row. The mixed second difference of the
    prediction then has a mean square of four times the variance of the terms with both columns.
    """
    indices = np.random.default_rng(0).integers(X.shape[0], size=(2, SAMPLE_SIZE))
    rows, donors = (to_dense(X[each]) for each in indices)
    schema = model.columns.schema
    sources = np.arange(X.shape[1]) if schema is None else schema.sources

    def predict_replacing(*columns: int) -> Matrix:
        return predict_outputs(model, np.where(np.isin(sources, columns), donors, rows))

    original, columns = predict_replacing(), rank_columns(model, MAX_COLUMNS).tolist()
    variances = original.var(axis=0)
    variances[variances == 0] = np.inf
    changes = {column: predict_replacing(column) - original for column in columns}
    interactions = []
    for first, second in combinations(columns, 2):
        difference = predict_replacing(first, second) - original - changes[first] - changes[second]
        strength = float(np.mean(difference**2 / variances) / 4)
        if strength >= MIN_STRENGTH:
            interactions.append(Interaction(first, second, strength))
    return sorted(interactions, key=lambda interaction: -interaction.strength)
