"""Comparing the text columns of two records, within each column and across columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.linkage import overlap
from metricframe.linkage.base import (
    EMBEDDING_WIDTH,
    MAX_EDIT_LENGTH,
    ColumnComparator,
    compute_edit_similarity,
)
from metricframe.linkage.tokens import TokenTable
from metricframe.preprocessing.columns.tfidf import Vocabulary
from metricframe.preprocessing.columns.types.base import mix_bits

MIN_TERM_COUNT, MAX_TERMS = 2, 1 << 17
"""Rarer terms are not stored. They still match each other, with the highest IDF."""
MIN_ELSEWHERE_COVERAGE = 0.7
"""Where the other value is missing, finding this much in other columns is evidence of a match."""


@dataclass(frozen=True, eq=False)
class WeightedTokens:
    """A table's tokens and n-grams, with the IDF that they had in training."""

    table: TokenTable
    token_idf: Vector
    ngram_idf: Vector
    column_weights: Vector

    @cached_property
    def rows(self) -> Any:
        """A CSR array of row by token, holding the column weights."""
        return self.table.build_row_matrix(self.column_weights)

    @cached_property
    def prefixes(self) -> pl.Series:
        """The strings whose edit distance is measured."""
        return self.table.strings.str.replace_all(" ", "").str.head(MAX_EDIT_LENGTH)

    @cached_property
    def token_vectors(self) -> Any:
        """Each token's n-grams, hashed with random signs to a vector of about its IDF in length."""
        bits = mix_bits(self.table.ngram_hashes.astype(np.uint64))
        signed_idf = np.where(bits >> np.uint64(63), self.ngram_idf, -self.ngram_idf)
        structure = signed_idf, (bits % EMBEDDING_WIDTH).astype(int), np.arange(len(bits) + 1)
        hashing = csr_array(structure, (len(bits), EMBEDDING_WIDTH))
        norms = np.sqrt(self.table.ngrams.power(2) @ self.ngram_idf**2)
        return csr_array(diags_array(self.token_idf / norms) @ self.table.ngrams @ hashing)


@dataclass(frozen=True, eq=False)
class TextComparator(ColumnComparator):
    """All text, code and category columns together, since a token may be in any of them."""

    tokens: Vocabulary
    ngrams: Vocabulary
    column_weights: Vector
    """For the embedding: higher where matches agree, and lower for long values."""

    @classmethod
    def fit(
        cls, columns: list[int], series: list[pl.Series], matches: Indices, non_matches: Indices
    ) -> tuple[Self, WeightedTokens]:
        table, weights = TokenTable.from_columns(series), np.ones(len(series))
        token_counts = table.build_row_matrix(weights).sign().sum(axis=0)
        limits = len(series[0]), MIN_TERM_COUNT, MAX_TERMS
        comparator = cls(
            columns,
            Vocabulary.fit(*_sort_by_hash(table.token_hashes, token_counts), *limits),
            Vocabulary.fit(table.ngram_hashes, table.ngrams.sign().T @ token_counts, *limits),
            weights,
        )
        statistics = _measure(comparator._weigh(table), matches, -1)
        own_weights = statistics[..., overlap.WEIGHT].sum(axis=(0, 1))
        agreement = statistics[..., overlap.ANY_COLUMN].sum(axis=(0, 1)) / own_weights.clip(1)
        lengths = table.token_counts.sum(axis=0) / np.sign(table.token_counts).sum(axis=0).clip(1)
        comparator = replace(comparator, column_weights=agreement / lengths.clip(1) ** 0.25)
        return comparator, comparator._weigh(table)

    def prepare(self, series: list[pl.Series]) -> WeightedTokens:
        return self._weigh(TokenTable.from_columns(series))

    def compare(self, values: WeightedTokens, pairs: Indices, ignored_column: int) -> Matrix:
        ignored = self.columns.index(ignored_column) if ignored_column in self.columns else -1
        statistics = _measure(values, pairs, ignored)
        weights = statistics[..., overlap.WEIGHT]
        has_both = (weights > 0).all(axis=1, keepdims=True)
        is_found = statistics[..., overlap.ANY_COLUMN] > MIN_ELSEWHERE_COVERAGE * weights
        statistics *= (has_both | is_found)[..., None]

        indices = pairs[:, :, None] * len(self.columns) + np.arange(len(self.columns))
        first, second = (values.prefixes.gather(indices[:, side].ravel()) for side in (0, 1))
        edit_similarity = compute_edit_similarity(first, second).reshape(len(pairs), -1)
        with np.errstate(invalid="ignore"):  # 0 / 0 is NaN, which stands for no evidence.
            by_column = _describe_columns(statistics, has_both)
            by_record = _describe_records(statistics)
        return np.hstack([*by_column, np.where(has_both[:, 0], edit_similarity, np.nan), by_record])

    def embed(self, values: WeightedTokens, rows: slice) -> Matrix:
        embedding: Matrix = (values.rows[rows] @ values.token_vectors).toarray()
        return embedding

    def build_keys(self, values: WeightedTokens) -> Any:
        return values.rows

    def _weigh(self, table: TokenTable) -> WeightedTokens:
        token_idf = self.tokens.align(table.token_hashes)[0]
        # A token that every row has, whose IDF is 1, should be almost no evidence.
        token_idf = token_idf - np.float32(0.9)
        ngram_idf = self.ngrams.align(table.ngram_hashes)[0]
        return WeightedTokens(table, token_idf, ngram_idf, self.column_weights)


def _sort_by_hash(hashes: Any, counts: Vector) -> tuple[Any, Vector]:
    order = np.argsort(hashes)
    return hashes[order], counts[order]


def _measure(values: WeightedTokens, pairs: Indices, ignored_column: int) -> Matrix:
    table = values.table
    statistics: Matrix = overlap.measure_overlap(
        np.ascontiguousarray(pairs, np.int64),
        table.column_count,
        ignored_column,
        table.value_starts,
        table.value_tokens,
        values.token_idf,
        table.is_code,
        table.is_quantity,
        table.ngrams.indptr,
        table.ngrams.indices,
        values.ngram_idf,
    )
    return statistics


def _order_directions(values: Matrix) -> list[Matrix]:
    """Return the lower and the higher of the two directions, which makes a feature symmetric."""
    return [np.fmin(values[:, 0], values[:, 1]), np.fmax(values[:, 0], values[:, 1])]


def _describe_columns(statistics: Matrix, has_both: Any) -> list[Matrix]:
    """Return features of shape `(pairs, columns)`."""
    fractions = statistics / statistics[..., overlap.WEIGHT, None]
    shared = np.where(statistics[..., overlap.WEIGHT] > 0, statistics[..., overlap.SHARED], np.nan)
    return [
        *_order_directions(np.where(has_both, fractions[..., overlap.EXACT], np.nan)),
        *_order_directions(fractions[..., overlap.ANY_COLUMN]),
        np.log1p(_order_directions(shared)[1]),
    ]


def _describe_records(statistics: Matrix) -> Matrix:
    """Return the features of all columns together."""
    sums, maxima = statistics.sum(axis=2).T, statistics.max(axis=2).T
    weight, code_weight = sums[overlap.WEIGHT], sums[overlap.CODE_WEIGHT]
    present = weight / weight
    features = [
        sums[overlap.SAME_COLUMN] / weight,
        sums[overlap.ANY_COLUMN] / weight,
        np.log1p(sums[overlap.SHARED]) * present,
        -np.log1p(weight - sums[overlap.ANY_COLUMN]) * present,
        -maxima[overlap.MAX_UNSHARED] * present,
        sums[overlap.CODE_COVERED] / code_weight,
        maxima[overlap.MAX_CODE_COVERAGE] * code_weight / code_weight,
        sums[overlap.QUANTITY_COVERED] / sums[overlap.QUANTITY_WEIGHT],
    ]
    return np.column_stack([each for values in features for each in _order_directions(values.T)])
