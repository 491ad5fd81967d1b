"""Categorical columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from metricframe.kernel import Matrix
from metricframe.preprocessing.columns.parsing.categories import (
    make_category_matcher,
    map_strings,
    parse_categories,
)
from metricframe.preprocessing.columns.projection import TrainingRows, fit_projection
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.tfidf import TermCounts, Vectorizer
from metricframe.preprocessing.columns.types.base import ColumnType, Hashes, Output
from metricframe.preprocessing.columns.types.projected import Projected
from metricframe.preprocessing.columns.types.text import check_text_length
from metricframe.preprocessing.serialization import State

SPELLING_AXIS_COUNT = 16


@dataclass(frozen=True)
class Category(ColumnType):
    """A category, encoded as its index in `categories`. An unseen one gets the next index."""

    kind = "category"
    categories: tuple[str, ...] = ()

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> tuple[Self, pl.Series]:
        is_declared = frame.get_column(name).dtype in (pl.Categorical, pl.Enum)
        spellings = frame.reading.spellings or ("keep" if is_declared else None)
        check_text_length(frame, name, frame.get_strings(name))
        values = parse_categories(frame, name, spellings, strict=False)
        return cls(name, tuple(values.drop_nulls().unique().sort())), values.cast(pl.Categorical)

    @property
    def outputs(self) -> list[Output]:
        return [Output("", "category")]

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        values = map_strings(frame.get_strings(name), self._match, pl.String)
        # Categories such as "1" may come back as numbers, but "red" cannot.
        is_typed = frame.get_column(name).dtype not in (pl.String, pl.Categorical, pl.Enum)
        if is_typed and values.count() and not self._may_be_typed:
            index = values.is_not_null().arg_true()[0]
            raise frame.make_value_error(name, index, "is not a string, unlike in training.")
        return values.cast(pl.Categorical)

    def prepare(self, values: pl.Series) -> Any:
        unseen = len(self.categories)
        codes = map_strings(
            values.cast(pl.String), lambda text: self._codes.get(text, unseen), float
        )
        return super().prepare(codes)

    def __getstate__(self) -> dict[str, Any]:
        return {key: item for key, item in vars(self).items() if not key.startswith("_")}

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories) if category}

    @cached_property
    def _match(self) -> Callable[[str], str | None]:
        return make_category_matcher(self.categories)

    @cached_property
    def _may_be_typed(self) -> bool:
        categories = pl.Series(self.categories, dtype=pl.String)
        return categories.str.contains(r"(?i)^(-?\d|true$|false$)").any()

    @classmethod
    def from_dict(cls, state: State) -> Self:
        if not all(isinstance(category, str) for category in state["categories"]):
            raise ValueError(f"the categories of column {state['name']!r} are not strings")
        return super().from_dict({**state, "categories": tuple(state["categories"])})


@dataclass(frozen=True)
class CodedTerms:
    """Each row's category code, and the terms of its spelling."""

    codes: Matrix
    terms: TermCounts

    def __getitem__(self, rows: Any) -> CodedTerms:
        return CodedTerms(self.codes[rows], self.terms[rows])


@dataclass(frozen=True, kw_only=True)
class ManyCategories(Category, Projected):
    """A high-cardinality category: its code, an out-of-fold target encoding, and its spelling."""

    kind = "category"

    @classmethod
    def from_category(cls, column: Category) -> Self:
        """Upgrade a column. Codes such as "s17" get no spelling axes."""
        has_words = pl.Series(column.categories).str.contains(r"\p{L}{3}.*\s|\s.*\p{L}{3}|^\D+$")
        axis_count = SPELLING_AXIS_COUNT if 2 * has_words.sum() > len(has_words) else 0
        return cls(column.name, column.categories, axis_count=axis_count)

    @property
    def outputs(self) -> list[Output]:
        return [Output("", "category"), *Projected.outputs.fget(self)]  # type: ignore[attr-defined]

    @property
    def needs_fit(self) -> bool:
        return True

    def describe(self) -> str:
        return f"category ({len(self.categories):,} values, target-encoded)"

    def prepare(self, values: pl.Series) -> CodedTerms:
        return CodedTerms(super().prepare(values), TermCounts.from_strings(values))

    def hash_values(self, prepared: CodedTerms) -> Hashes:
        return prepared.terms.string_hashes

    def fit(self, prepared: CodedTerms, rows: TrainingRows) -> Self:
        candidates = [Vectorizer.fit(prepared.terms, exact_weight=weight) for weight in (0.5, 1.0)]
        features = [vectorizer.transform(prepared.terms) for vectorizer in candidates]
        index, projection = fit_projection(
            features[: 1 if self.axis_count else 2], rows, self.axis_count
        )
        return replace(self, vectorizer=candidates[index], projection=projection)

    def encode(self, prepared: CodedTerms, row_hashes: Hashes | None) -> Matrix:
        if self.vectorizer is None or self.projection is None:
            return prepared.codes
        features = self.vectorizer.transform(prepared.terms)
        return np.c_[prepared.codes, self.projection.transform(features, row_hashes)]
