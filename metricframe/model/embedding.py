"""The map from the schema's matrix to the space in which the learned distance is Euclidean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from metricframe.geometry import chunks
from metricframe.geometry.affine import affine_transform, unit_length
from metricframe.kernel import AdditiveForm, FittedFeatureMap, Indices, Matrix, Vector
from metricframe.neighbors.weighting import to_float32
from metricframe.preprocessing.sparse import to_dense
from metricframe.tasks.members import measure_distances

BLOCK_SIZE = 1 << 21
"""The number of feature values that are held in memory at once."""


@dataclass(frozen=True, eq=False)
class EmbeddingMap:
    """`(features(X) − mean) @ components.T`, with each row scaled to unit length if `normalize`."""

    feature_map: FittedFeatureMap | None
    mean: Vector
    components: Matrix
    normalize: bool = False

    @property
    def width(self) -> int:
        """The number of dimensions of the embedding."""
        return len(self.components)

    def compute_features(self, X: Any) -> Matrix:
        """Return the dense features of the rows `X`, before centering, with NaN imputed."""
        X = to_dense(X)
        if self.feature_map is None:
            return np.where(np.isnan(X), self.mean, X)
        return self.feature_map.transform(X)

    def embed(self, X: Any, dtype: type = np.float64, rows: Indices | None = None) -> Matrix:
        """Embed `X`, or `X[rows]`, a block at a time."""
        mean, components, normalize = self.mean, self.components, self.normalize
        if issparse(X) and self.feature_map is None:  # Centering first would make it dense.
            mapped = (X if rows is None else X[rows]) @ components.T - components @ mean
            return (unit_length(mapped) if normalize else mapped).astype(dtype)
        if self.feature_map is None:
            embedding = affine_transform(X, mean, components, dtype, rows, normalize)
            if not np.isnan(embedding[:, 0]).any():  # Otherwise, `X` has values to impute.
                return embedding
        embedding = np.empty((X.shape[0] if rows is None else len(rows), self.width), dtype)
        for block in chunks(len(embedding), max(1, BLOCK_SIZE // len(mean))):
            features = self.compute_features(X[block if rows is None else rows[block]])
            embedding[block] = affine_transform(features, mean, components, dtype, None, normalize)
        return embedding

    def embed_float32(self, X: Any, rows: Indices | None = None) -> Matrix:
        """Embed for a neighbor search: in float32, clipped so that squares cannot overflow."""
        with np.errstate(over="ignore"):
            return to_float32(self.embed(X, np.float32, rows))

    def measure_pairs(self, X: Any, members: Indices) -> Matrix:
        """Return the distance within each pair of `members`: rows of 2 or 4 indices into `X`."""
        rows, indices = np.unique(members, return_inverse=True)
        return measure_distances(self.embed(X, rows=rows), indices.reshape(members.shape))

    def measure_distance(self, u: Any, v: Any, squared: bool = False) -> float:
        """Return the distance between two single rows."""
        first, second = self.embed(np.array([to_dense(u).ravel(), to_dense(v).ravel()], float))
        return float(np.linalg.norm(first - second)) ** (2 if squared else 1)

    def get_additive_form(self) -> AdditiveForm | None:
        """Return the embedding as a sum over matrix columns, or `None` if the features mix them."""
        if self.feature_map is None:
            return AdditiveForm(self.compute_features, np.arange(len(self.mean)), self.components)
        return self.feature_map.get_additive_form(self.components)
