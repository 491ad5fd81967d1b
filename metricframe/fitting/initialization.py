"""The metric that a user gives as `init`, as a map on the rows of a new fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from metricframe.kernel import DataError, FittedFeatureMap, Indices, Matrix, SettingError
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.types.categories import Category
from metricframe.preprocessing.columns.types.unused import Unused
from metricframe.preprocessing.sparse import to_dense


@dataclass(frozen=True, eq=False)
class Start:
    """A factor on some features of the columns that it was made for."""

    factor: Matrix
    n_columns: int
    feature_map: FittedFeatureMap | None = None
    schema: Schema | None = None
    positions: Indices | None = None
    """Where each of its columns is in the new rows, if they go by name; -1 if absent."""
    codes: Mapping[int, Indices] = field(default_factory=dict)
    """For each of its columns of categories, its own code for each new code."""

    @classmethod
    def of(cls, init: Any) -> Self:
        """From a fitted estimator, or from a matrix like its `components_`."""
        if hasattr(init, "components_") and hasattr(init, "distance_scale_"):
            factor = init.components_ / init.distance_scale_  # At the size that the solver left.
            return cls(factor, init.model_.columns.matrix_width, init.feature_map_, init.schema_)
        if isinstance(init, str) and init.startswith("<"):
            raise SettingError(
                f"init was a {init[1:-1]}, which a model file or a config only names. "
                "Set init to that model again, or to None."
            )
        try:
            factor = np.array(init, dtype=float)
        except TypeError, ValueError:
            factor = np.empty(0)
        if factor.ndim != 2 or not np.isfinite(factor).all() or not factor.any():
            raise SettingError(
                "init must be a fitted metricframe model, or a finite matrix that is not all "
                "zeros, with a column for each column of X."
            )
        return cls(factor, factor.shape[1])

    def for_columns(self, schema: Schema | None, n_columns: int) -> Self:
        """The same map, for rows of these columns. Two frames' columns are matched by name."""
        if self.schema is None or schema is None:
            if any(each is not None and each.needs_frame for each in (self.schema, schema)):
                raise DataError(
                    "With typed columns, init must be a model of a frame, and X a frame."
                )
            if n_columns != self.n_columns:
                raise DataError(f"init is for {self.n_columns} columns, but X has {n_columns}.")
            return self
        for column in self.schema.columns:
            if not isinstance(column, Unused) and column.name not in schema.names:
                raise DataError(f"init needs the column {column.name!r}, which X lacks.")
        # The axes and scores of two fits' encoders are unrelated, so they count as missing.
        indices = {name: index for index, name in enumerate(schema.matrix_names)}
        positions = np.array([indices.get(name, -1) for name in self.schema.matrix_names])
        positions[self.schema.is_fitted_output] = -1
        if (positions < 0).all():
            raise DataError("init cannot be a model of text alone, whose encoding is refitted.")
        codes = {}
        for own in np.flatnonzero(positions >= 0).tolist():
            old = self.schema.columns[self.schema.sources[own]]
            new = schema.columns[schema.sources[positions[own]]]
            if isinstance(old, Category) and isinstance(new, Category):
                known = {category: code for code, category in enumerate(old.categories)}
                unseen = len(old.categories)
                codes[own] = np.array([known.get(each, unseen) for each in new.categories], np.intp)
            elif isinstance(old, Unused) or isinstance(new, Unused):
                positions[own] = -1
            elif isinstance(old, Category) or isinstance(new, Category):
                raise DataError(f"Column {old.name!r} is categorical in only one of init and X.")
        return replace(self, positions=positions, codes=codes)

    def embed(self, X: Any) -> Matrix:
        """The rows in this metric, but for a shift."""
        if self.positions is not None:
            X = np.where(self.positions < 0, np.nan, X[:, self.positions])
        for column, codes in self.codes.items():
            is_present = ~np.isnan(X[:, column])
            X[is_present, column] = codes[X[is_present, column].astype(np.intp)]
        if self.feature_map is not None:
            X = self.feature_map.transform(to_dense(X))
        elif not issparse(X) and (missing := np.isnan(X)).any():
            means = np.nansum(X, axis=0) / (~missing).sum(axis=0).clip(1)
            X = np.where(missing, means, X)
        return X @ self.factor.T

    def factor_on(self, X: Any, preprocessed: Matrix) -> Matrix:
        """The factor on the `preprocessed` rows that best reproduces this metric among them.

        It does so exactly unless the preprocessing has lost something that the metric uses.
        """
        embedded, centered = self.embed(X), preprocessed - preprocessed.mean(axis=0)
        products = centered.T @ (embedded - embedded.mean(axis=0))
        return np.linalg.lstsq(centered.T @ centered, products)[0].T
