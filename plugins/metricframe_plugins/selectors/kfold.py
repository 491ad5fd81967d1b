"""Stratified K-fold cross-validation."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Search, Split, check_integer
from metricframe.model_selection import SplitSelector, assign_folds, make_split


@dataclass
class KFold(SplitSelector):
    """Validates on each of K folds in turn, keeping groups whole and classes in proportion.

    Attributes:
        n_splits: K.
        n_repeats: How many times to draw the folds.
    """

    n_splits: int = 5
    n_repeats: int = 1

    def validate(self) -> None:
        check_integer("n_splits", self.n_splits, low=2)
        check_integer("n_repeats", self.n_repeats)

    def splits(self, search: Search) -> list[Split]:
        assignments = [
            assign_folds(search, self.n_splits, repeat) for repeat in range(self.n_repeats)
        ]
        return [make_split(folds, [fold]) for folds in assignments for fold in np.unique(folds)]
