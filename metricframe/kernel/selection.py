"""What a selector is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from metricframe.kernel.data import Indices, Matrix, Vector

type Split = tuple[Indices, Indices]
"""The units (rows, as a rule) to train on, and those to validate on."""


@dataclass(frozen=True)
class Candidate:
    """One way to fit."""

    strength: float
    """Grows with `alpha`. Infinity stands for no learning: plain Euclidean distance."""
    settings: tuple[tuple[str, Any], ...] = ()
    """The values of any other settings under search, by name."""


class Search(Protocol):
    """The candidates, and a way to score them."""

    strata: Indices
    """A class number for each unit, to stratify by."""
    groups: Indices | None
    """Units with the same number must stay on one side of a split."""
    seed: int
    paths: Sequence[Sequence[Candidate]]
    """The candidates. Those of one path differ in strength alone, strongest first."""
    exhaustive: bool
    """Whether the user listed the strengths, and so expects a score for each."""

    def as_given(self) -> tuple[Indices, Indices | None, Indices]:
        """The labels and groups of the rows as the user passed them, and each unit's first row."""

    def score(self, candidates: Sequence[Candidate], splits: Sequence[Split]) -> Matrix:
        """Validation scores, higher being better: a row a candidate and a column a split."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen candidate, and the scores of every candidate that was tried."""

    choice: Candidate
    scores: Mapping[Candidate, Vector]
