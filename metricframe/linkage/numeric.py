"""Comparing a column of numbers, dates or vectors."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.linkage.base import EMBEDDING_WIDTH, ColumnComparator, compute_edit_similarity

VECTOR_AMPLITUDE = 20.0
"""A vector on which only matches agree counts in the embedding as a short title does."""


class Numbers(NamedTuple):
    """A column of numbers or dates."""

    numbers: Vector
    digits: pl.Series
    """As they are written, since a typo in a date or a postcode is a small edit at any distance."""


@dataclass(frozen=True, eq=False)
class NumberComparator(ColumnComparator):
    """Compares by absolute difference, relative difference and edit distance."""

    scale: float
    """A difference that is common among matches."""
    amplitude: float
    """The length of the column's term of the embedding."""

    @classmethod
    def fit(
        cls, columns: list[int], series: list[pl.Series], matches: Indices, non_matches: Indices
    ) -> tuple[Self, Numbers]:
        values = cls(columns, 1.0, 0.0).prepare(series)
        near, far = (np.ptp(values.numbers[pairs], axis=1) for pairs in (matches, non_matches))
        near, far = near[~np.isnan(near)], far[~np.isnan(far)]
        if not (len(near) and far.any()):
            return cls(columns, 1.0, 0.0), values
        scale = float(max(2 * np.quantile(near, 0.75), np.quantile(far[far > 0], 0.001) / 2))
        # The IDF of a value at this resolution, times the fraction of matches that share it.
        idf = -np.log((np.sum(far <= scale) + 1) / (len(far) + 1))
        return cls(columns, scale, float(idf * np.mean(near <= scale))), values

    def prepare(self, series: list[pl.Series]) -> Numbers:
        (column,) = series
        numbers = column.to_physical().cast(pl.Float64)
        written = column if column.dtype == pl.Datetime else numbers
        digits = written.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
        return Numbers(numbers.to_numpy(), digits.fill_null(""))

    def compare(self, values: Numbers, pairs: Indices, ignored_column: int) -> Matrix:
        first, second = values.numbers[pairs.T]
        difference = np.abs(first - second)
        relative = difference / (np.abs(first) + np.abs(second)).clip(np.finfo(float).tiny)
        edit_similarity = compute_edit_similarity(*map(values.digits.gather, pairs.T))
        features = np.c_[
            -np.log1p(2 * difference / self.scale), -np.sqrt(relative), edit_similarity
        ]
        features[np.isnan(difference) | (ignored_column in self.columns)] = np.nan
        return features

    def embed(self, values: Numbers, rows: slice) -> Matrix:
        """Return random Fourier features of a Gaussian kernel with length `scale`."""
        frequencies = np.random.default_rng(self.columns).normal(size=EMBEDDING_WIDTH // 2)
        phases = np.outer(values.numbers[rows] / self.scale, frequencies)
        features = np.nan_to_num(np.c_[np.cos(phases), np.sin(phases)])
        return features * (self.amplitude / np.sqrt(len(frequencies)))

    def build_keys(self, values: Numbers) -> Any:
        rows = np.flatnonzero(~np.isnan(values.numbers))
        distinct, keys = np.unique(values.numbers[rows], return_inverse=True)
        shape = len(values.numbers), len(distinct)
        return csr_array((np.ones(len(rows), np.float32), (rows, keys)), shape)


@dataclass(frozen=True, eq=False)
class VectorComparator(ColumnComparator):
    """Compares by the cosine about the training mean, and by Euclidean distance."""

    mean: Vector
    amplitude: float

    @classmethod
    def fit(
        cls, columns: list[int], series: list[pl.Series], matches: Indices, non_matches: Indices
    ) -> tuple[Self, Matrix]:
        vectors = _convert_to_array(series[0])
        mean = np.nansum(vectors, axis=0) / np.sum(~np.isnan(vectors), axis=0).clip(1)
        values = vectors - mean.astype(np.float32)
        cosines = np.nan_to_num(cls(columns, mean, 0.0).compare(values, matches, -1)[:, 0])
        return cls(columns, mean, VECTOR_AMPLITUDE * max(0.0, float(cosines.mean()))), values

    def prepare(self, series: list[pl.Series]) -> Matrix:
        return _convert_to_array(series[0]) - self.mean.astype(np.float32)

    def compare(self, values: Matrix, pairs: Indices, ignored_column: int) -> Matrix:
        first, second = values[pairs.T]
        cosines = np.vecdot(_scale_to_unit_length(first), _scale_to_unit_length(second))
        features = np.c_[cosines, -np.linalg.norm(first - second, axis=1)]
        return features * np.nan if ignored_column in self.columns else features

    def embed(self, values: Matrix, rows: slice) -> Matrix:
        generator = np.random.default_rng(self.columns)
        projection = generator.standard_normal((len(self.mean), EMBEDDING_WIDTH), np.float32)
        projected = np.nan_to_num(_scale_to_unit_length(values[rows])) @ projection
        return projected * (self.amplitude / np.sqrt(EMBEDDING_WIDTH))

    def build_keys(self, values: Matrix) -> Any:
        return csr_array((len(values), 0), dtype=np.float32)


def _convert_to_array(column: pl.Series) -> Matrix:
    return np.where(column.is_null().to_numpy()[:, None], np.nan, column.to_numpy()).astype("f4")


def _scale_to_unit_length(vectors: Matrix) -> Matrix:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(np.finfo("f4").tiny)
