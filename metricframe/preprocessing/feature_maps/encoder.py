"""`features="linear"`: numbers unchanged, with one-hot categories and missing indicators."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from metricframe.kernel import (
    FeatureData,
    FeatureMap,
    FittedFeatureMap,
    Indices,
    Mask,
    Matrix,
    Vector,
    check_integer,
)
from metricframe.preprocessing.distribution import Distribution
from metricframe.preprocessing.feature_maps.base import (
    check_column_count,
    select_weighted_rows,
    transform_in_blocks,
)
from metricframe.preprocessing.imputation import compute_medians
from metricframe.preprocessing.serialization import State, read_array, read_indices

MIN_ROWS = 5
"""A category, or a missing indicator, in fewer rows than this gets no feature."""
SMALL_TABLE_FRACTION = 0.1
"""In a table of under 50 rows, this fraction of them suffices."""
MAX_CATEGORY_FEATURES = 512
"""The metric is still solved in seconds at this width."""
MISSING, NO_CODE = -1, -2
"""The code of a missing category, and a code that no value has."""


class Role(IntEnum):
    """What a feature encodes."""

    NUMBER = 0
    GAP = 1
    CATEGORY = 2
    OTHER = 3


class Feature(NamedTuple):
    """One output of a `TableEncoder`."""

    source: int
    role: Role
    fill: float = 0.0
    code: int = NO_CODE
    baseline: int = NO_CODE


@dataclass(frozen=True, eq=False)
class TableEncoder(FittedFeatureMap):
    """The fitted linear map. Its arrays have one entry per feature."""

    name = "linear"
    n_columns: int
    sources: Indices
    roles: Indices
    fills: Vector
    """The feature's value for a missing number, or for a category without a feature."""
    codes: Indices
    """The category for which the feature is 1."""
    baselines: Indices
    """The first category of two, which is coded as 0 and has no feature of its own."""

    @classmethod
    def of(cls, n_columns: int, features: Sequence[Feature]) -> Self:
        """Create the encoder with these features, sorted by column."""
        ordered = sorted(features, key=lambda feature: feature.source)
        table = np.array(ordered, dtype=float).reshape(-1, len(Feature._fields))
        sources, roles, codes, baselines = table[:, [0, 1, 3, 4]].T.astype(int)
        return cls(n_columns, sources, roles, table[:, 2].copy(), codes, baselines)

    @classmethod
    def from_format1(cls, category_counts: Sequence[int], fills: Vector) -> Self:
        """Create the encoder of a format 1 model, from each column's category count (0 if numeric).

        Every category has a feature, except the first of two. `fills` has a value for each.
        """
        features = []
        for source, count in enumerate(category_counts):
            if count == 0:
                features.append(Feature(source, Role.NUMBER))
            elif count == 2:
                features.append(Feature(source, Role.CATEGORY, code=1, baseline=0))
            else:
                features += [Feature(source, Role.CATEGORY, code=code) for code in range(count)]
        filled = [feature._replace(fill=x) for feature, x in zip(features, fills, strict=True)]
        return cls.of(len(category_counts), filled)

    @property
    def indicators(self) -> Mask:
        """The binary features. Standardizing one would let a rare category dominate."""
        return self.roles != Role.NUMBER

    def codes_missing(self, source: int) -> bool:
        """Whether a missing value in this column is distinguished from every other value."""
        is_marker = (self.roles == Role.GAP) | (self.codes == MISSING) | (self.baselines == MISSING)
        return bool(is_marker[self.sources == source].any())

    def transform(self, X: Matrix) -> Matrix:
        """Return the features: `X` itself, if it is all numeric and has no missing value."""
        check_column_count(X, self.n_columns)
        only_numbers = len(self.sources) == self.n_columns and not self.indicators.any()
        if only_numbers and not np.isnan(X.sum()):
            return X
        return transform_in_blocks(lambda rows: self.encode(rows.T).T, X, len(self.sources))

    def encode(self, columns: Matrix) -> Matrix:
        """Apply `transform` to a transposed block, and return the transposed features."""
        features = np.empty((len(self.sources), columns.shape[1]))
        numbers, missing = self.roles == Role.NUMBER, self.roles == Role.GAP
        values = columns[self.sources[numbers]]
        features[numbers] = np.where(np.isnan(values), self.fills[numbers, None], values)
        features[missing] = np.isnan(columns[self.sources[missing]])
        for source, own in self._features_by_categorical_column.items():
            codes = _impute_codes(columns[source])
            matches = codes == self.codes[own, None]
            is_coded = matches.any(axis=0) | (codes == self.baselines[own[0]])
            features[own] = np.where(is_coded, matches, self.fills[own, None])
        return features

    @cached_property
    def _features_by_categorical_column(self) -> dict[int, Indices]:
        coded = self.sources[np.isin(self.roles, (Role.CATEGORY, Role.OTHER))]
        return {source: np.flatnonzero(self.sources == source) for source in np.unique(coded)}

    def feature_names(
        self, names: Sequence[str], categories: Sequence[Sequence[str]] | None = None
    ) -> list[str]:
        """Return a name for each feature, from the column names and their categories."""

        def format_name(source: int, role: int, code: int) -> str:
            if role == Role.NUMBER:
                return names[source]
            if role == Role.GAP or code == MISSING:
                return f"{names[source]} is missing"
            if role == Role.OTHER:
                return f"{names[source]} is rare"
            return f"{names[source]}={categories[source][code] if categories else code}"

        return list(map(format_name, self.sources, self.roles, self.codes, strict=False))

    @classmethod
    def from_dict(cls, state: State) -> Self:
        n_columns = int(read_array(state, "n_columns", int))
        sources = read_indices(state, "sources", n_columns)
        return cls(
            n_columns,
            sources,
            read_indices(state, "roles", len(Role), len(sources)),
            read_array(state, "fills", float, len(sources)),
            read_array(state, "codes", int, len(sources)),
            read_array(state, "baselines", int, len(sources)),
        )


@dataclass
class Linear(FeatureMap):
    """Numeric columns unchanged, with one-hot categories and missing-value indicators.

    Args:
        max_category_features: The maximum number of one-hot features, over all columns.
    """

    fitted_type = TableEncoder
    is_linear = True
    max_category_features: int = MAX_CATEGORY_FEATURES

    def validate(self) -> None:
        check_integer("max_category_features", self.max_category_features)

    def estimate_width(self, data: FeatureData) -> int:
        return len(self.fit(data).sources) if data.categorical.any() else data.X.shape[1]

    def fit(self, data: FeatureData) -> TableEncoder:
        X, _, weights = select_weighted_rows(data)
        if data.weights is None:
            medians = compute_medians(X)
        else:
            medians = np.array([Distribution.of(column, weights).median() for column in X.T])
        numeric = np.flatnonzero(~data.categorical).tolist()
        features = [Feature(source, Role.NUMBER, medians[source]) for source in numeric]
        features += list_indicator_features(
            X, data.categorical, weights, self.max_category_features
        )
        return TableEncoder.of(X.shape[1], features)


def list_indicator_features(
    X: Matrix, categorical: Mask, weights: Vector, max_category_features: int
) -> list[Feature]:
    """List the missing indicators of numeric columns, and the most frequent categories."""
    total = weights.sum()
    min_count = min(MIN_ROWS, SMALL_TABLE_FRACTION * float(total))
    missing = np.isnan(X)
    features = [
        Feature(source, Role.GAP)
        for source in np.flatnonzero(missing.any(axis=0) & ~categorical).tolist()
        if min_count <= weights @ missing[:, source] <= total - min_count
    ]
    counts_by_column = {
        j: _count_categories(X[:, j], weights) for j in np.flatnonzero(categorical).tolist()
    }
    all_counts = np.array([count for _, counts in counts_by_column.values() for count in counts])
    ranks = np.argsort(np.argsort(-all_counts, kind="stable"))
    capacity = max_category_features - len(counts_by_column)  # One "other" feature per column.
    is_common = (all_counts >= min_count) & (ranks < capacity)
    for source, (codes, counts) in counts_by_column.items():
        common, is_common = np.split(is_common, [len(codes)])
        has_infrequent = bool(counts[~common].sum() >= min_count)
        features += _list_category_features(source, codes, common, has_infrequent)
    return features


def _list_category_features(
    source: int, codes: Indices, common: Mask, has_infrequent: bool
) -> list[Feature]:
    if len(codes) == 1 or not common.any():
        return []
    pair = codes if len(codes) == 2 else codes[common]
    if len(pair) == 2 and (len(codes) == 2 or not has_infrequent):
        # Any third value is equidistant from both.
        return [Feature(source, Role.CATEGORY, fill=0.5, code=pair[1], baseline=pair[0])]
    features = [Feature(source, Role.CATEGORY, code=code) for code in codes[common]]
    return [*features, Feature(source, Role.OTHER, fill=1.0)] if has_infrequent else features


def _impute_codes(column: Vector) -> Vector:
    return np.where(np.isnan(column), MISSING, column)


def _count_categories(column: Vector, weights: Vector) -> tuple[Indices, Vector]:
    codes, indices = np.unique(_impute_codes(column), return_inverse=True)
    return codes.astype(int), np.bincount(indices, weights).astype(float)
