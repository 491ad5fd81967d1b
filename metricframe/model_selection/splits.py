"""Assigning rows to folds."""

from collections.abc import Sequence

import numpy as np

from metricframe.kernel import Indices, Search, Split


def assign_folds(search: Search, n_folds: int, repeat: int = 0) -> Indices:
    """A fold for each unit: groups stay whole, and each class is spread as evenly as can be.

    scikit-learn's stratified splitters reject, or warn of, classes with fewer rows than folds.
    Each value of `repeat` gives another seeded shuffle.
    """
    random = np.random.default_rng([search.seed, repeat])
    n_units = len(search.strata)
    groups = np.arange(n_units) if search.groups is None else search.groups
    _, first_unit, group_of_unit, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    # A group counts for the class of its first unit.
    classes = search.strata[first_unit]
    # Within a class, large groups go first, so that small ones can even things out.
    order = np.lexsort((random.random(len(sizes)), -sizes, classes))
    fold_of_group = np.empty(len(sizes), np.intp)
    if sizes.max() == 1:
        fold_of_group[order] = np.arange(n_units) % n_folds
        return fold_of_group[group_of_unit]

    fold_sizes = np.zeros(n_folds)
    class_sizes = np.zeros((search.strata.max() + 1, n_folds))
    for group in order:
        # The fold with the fewest of this class. The fraction only breaks ties, by total size.
        fold = np.argmin(class_sizes[classes[group]] + fold_sizes / (n_units + 1))
        fold_of_group[group] = fold
        fold_sizes[fold] += sizes[group]
        class_sizes[classes[group], fold] += sizes[group]
    return fold_of_group[group_of_unit]


def make_split(fold_of_unit: Indices, held_out_folds: Sequence[int] | Indices) -> Split:
    """The split that validates on these folds, and trains on the others."""
    held_out = np.isin(fold_of_unit, held_out_folds)
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
