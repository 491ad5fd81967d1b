"""A single validation set."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Search, Split, check_number
from metricframe.model_selection import SplitSelector, assign_folds, make_split

N_FOLDS = 20
"""The held-out fraction is made of this many small folds, which keeps it stratified."""


@dataclass
class Holdout(SplitSelector):
    """Validates on one stratified fraction of the rows, keeping groups whole.

    Attributes:
        test_size: The fraction to hold out, to the nearest twentieth.
    """

    test_size: float = 0.3

    def validate(self) -> None:
        check_number("test_size", self.test_size, 0.05, 0.95, "[]")

    def splits(self, search: Search) -> list[Split]:
        folds = assign_folds(search, N_FOLDS)
        used = np.unique(folds)
        count = max(1, round(self.test_size * len(used)))
        # Evenly spaced, because a small class fills only a few neighbouring folds.
        return [make_split(folds, used[np.arange(count) * len(used) // count])]
