"""`features="splines"`: numeric columns beside their linear spline basis, and indicators."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from metricframe.kernel import (
    DataError,
    FeatureData,
    FeatureMap,
    Indices,
    Mask,
    Matrix,
    Vector,
    check_integer,
)
from metricframe.preprocessing.distribution import Distribution
from metricframe.preprocessing.feature_maps.base import select_weighted_rows
from metricframe.preprocessing.feature_maps.curves import Curves
from metricframe.preprocessing.feature_maps.curves.basis import MAX_CATEGORY_FEATURES, CurveBasis
from metricframe.preprocessing.feature_maps.encoder import TableEncoder, list_indicator_features
from metricframe.preprocessing.serialization import State, read_indices

NUMBER, BASIS = 0, 1
"""The groups of features."""
TAIL_FRACTION = 0.02
"""A knot lies this far into each tail, where a rare class or an extreme target tends to be."""
EXTRAPOLATION = 1.0
"""A number is clipped this many times the range between the tail knots beyond them."""
MAX_SEGMENTS = 320
"""The spline segments of all columns together. A solver step is linear in the feature count."""
MIN_SEGMENTS = 2
CURVE_RIDGE = 3.0
"""It smooths a curve across segments that have few rows."""


@dataclass(frozen=True, eq=False)
class Splines(Curves):
    """Curves without scores. A clipped number is one long segment, scaled to unit variance."""

    name = "splines"
    feature_groups: Indices

    @property
    def groups(self) -> Indices:
        return self.feature_groups

    def transform(self, X: Matrix) -> Matrix:
        features = self.basis.transform(X)
        features *= self.scales
        return features

    def fit_curves(self, X: Matrix, effects: Matrix) -> Self:
        """Return the map with the additive model that best reproduces `effects` on the rows `X`."""
        features = self.transform(X)
        mean, intercept = features.mean(axis=0), effects.mean(axis=0)
        features -= mean
        gram = features.T @ features + CURVE_RIDGE * np.eye(len(mean))
        coef = np.linalg.solve(gram, features.T @ (effects - intercept)).T * self.scales
        classes = np.arange(len(coef) if len(coef) > 1 else 0)
        return replace(
            self, mean=mean / self.scales, coef=coef, intercept=intercept, classes=classes
        )

    def list_knots(self, column: int) -> Vector:
        knots = self.basis.grid(column)
        if column in self.basis.ramp_sources:  # The outer two are the bounds of extrapolation.
            margin = np.ptp(knots) * EXTRAPOLATION / (1 + 2 * EXTRAPOLATION)
            return np.unique(np.r_[knots[0] + margin, knots[1:-1], knots[-1] - margin])
        return knots

    @classmethod
    def from_dict(cls, state: State) -> Self:
        curves = Curves.from_dict(state)
        groups = read_indices(state, "feature_groups", BASIS + 1, len(curves.scales))
        return cls(**vars(curves), feature_groups=groups)


@dataclass
class SplineMap(FeatureMap):
    """Clipped, standardized numbers and their linear spline basis, with knots at quantiles.

    Args:
        segments: The spline segments per column. Wide tables get fewer, or none. A column with
            up to twice this many values has a knot at each.
    """

    fitted_type = Splines
    is_bounded = True
    scale = "none"
    needs_reduction = False
    segments: int = 16

    def validate(self) -> None:
        check_integer("segments", self.segments, 0)

    def estimate_width(self, data: FeatureData) -> int:
        numeric_count = int(np.count_nonzero(~data.categorical))
        return data.X.shape[1] + min(MAX_SEGMENTS, self.segments * numeric_count)

    def fit(self, data: FeatureData) -> Splines:
        X, _, weights = select_weighted_rows(data)
        features = list_indicator_features(X, data.categorical, weights, MAX_CATEGORY_FEATURES)
        is_embedding = data.is_embedding
        if is_embedding is None:
            is_embedding = np.zeros(X.shape[1], bool)
        distributions = {
            source: distribution
            for source in np.flatnonzero(~data.categorical).tolist()
            if len((distribution := Distribution.of(X[:, source], weights)).values) > 1
        }
        value_counts = [len(d.values) for j, d in distributions.items() if not is_embedding[j]]
        segment_count = self._count_segments(np.array(value_counts))
        medians, scales = np.zeros((2, X.shape[1]))
        segments: list[tuple[int, float, float, int]] = []
        for source, distribution in distributions.items():
            medians[source] = distribution.median()
            low, high, scales[source] = _find_bounds(distribution)
            segments.append((source, low, high, NUMBER))
            if segment_count and not is_embedding[source] and len(distribution.values) > 2:
                knots = np.unique(_place_knots(distribution, segment_count).clip(low, high))
                segments += [(source, *ends, BASIS) for ends in pairwise(knots)]
        if not segments and not features:
            raise DataError("Every column is constant, so there is nothing to learn.")
        if data.column_sources is not None:
            _share_scales(scales, data.column_sources, is_embedding)

        table = np.array(segments, dtype=float).reshape(-1, 4)
        sources, groups = table[:, [0, 3]].T.astype(int)
        ends, no_scores = table[:, 1:3].copy(), np.zeros((0, 1))
        encoder = TableEncoder.of(X.shape[1], features)
        basis = CurveBasis(encoder, medians, sources, ends, np.zeros(0, int), no_scores, no_scores)
        heights = np.where(groups == NUMBER, (ends[:, 1] - ends[:, 0]) / scales[sources], 1)
        order = np.argsort(np.r_[sources, encoder.sources], kind="stable")
        padding = 0, len(features)
        no_rows = np.zeros((0, len(order)))
        return Splines(
            basis,
            mean=np.zeros(len(order)),
            scales=np.pad(heights, padding, constant_values=1)[order],
            score_matrix=no_rows,
            coef=no_rows,
            intercept=np.zeros(0),
            classes=np.zeros(0, int),
            feature_groups=np.pad(groups, padding, constant_values=BASIS)[order],
        )

    def _count_segments(self, value_counts: Indices) -> int:
        """The most segments per column that keep the total within `MAX_SEGMENTS`."""
        limits = value_counts[value_counts > 2] - 1
        for count in range(self.segments, MIN_SEGMENTS - 1, -1):
            if np.where(limits < 2 * count, limits, count).sum() <= MAX_SEGMENTS:
                return count
        return 0


def _find_bounds(distribution: Distribution) -> tuple[float, float, float]:
    """The values at which a number is clipped, and its standard deviation once it is."""
    values, fractions = distribution.values, np.diff(distribution.cumulative, prepend=0)
    low, high = distribution.quantiles(np.array([TAIL_FRACTION, 1 - TAIL_FRACTION]))
    if low == high:  # Nearly constant: the tails are those of the other values.
        low, high = np.quantile(values, [TAIL_FRACTION, 1 - TAIL_FRACTION])
    margin = EXTRAPOLATION * (high - low)
    # In units of the range, so that no square overflows.
    clipped = (values.clip(low - margin, high + margin) - low) / (high - low)
    variance = fractions @ np.square(clipped - fractions @ clipped)
    return low - margin, high + margin, np.sqrt(variance) * (high - low)


def _place_knots(distribution: Distribution, segment_count: int) -> Vector:
    if len(distribution.values) <= 2 * segment_count:
        return distribution.values
    if segment_count < 6:
        return distribution.quantiles(np.linspace(0, 1, segment_count + 1))
    levels = np.r_[TAIL_FRACTION, 1 - TAIL_FRACTION, np.linspace(0, 1, segment_count - 1)]
    return distribution.quantiles(levels)


def _share_scales(scales: Vector, column_sources: Indices, is_embedding: Mask) -> None:
    """Give the axes of each embedding one scale, at which they total the variance of √width."""
    for column in np.unique(column_sources[is_embedding]):
        axes = is_embedding & (column_sources == column)
        scales[axes] = np.linalg.norm(scales[axes]) / axes.sum() ** 0.25
