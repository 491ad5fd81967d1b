"""The base of the column types whose many features are projected to a few matrix columns."""

from dataclasses import dataclass
from typing import Self

from metricframe.preprocessing.columns.projection import Projection
from metricframe.preprocessing.columns.tfidf import Vectorizer
from metricframe.preprocessing.columns.types.base import ColumnType, Output
from metricframe.preprocessing.serialization import State

MAX_SEPARATE_SCORES = 8
"""Up to this many scores are ordinary numeric columns; more are one block with the axes."""


@dataclass(frozen=True, kw_only=True)
class Projected(ColumnType):
    """A column encoded as principal axes and, given targets, ridge regression scores."""

    axis_count: int = 0
    vectorizer: Vectorizer | None = None
    """The unreduced TF-IDF features of a string column."""
    projection: Projection | None = None

    @property
    def outputs(self) -> list[Output]:
        if self.projection is None:
            return []
        count = self.projection.score_count
        is_block = count > MAX_SEPARATE_SCORES
        scores = [
            Output(f" (score {index})", "embedding" if is_block else "score")
            for index in range(count)
        ]
        return scores + [Output(f" (axis {axis})", "embedding") for axis in range(self.axis_count)]

    @classmethod
    def from_dict(cls, state: State) -> Self:
        parts = dict(state)
        if parts.get("vectorizer") is not None:
            parts["vectorizer"] = Vectorizer.from_dict(parts["vectorizer"])
        if parts.get("projection") is not None:
            width = parts["vectorizer"].width if parts["vectorizer"] else parts["dimension"]
            parts["projection"] = Projection.from_dict(
                parts["projection"], width, parts["axis_count"]
            )
        return cls(**parts)
