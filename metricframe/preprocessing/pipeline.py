"""The maps from the schema's matrix to the columns on which the metric is solved."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from metricframe.geometry.affine import affine_transform
from metricframe.kernel import FittedFeatureMap, Matrix
from metricframe.preprocessing.reduction import Reducer
from metricframe.preprocessing.scaling import Scaler

MAX_SCALED_VALUE = 1e6
"""Scaled values are clipped here; larger squares would swamp all others in float32."""


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """A chain of column maps. The last two are affine, so they fold into `components_`."""

    feature_map: FittedFeatureMap | None
    scaler: Scaler
    reducer: Reducer | None

    @property
    def width(self) -> int:
        """The number of output columns."""
        return (self.reducer or self.scaler).width

    @property
    def n_supervised(self) -> int:
        """See `Reducer.n_supervised`."""
        return self.reducer.n_supervised if self.reducer else 0

    @cached_property
    def column_map(self) -> Matrix:
        """The linear part of the map from the unscaled features to the output columns."""
        return self.to_input_space(np.eye(self.width))

    def features(self, X: Matrix) -> Matrix:
        """Return the features that `components_` applies to."""
        return X if self.feature_map is None else self.feature_map.transform(X)

    def transform(self, X: Matrix) -> Matrix:
        """Return the rows as a loss receives them, in float64."""
        if self.reducer is None:
            rows = self.scaler.transform(self.features(X))
        elif issparse(X):
            rows = self._apply_to_sparse(self.reducer.transform, X)
        else:  # In one product, so that no scaled copy of the wide rows is made.
            rows = affine_transform(self.features(X), self.scaler.mean, self.column_map)
        limit = MAX_SCALED_VALUE * (self.scaler.spread * self.scaler.factors).max()
        return rows.clip(-limit, limit, out=rows)

    def unsupervised(self, transformed: Matrix) -> Matrix:
        """Return the columns that were not fitted to the targets, and so can validate them."""
        return transformed[:, : self.width - self.n_supervised]

    def residuals(self, X: Matrix) -> Matrix:
        """Return the reducer's residuals, in the units of `transform`."""
        assert self.reducer is not None
        if issparse(X):
            return self._apply_to_sparse(self.reducer.residuals, X)
        return self.reducer.residuals(self.scaler.transform(self.features(X)))

    def _apply_to_sparse(self, linear_map: Callable[[Matrix], Matrix], X: Matrix) -> Matrix:
        """Apply a map to the scaled, centered rows. Centering first would make them dense."""
        center = (self.scaler.mean * self.scaler.factors)[self.scaler.columns]
        return linear_map(self.scaler.scale(X)) - linear_map(center)

    def to_input_space(self, factor: Matrix, residual_gain: float = 0.0) -> Matrix:
        """Convert a factor on the output columns to one on the unscaled features."""
        if self.reducer is not None:
            factor = self.reducer.to_input_space(factor, residual_gain)
        return self.scaler.to_input_space(factor)
