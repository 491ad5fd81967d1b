"""The selectors that users never name: for a scikit-learn splitter, linked rows, and time."""

from dataclasses import dataclass, field
from itertools import chain
from math import ceil
from typing import Any

import numpy as np

from metricframe.kernel import Indices, Search, SettingError, Split
from metricframe.model_selection.path_search import SplitSelector
from metricframe.model_selection.splits import make_split

FORWARD_FRACTIONS = (0.4, 0.6, 0.8)
"""The fraction of the periods that each forward split trains on."""


@dataclass
class SklearnSplitter(SplitSelector):
    """A scikit-learn splitter. It splits the rows as the user passed them, and only once."""

    splitter: Any
    drawn: list[Split] = field(default_factory=list)

    def draw(self, labels: Indices, groups: Indices | None) -> list[Split]:
        """The splits of those rows."""
        n_rows = len(labels)
        if not self.drawn:
            self.drawn = list(self.splitter.split(np.zeros((n_rows, 1)), labels, groups))
        last_row = max((np.max(side, initial=0) for side in chain(*self.drawn)), default=n_rows)
        if last_row >= n_rows:
            raise SettingError(f"The selector must split the {n_rows} rows that are learned from.")
        return self.drawn

    def splits(self, search: Search) -> list[Split]:
        labels, groups, first_rows = search.as_given()

        def units_in(side: Indices) -> Indices:
            # Duplicates of a row go wherever the first of them does.
            return np.flatnonzero(np.isin(first_rows, side))

        return [(units_in(train), units_in(test)) for train, test in self.draw(labels, groups)]


@dataclass
class RepeatedGroupKFold(SplitSelector):
    """K-fold on shuffled groups, repeated until there are `n_splits` splits.

    A fold has two groups at least, since a single identity holds no dissimilar pair.
    """

    n_folds: int
    n_splits: int

    def splits(self, search: Search) -> list[Split]:
        assert search.groups is not None
        random = np.random.default_rng(search.seed)
        groups = np.unique(search.groups)
        n_folds = min(self.n_folds, ceil(len(groups) / 2))
        # An odd group out shares its fold with one that has already had a turn.
        n_turns = max(len(groups), 2 * n_folds) if len(groups) > 3 else len(groups)
        splits = []
        for _ in range(ceil(self.n_splits / n_folds)):
            turns = np.resize(random.permutation(groups), n_turns)
            splits += [make_split(search.groups, fold) for fold in np.array_split(turns, n_folds)]
        return splits[: self.n_splits]


@dataclass
class ForwardSplitter(SplitSelector):
    """Validates on later periods than it trains on, the latest first.

    Attributes:
        periods: The index of each unit's period, earliest first.
    """

    periods: Indices

    def splits(self, search: Search) -> list[Split]:
        present = np.unique(self.periods)
        ends = np.unique(np.ceil(len(present) * np.array(FORWARD_FRACTIONS)).astype(int))
        starts = np.unique(ends.clip(1, len(present) - 1))[::-1]
        stops = [np.inf, *present[starts[:-1]]]
        return [
            (
                np.flatnonzero(self.periods < a),
                np.flatnonzero((self.periods >= a) & (self.periods < b)),
            )
            for a, b in zip(present[starts], stops, strict=True)
        ]
