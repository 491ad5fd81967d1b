"""Free text."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from metricframe.kernel import Matrix
from metricframe.preprocessing.columns.projection import TrainingRows, fit_projection
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.tfidf import TermCounts, Vectorizer
from metricframe.preprocessing.columns.types.base import (
    Hashes,
    Inferred,
    is_mostly_distinct,
    sample_values,
)
from metricframe.preprocessing.columns.types.projected import Projected

MAX_TEXT_LENGTH = 50_000
"""In characters: about 15 pages."""
MAX_SENTENCE_CATEGORIES = 10
"""A column of no more distinct sentences, such as survey answers, is categorical."""
MIN_SENTENCE_WORDS = 6
AXIS_COUNT = 32
"""Beside other columns. A table's only column gets more."""


@dataclass(frozen=True)
class Text(Projected):
    """Text, encoded from the TF-IDF of its word and character n-grams."""

    kind = "text"

    @classmethod
    def infer(cls, frame: RawFrame, name: str) -> Inferred:
        column = frame.get_column(name)
        if column.dtype in (pl.Categorical, pl.Enum):
            return None
        text = cls(name, axis_count=AXIS_COUNT)
        is_text = column.dtype == pl.List(pl.String) or _holds_text(frame.get_strings(name))
        return (text, text.parse(frame, name)) if is_text else None

    @property
    def needs_fit(self) -> bool:
        return True

    def parse(self, frame: RawFrame, name: str) -> pl.Series:
        column = frame.get_column(name)
        if column.dtype == pl.List(pl.String):
            values = column.list.join(" ")
        else:
            values = frame.get_strings(name)
        check_text_length(frame, name, values)
        return values.str.strip_chars().replace("", None)

    def prepare(self, values: pl.Series) -> TermCounts:
        return TermCounts.from_strings(values)

    def hash_values(self, prepared: TermCounts) -> Hashes:
        return prepared.string_hashes

    def fit(self, prepared: TermCounts, rows: TrainingRows) -> Self:
        vectorizer = Vectorizer.fit(prepared)
        rows = rows.group_by(prepared.string_hashes)
        _, projection = fit_projection([vectorizer.transform(prepared)], rows, self.axis_count)
        return replace(self, vectorizer=vectorizer, projection=projection)

    def encode(self, prepared: TermCounts, row_hashes: Hashes | None) -> Matrix:
        assert self.vectorizer is not None
        assert self.projection is not None
        features = self.vectorizer.transform(prepared)
        return self.projection.transform(features, prepared.string_hashes)


def check_text_length(frame: RawFrame, name: str, strings: pl.Series) -> None:
    """Reject a string that is longer than `MAX_TEXT_LENGTH`."""
    lengths = strings.str.len_chars()
    for index in np.flatnonzero(lengths.to_numpy() > MAX_TEXT_LENGTH)[:1].tolist():
        problem = f"has {lengths[index]:,} characters, and the limit is {MAX_TEXT_LENGTH:,}."
        raise frame.make_value_error(name, index, f"{problem} Truncate or split the text.")


def _holds_text(strings: pl.Series) -> bool:
    """Whether strings are mostly distinct, or are varied sentences, or are a few unique phrases."""
    if is_mostly_distinct(strings):
        return True
    sample = sample_values(strings).to_list()
    word_counts = [len(text.split()) for text in set(sample)]
    if len(word_counts) == len(sample) > 2 and max(word_counts) > 1:
        return True
    mean_word_count = sum(word_counts) / max(len(word_counts), 1)
    return len(word_counts) > MAX_SENTENCE_CATEGORIES and mean_word_count >= MIN_SENTENCE_WORDS
