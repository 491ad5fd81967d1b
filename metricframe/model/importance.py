"""The contribution of each column to the learned distance, averaged over rows."""

import numpy as np

from metricframe.kernel import AdditiveForm, Matrix, Vector
from metricframe.model.embedding import EmbeddingMap
from metricframe.preprocessing.feature_maps.encoder import TableEncoder

PERMUTATION_ROW_COUNT = 300
"""The sample size of a permutation importance, which gives a relative error of about 10%."""


def compute_importances(embedding_map: EmbeddingMap, feature_scales: Vector, X: Matrix) -> Vector:
    """Return each matrix column's fraction of the expected squared distance between two rows.

    `feature_scales` is each feature's standard deviation, and `X` a sample of training rows.
    """
    feature_map, components = embedding_map.feature_map, embedding_map.components
    if feature_map is None or isinstance(feature_map, TableEncoder):
        totals = np.einsum("ij,ij,j,j->j", components, components, feature_scales, feature_scales)
        if feature_map is not None:
            totals = np.bincount(feature_map.sources, totals, X.shape[1])
    elif (form := embedding_map.get_additive_form()) is not None:
        totals = _compute_term_variances(form, X)
    else:
        totals = _measure_permutations(embedding_map, X[:: 1 + len(X) // PERMUTATION_ROW_COUNT])
    return totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))


def _compute_term_variances(form: AdditiveForm, X: Matrix) -> Vector:
    """Return the variance of each column's term of the embedding."""
    basis = form.basis(X)
    basis = basis - basis.mean(axis=0)
    variances = np.zeros(X.shape[1])
    for column in np.unique(form.sources):
        is_own = form.sources == column
        functions, weights = basis[:, is_own], form.components[:, is_own]
        variances[column] = np.vdot(functions.T @ functions, weights.T @ weights)
    return variances.clip(0)


def _measure_permutations(embedding_map: EmbeddingMap, X: Matrix) -> Vector:
    """Return the total squared displacement of the rows when each column is permuted."""
    features, permuted = embedding_map.compute_features(X), np.random.default_rng(0).permutation(X)
    displacements = np.zeros(X.shape[1])
    for column in range(X.shape[1]):
        changed = X.copy()
        changed[:, column] = permuted[:, column]
        difference = embedding_map.compute_features(changed) - features
        displacements[column] = np.square(difference @ embedding_map.components.T).sum()
    return displacements
