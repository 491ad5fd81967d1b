"""The interface of a column comparator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from metricframe.kernel import Indices, Matrix, Vector

EMBEDDING_WIDTH = 256
MAX_EDIT_LENGTH = 64
"""Edit distance takes quadratic time, so it is measured on this many leading characters."""


@dataclass(frozen=True, eq=False)
class ColumnComparator(ABC):
    """Compares, embeds and indexes some columns. `values` is always the result of `prepare`."""

    columns: list[int]
    """Their indices in the schema."""

    @classmethod
    @abstractmethod
    def fit(
        cls, columns: list[int], series: list[pl.Series], matches: Indices, non_matches: Indices
    ) -> tuple[Self, Any]:
        """Return a comparator, and `series` prepared. `non_matches` are random pairs of rows."""

    @abstractmethod
    def prepare(self, series: list[pl.Series]) -> Any:
        """Do the work per row that all the other methods share."""

    @abstractmethod
    def compare(self, values: Any, pairs: Indices, ignored_column: int) -> Matrix:
        """Return symmetric similarities of each pair, with NaN where a value is missing.

        The schema's column `ignored_column` is treated as missing.
        """

    @abstractmethod
    def embed(self, values: Any, rows: slice) -> Matrix:
        """Return these columns' term of the embedding, which is zero for a missing value."""

    @abstractmethod
    def build_keys(self, values: Any) -> Any:
        """Return a CSR array of row by blocking key, holding the weight of the key's column."""


def compute_edit_similarity(first: pl.Series, second: pl.Series) -> Vector:
    """Return 1 minus the normalized edit distance, in which a transposition is one edit."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cpdist

    scorer = OSA.normalized_similarity
    return np.asarray(cpdist(first.to_list(), second.to_list(), scorer=scorer), np.float32)
