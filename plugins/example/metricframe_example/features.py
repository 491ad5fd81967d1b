"""A feature map whose fitted state is plain arrays, so that it is saved with the model."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import (
    FeatureData,
    FeatureMap,
    FittedFeatureMap,
    Indices,
    Matrix,
    check_integer,
)


@dataclass(frozen=True, eq=False)
class RankFeatures(FittedFeatureMap):
    name = "ranks"
    sources: Indices
    quantiles: Matrix

    def transform(self, X: Matrix) -> Matrix:
        levels = np.linspace(0, 1, self.quantiles.shape[1])
        columns = zip(X.T[self.sources], self.quantiles, strict=True)
        ranks = np.column_stack([np.interp(values, knots, levels) for values, knots in columns])
        return np.nan_to_num(ranks, nan=0.5)


@dataclass
class Ranks(FeatureMap):
    """Each numeric column's empirical distribution function. Categories are omitted."""

    fitted_type = RankFeatures
    is_bounded = True
    scale = "none"
    n_quantiles: int = 20

    def validate(self) -> None:
        check_integer("n_quantiles", self.n_quantiles, low=2)

    def fit(self, data: FeatureData) -> RankFeatures:
        sources = np.flatnonzero(~data.categorical & ~np.isnan(data.X).all(axis=0))
        levels = np.linspace(0, 1, self.n_quantiles)
        return RankFeatures(sources, np.nanquantile(data.X[:, sources], levels, axis=0).T)
