"""The basis of the additive model: linear splines, a normal score and indicators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import ndtr

from metricframe.kernel import DataError, Indices, Mask, Matrix, Vector
from metricframe.kernel.features import serialize_fields
from metricframe.preprocessing.distribution import Distribution
from metricframe.preprocessing.feature_maps.base import check_column_count, transform_in_blocks
from metricframe.preprocessing.feature_maps.encoder import (
    NO_CODE,
    Role,
    TableEncoder,
    list_indicator_features,
)
from metricframe.preprocessing.serialization import (
    State,
    read_array,
    read_indices,
)

KNOT_PERCENTILES = (
    (0, 2, 10, 30, 50, 70, 90, 98, 100),
    (0, 10, 50, 90, 100),
    (0, 50, 100),
    (0, 100),
)
"""From fine to coarse. Knots are denser in the tails, where a rare class tends to lie."""
MIN_ROWS_PER_SEGMENT = 10
"""The minimum number of rows per spline segment."""
TARGET_WIDTH = 600
"""Knots are thinned to stay within this width, since fit time is quadratic in it."""
MAX_WIDTH = 1024
"""Rows that exceed this width on the coarsest knots are embeddings or images."""
MAX_CATEGORY_FEATURES = 300
"""Half of `TARGET_WIDTH`, which leaves the other half to the splines."""
SCORE_LEVELS = np.r_[0, ndtr(np.linspace(-3, 3, 31)), 1]
"""The quantiles between which a normal score is interpolated, 0.2 deviations apart."""
SCORE_WEIGHT = 0.5
"""Gives a normal score the standard deviation of a step at the median."""
CATEGORY_WEIGHT = 0.5**0.5
"""Two categories differ in two features. This puts them 1 apart, like the ends of a segment."""
SAMPLE_ROWS = 1000
"""The sample size from which distinct values are counted."""


@dataclass(frozen=True, eq=False)
class CurveBasis:
    """Bounded functions of one column each, with each column's functions side by side."""

    indicators: TableEncoder
    medians: Vector
    """For each column, the value that is imputed for a missing number."""
    ramp_sources: Indices
    ramp_ends: Matrix
    """For each spline segment, the values at which it leaves 0 and reaches 1."""
    score_sources: Indices
    score_knots: Matrix
    score_heights: Matrix

    @classmethod
    def fit(cls, X: Matrix, categorical: Mask, weights: Vector) -> Self:
        """Place the knots at quantiles of these rows."""
        indicators, levels, width = plan_basis(X, categorical, weights)
        if width > MAX_WIDTH:
            raise DataError(
                f"Curves on these {X.shape[1]:,} columns need {width:,} features, and the limit "
                f"is {MAX_WIDTH:,}. Use features='linear', or pass fewer columns."
            )
        medians = np.zeros(X.shape[1])
        ramp_sources, ramp_ends, score_sources, score_knots, score_heights = [], [], [], [], []
        for source in np.flatnonzero(~categorical):
            distribution = Distribution.of(X[:, source], weights)
            if len(distribution.values) < 2:
                continue
            medians[source] = distribution.median()
            knots = np.unique(distribution.quantiles(levels))
            ramp_sources += [source] * (len(knots) - 1)
            ramp_ends += list(np.column_stack([knots[:-1], knots[1:]]))
            if len(distribution.values) > 2:
                score_sources.append(source)
                score_knots.append(distribution.quantiles(SCORE_LEVELS))
                score_heights.append(SCORE_WEIGHT * distribution.normal_scores(score_knots[-1]))
        return cls(
            indicators,
            medians,
            np.array(ramp_sources, dtype=int),
            np.array(ramp_ends, dtype=float).reshape(-1, 2),
            np.array(score_sources, dtype=int),
            np.array(score_knots, dtype=float).reshape(-1, len(SCORE_LEVELS)),
            np.array(score_heights, dtype=float).reshape(-1, len(SCORE_LEVELS)),
        )

    @cached_property
    def sources(self) -> Indices:
        """For each basis function, the column that it depends on."""
        return self._sources_by_kind[self._order]

    @property
    def _sources_by_kind(self) -> Indices:
        return np.concatenate([self.ramp_sources, self.score_sources, self.indicators.sources])

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self._sources_by_kind, kind="stable")

    def transform(self, X: Matrix, dtype: DTypeLike = float) -> Matrix:
        """Return the value of each basis function for each row."""
        check_column_count(X, len(self.medians))
        return transform_in_blocks(lambda rows: self.evaluate(rows).T, X, len(self.sources), dtype)

    def evaluate(self, rows: Matrix) -> Matrix:
        """Return the transpose of `transform`, for one row block."""
        columns = np.array(rows.T, dtype=float, order="C")
        functions = np.empty((len(self.sources), len(rows)))
        kinds = np.cumsum([len(self.ramp_sources), len(self.score_sources)])
        ramp_indices, score_indices, indicator_indices = np.split(np.argsort(self._order), kinds)

        is_single = (self.indicators.roles == Role.GAP) | (self.indicators.baselines != NO_CODE)
        heights = np.where(is_single, 1, CATEGORY_WEIGHT)
        functions[indicator_indices] = self.indicators.encode(columns) * heights[:, None]

        np.copyto(columns, self.medians[:, None], where=np.isnan(columns))
        low, high = self.ramp_ends[:, :1], self.ramp_ends[:, 1:]
        ramps = columns[self.ramp_sources]
        ramps -= low
        ramps *= 1 / (high - low)
        functions[ramp_indices] = ramps.clip(0, 1, out=ramps)

        scores = (score_indices, self.score_sources, self.score_knots, self.score_heights)
        for index, source, knots, heights in zip(*scores, strict=True):
            functions[index] = np.interp(columns[source], knots, heights)
        return functions

    def grid(self, source: int) -> Vector:
        """Return a column's knots, or the codes of its encoded categories."""
        own = self.indicators.sources == source
        codes = np.r_[self.indicators.codes[own], self.indicators.baselines[own]]
        ramp_ends = self.ramp_ends[self.ramp_sources == source].ravel()
        score_knots = self.score_knots[self.score_sources == source].ravel()
        return np.unique(np.r_[codes[codes >= 0], ramp_ends, score_knots])

    def to_dict(self) -> State:
        return serialize_fields(self)

    @classmethod
    def from_dict(cls, state: State) -> Self:
        indicators = TableEncoder.from_dict(state["indicators"])
        medians = read_array(state, "medians", float, indicators.n_columns)
        ramp_sources = read_indices(state, "ramp_sources", len(medians))
        ramp_ends = read_array(state, "ramp_ends", float, len(ramp_sources), 2)
        score_sources = read_indices(state, "score_sources", len(medians))
        knots = read_array(state, "score_knots", float, len(score_sources), None)
        heights = read_array(state, "score_heights", float, *knots.shape)
        if (np.diff(ramp_ends) <= 0).any() or (np.diff(knots) < 0).any() or not knots.shape[1]:
            raise ValueError("the knots of its curves are out of order")
        return cls(indicators, medians, ramp_sources, ramp_ends, score_sources, knots, heights)


def plan_basis(X: Matrix, categorical: Mask, weights: Vector) -> tuple[TableEncoder, Vector, int]:
    """Return the indicators, the finest affordable knot levels, and the approximate width."""
    features = list_indicator_features(X, categorical, weights, MAX_CATEGORY_FEATURES)
    sample = np.sort(X[:: max(1, len(X) // SAMPLE_ROWS)].T[~categorical])
    steps = (np.diff(sample) > 0).sum(axis=1)
    for percentiles in KNOT_PERCENTILES:
        ramps = len(percentiles) - 1
        width = len(features) + np.minimum(steps, ramps).sum() + (steps > 1).sum()
        if width <= TARGET_WIDTH and MIN_ROWS_PER_SEGMENT * ramps <= weights.sum():
            break
    return TableEncoder.of(X.shape[1], features), np.array(percentiles) / 100, int(width)
