"""The text columns of a table, as tokens that all columns share, and the tokens' n-grams."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from metricframe.kernel import Indices, Mask, Vector
from metricframe.preprocessing.columns.parsing.missing import clean_quantities
from metricframe.preprocessing.columns.tfidf import TermCounts, normalize_text

SEPARATOR = r"[,;|@_()\[\]]"
"""Other punctuation is deleted, so that "NP-FH50" and "npfh50" are one token."""
MIN_CODE_LENGTH = 5
"""A token with a digit is a code, such as a model number, from this length, and else a quantity."""


@dataclass(frozen=True, eq=False)
class TokenTable:
    """The value of row `i` in column `c` is `strings[i * column_count + c]`."""

    column_count: int
    strings: pl.Series
    """Normalized, and empty where a value is missing."""
    value_starts: Indices
    value_tokens: Indices
    """With `value_starts`, the CSR structure of each value's distinct tokens."""
    token_hashes: NDArray[np.int64]
    is_code: Mask
    is_quantity: Mask
    ngrams: Any
    """A CSR array of token by character n-gram."""
    ngram_hashes: NDArray[np.int64]

    @classmethod
    def from_columns(cls, columns: list[pl.Series]) -> Self:
        """Tokenize string columns of equal length."""
        order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
        strings = pl.concat(list(map(_normalize_strings, columns))).gather(order)
        lists = strings.str.extract_all(r"\S+").list.unique(maintain_order=True)
        flat = lists.explode().drop_nulls()
        tokens = flat.unique().sort()
        terms = TermCounts.from_strings(tokens)
        has_digit = tokens.str.contains(r"\d").to_numpy()
        is_long = (tokens.str.len_chars() >= MIN_CODE_LENGTH).to_numpy()
        return cls(
            len(columns),
            strings,
            np.r_[0, lists.list.len().to_numpy().cumsum()].astype(np.int64),
            flat.rank("dense").to_numpy().astype(np.int64) - 1,
            terms.string_hashes.view(np.int64),
            has_digit & is_long,
            has_digit & ~is_long,
            csr_array(terms.tokens @ terms.ngrams.matrix),
            terms.ngrams.hashes,
        )

    @property
    def token_counts(self) -> Indices:
        """The number of tokens in each value, with shape `(rows, columns)`."""
        return np.diff(self.value_starts).reshape(-1, self.column_count)

    def build_row_matrix(self, column_weights: Vector) -> Any:
        """Return a CSR array of row by token, which sums the weights of the token's columns."""
        counts = self.token_counts
        data = np.tile(column_weights.astype(np.float32), len(counts)).repeat(counts.ravel())
        structure = data, self.value_tokens, self.value_starts[:: self.column_count]
        matrix = csr_array(structure, (len(counts), len(self.token_hashes)), copy=True)
        matrix.sum_duplicates()
        return matrix


def _normalize_strings(values: pl.Series) -> pl.Series:
    """Remove case, Latin accents and punctuation. A marker such as "N/A" becomes empty."""
    strings = normalize_text(values.set(clean_quantities(values).is_null(), None))
    strings = strings.str.strip_suffix(".0")  # An integer code that was stored as a float.
    strings = strings.str.normalize("NFD").str.replace_all(r"[\u0300-\u036f]", "")
    strings = strings.str.normalize("NFC").str.replace_all(SEPARATOR, " ")
    return strings.str.replace_all(r"[^\w\s]", "").alias("value")
