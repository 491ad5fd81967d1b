"""Splits of samples in which no group, duplicate or dependent row is on both sides."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from metricframe.evaluation.samples import Samples
from metricframe.kernel import Indices, Mask, Matrix, Split, installed
from metricframe.model_selection import assign_folds
from metricframe.model_selection.groups import connected_groups, join_groups
from metricframe.preprocessing.duplicates import find_first_duplicates
from metricframe.tasks.base import Columns
from metricframe.tasks.labels import LabelTask
from metricframe.tasks.regression import RegressionTask
from metricframe.tasks.row_data import GivenRows
from metricframe.tasks.rows import RowTask
from metricframe.tasks.tags import TagTask

TASK_TYPES: dict[str, type[RowTask]] = {
    "labels": LabelTask,
    "amounts": RegressionTask,
    "tags": TagTask,
}
ROW_FOLDS = 4
"""A refit then has three quarters of the rows, and four refits test them all."""
CONSTRAINT_FOLDS = 3
"""Fewer, since a pair or tuple is tested only if all its rows are in one fold."""
CONSTRAINT_REPEATS = 4
"""One repeat tests a third of random pairs, or a ninth of triplets."""
MAX_TEST_SAMPLES, MAX_TRAIN_ROWS, MAX_TRAIN_CONSTRAINTS = 6000, 6000, 100_000
"""Limits on one fold, so that testing a large table takes about as long as fitting it."""


class Fold(NamedTuple):
    """The sorted indices of the samples, and of their rows, on each side."""

    train: Indices
    test: Indices
    train_rows: Indices
    test_rows: Indices


def find_independent_groups(samples: Samples) -> Indices:
    """Return a group index per row: the groups that a fit's own validation keeps together."""
    X, constraints, groups = samples.X, samples.constraints, samples.groups
    if constraints is not None:
        if groups is None:
            groups = connected_groups(X.shape[0], constraints, constraints[samples.targets])
        return join_duplicates(X, groups)
    given = GivenRows(X, samples.targets, _get_strata(samples), samples.weights, groups=groups)
    task_type = TASK_TYPES[samples.kind]
    columns = samples.columns or Columns(samples.categorical_mask)
    task = task_type.from_rows(given, columns, task_type.get_scorer())
    return task.sample_of_row if task.groups is None else task.groups[task.sample_of_row]


def join_duplicates(X: Matrix, groups: Indices) -> Indices:
    """Merge the groups that contain equal rows."""
    return join_groups(groups, find_first_duplicates(X))


def split_once(strata: Indices, groups: Indices, test_size: float, seed: int) -> Split:
    """Return the `holdout` selector's split of the rows."""
    selector = installed().create("selector", {"name": "holdout", "test_size": test_size})
    return selector.splits(SimpleNamespace(strata=strata, groups=groups, seed=seed))[0]


def generate_folds(samples: Samples, groups: Indices) -> Iterator[Fold]:
    """Yield cross-validation folds. Samples of zero weight are on neither side."""
    generator, constraints = np.random.default_rng(0), samples.constraints
    search: Any = SimpleNamespace(strata=_get_strata(samples), groups=groups, seed=0)

    def subsample(is_eligible: Mask, max_count: int) -> Indices:
        eligible = np.flatnonzero(is_eligible & (samples.weights > 0))
        return np.sort(generator.permutation(eligible)[:max_count])

    for repeat in range(1 if constraints is None else CONSTRAINT_REPEATS):
        folds = assign_folds(search, ROW_FOLDS if constraints is None else CONSTRAINT_FOLDS, repeat)
        for fold in np.unique(folds):
            is_test = folds == fold
            if constraints is None:
                train = subsample(~is_test, MAX_TRAIN_ROWS)
                test = subsample(is_test, MAX_TEST_SAMPLES)
                yield Fold(train, test, train, test)
            else:
                train = subsample(~is_test[constraints].any(axis=1), MAX_TRAIN_CONSTRAINTS)
                test = subsample(is_test[constraints].all(axis=1), MAX_TEST_SAMPLES)
                yield Fold(train, test, np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _get_strata(samples: Samples) -> Indices:
    if samples.constraints is not None:
        return np.zeros(samples.X.shape[0], np.intp)
    if samples.kind == "labels":
        return samples.targets
    return TASK_TYPES[samples.kind].stratify(samples.targets, np.ones(len(samples.y)))
