"""Leave-one-out validation."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Search, Split, check_integer
from metricframe.model_selection import SplitSelector, make_split


@dataclass
class LeaveOneOut(SplitSelector):
    """Validates on one row at a time, or on one group if there are groups.

    Attributes:
        max_splits: With more rows than this, only a seeded sample of them is left out.
    """

    max_splits: int = 300

    def validate(self) -> None:
        check_integer("max_splits", self.max_splits)

    def splits(self, search: Search) -> list[Split]:
        groups = np.arange(len(search.strata)) if search.groups is None else search.groups
        ranks = np.random.default_rng(search.seed).permutation(np.unique(groups))
        return [make_split(groups, [group]) for group in np.sort(ranks[: self.max_splits])]
