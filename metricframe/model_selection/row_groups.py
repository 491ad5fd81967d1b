"""From the dependence among rows to the groups that splits and predictors must respect."""

from typing import NamedTuple

import numpy as np

from metricframe.kernel import Indices, Matrix
from metricframe.model_selection.dependence import find_near_duplicates
from metricframe.model_selection.groups import join_groups

MAX_JOINED_FRACTION = 0.3
"""Two groups may always be joined. More may not past this fraction of the rows: 1.5 folds."""


class RowGroups(NamedTuple):
    """Each array has an entry for each row."""

    for_splits: Indices | None
    """Rows with the same number stay on one side of every split."""
    peers: Indices
    """Rows with the same number do not predict each other."""
    first_rows: Indices
    """The first given row that equals, or nearly equals, this one."""
    near_duplicate_count: int

    def take(self, rows: Indices) -> RowGroups:
        return self._replace(
            for_splits=None if self.for_splits is None else self.for_splits[rows],
            peers=self.peers[rows],
            first_rows=self.first_rows[rows],
        )


def group_rows(
    X: Matrix, rows: Indices, strata: Indices, duplicates: Indices | None, groups: Indices | None
) -> RowGroups:
    """Group these rows of `X` by the given `groups`, and by their near duplicates.

    `duplicates` has the same number for equal rows. Without it, no duplicates are searched for.
    """
    near: Indices = np.arange(len(rows))
    distinct = near
    if duplicates is not None:
        exact = _find_first_rows(duplicates)
        distinct = np.unique(exact)
        near = find_near_duplicates(X, rows[distinct])[distinct.searchsorted(exact)]
        # A tight cluster that holds most of a class is that class, and not duplicates of one row.
        near = _find_first_rows(_split_dominant_groups(near, strata, exact))
    joined = near if groups is None else _join_by_duplicates(groups, near)
    has_groups = groups is not None or (near != np.arange(len(rows))).any()
    return RowGroups(
        for_splits=joined if has_groups else None,
        peers=_split_dominant_groups(joined, strata, near),
        first_rows=rows[near],
        near_duplicate_count=int(np.count_nonzero(near[distinct] != distinct)),
    )


def _find_first_rows(groups: Indices) -> Indices:
    """For each row, the first row of its group."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return first[inverse]


def _split_dominant_groups(groups: Indices, strata: Indices, finer: Indices) -> Indices:
    """The groups, but those that hold over half of a class are broken up into the `finer` ones."""
    pairs = np.unique(groups * (strata.max() + 1) + strata, return_inverse=True)[1]
    in_group, in_class = np.bincount(pairs)[pairs], np.bincount(strata)[strata]
    is_large = np.bincount(groups, (2 * in_group > in_class) & (in_group > 1))[groups] > 0
    return np.unique(np.where(is_large, -1 - finer, groups), return_inverse=True)[1]


def _join_by_duplicates(groups: Indices, firsts: Indices) -> Indices:
    """Join the groups that share a row, unless that makes too few to validate on.

    A row that recurs in so many groups will recur in new ones too, so it leaks nothing.
    """
    joined = join_groups(groups, firsts)
    largest = max(2 * int(np.bincount(groups).max()), MAX_JOINED_FRACTION * len(groups))
    is_large = np.bincount(joined)[joined] > min(largest, len(groups) - 1)
    return np.unique(np.where(is_large, -1 - groups, joined), return_inverse=True)[1]
