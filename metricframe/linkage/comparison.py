"""Whole records: the features of a pair, the embedding and the blocking keys."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import hstack

from metricframe.geometry import chunks, in_threads
from metricframe.geometry.affine import unit_length
from metricframe.kernel import DataError, Indices, Mask, Matrix, Vector
from metricframe.linkage.base import EMBEDDING_WIDTH, ColumnComparator
from metricframe.linkage.numeric import NumberComparator, VectorComparator
from metricframe.linkage.overlap import MAX_TEXT_COLUMNS
from metricframe.linkage.text import TextComparator
from metricframe.preprocessing.columns.schema import Schema

BLOCK_ROWS = 8192
SAMPLE_PAIRS = 5000
"""The matches, and the random pairs, from which the columns' scales and weights are estimated."""
NUMERIC_COMPARATORS: dict[str, type[ColumnComparator]] = {
    "number": NumberComparator,
    "date": NumberComparator,
    "duration": NumberComparator,
    "vector": VectorComparator,
}
"""By the kind of column."""


class Records(NamedTuple):
    """A table, as each comparator has prepared it."""

    row_count: int
    values: list[Any]

    @property
    def shape(self) -> tuple[int]:
        return (self.row_count,)


@dataclass(frozen=True, eq=False)
class RecordComparator:
    """The comparators of all columns."""

    comparators: list[ColumnComparator]
    neutral_features: Vector | None = None
    """What is imputed for a missing feature: the midpoint of matches and non-matches."""

    @classmethod
    def fit(
        cls, schema: Schema, series: list[pl.Series], matches: Indices, seed: int
    ) -> tuple[Self, Records]:
        """Return the comparator, still without `neutral_features`, and the prepared table."""
        generator, row_count = np.random.default_rng(seed), len(series[0])
        samples = (
            generator.permutation(matches)[:SAMPLE_PAIRS],
            generator.integers(row_count, size=(SAMPLE_PAIRS, 2)),
        )
        text = [index for index, kind in enumerate(schema.kinds) if kind == "text"]
        if len(text) > MAX_TEXT_COLUMNS:
            raise DataError(
                f"X has {len(text)} text columns, and the limit for records is "
                f"{MAX_TEXT_COLUMNS}. Drop or concatenate some."
            )
        fitted: list[tuple[ColumnComparator, Any]] = [
            NUMERIC_COMPARATORS[kind].fit([index], [series[index]], *samples)
            for index, kind in enumerate(schema.kinds)
            if kind in NUMERIC_COMPARATORS
        ]
        fitted.append(TextComparator.fit(text, [series[index] for index in text], *samples))
        comparators, values = map(list, zip(*fitted, strict=True))
        return cls(comparators), Records(row_count, values)

    def fit_neutral_features(self, features: Matrix, is_match: Mask) -> Self:
        """Return a copy whose imputed features favor neither label."""
        means = [
            np.ma.masked_invalid(features[rows]).mean(axis=0) for rows in (is_match, ~is_match)
        ]
        return replace(self, neutral_features=np.ma.stack(means).mean(axis=0).filled(0))

    def prepare(self, series: list[pl.Series]) -> Records:
        """Prepare the parsed columns of a table."""
        values = [each.prepare([series[i] for i in each.columns]) for each in self.comparators]
        return Records(len(series[0]), values)

    def compare(self, records: Records, pairs: Indices, ignored_column: int = -1) -> Matrix:
        """Return the features of each pair of rows, with NaN where a value is missing."""
        parts = zip(self.comparators, records.values, strict=True)
        blocks = [each.compare(values, pairs, ignored_column) for each, values in parts]
        return np.hstack(blocks, dtype=float)

    def impute(self, features: Matrix) -> Matrix:
        """Replace each missing feature by its neutral value."""
        assert self.neutral_features is not None
        return np.where(np.isnan(features), self.neutral_features, features)

    def embed(self, records: Records) -> Matrix:
        """Return float32 unit vectors, whose cosines approximate those of weighted TF-IDF."""
        embedding = np.zeros((records.row_count, EMBEDDING_WIDTH), np.float32)

        def embed_block(rows: slice) -> None:
            for comparator, values in zip(self.comparators, records.values, strict=True):
                embedding[rows] += comparator.embed(values, rows)
            embedding[rows] = unit_length(embedding[rows])

        in_threads(embed_block, chunks(len(embedding), BLOCK_ROWS))
        return embedding

    def build_keys(self, records: Records) -> Any:
        """Return a CSR array of row by token or exact value."""
        parts = zip(self.comparators, records.values, strict=True)
        return hstack([each.build_keys(values) for each, values in parts], "csr")
