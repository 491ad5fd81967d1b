from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from metricframe.label_noise.pairs import PairNoise
from metricframe.model_selection.groups import connected_groups
from metricframe.model_selection.splitters import RepeatedGroupKFold
from metricframe.tasks.base import Columns
from metricframe.tasks.matches import MatchTask
from metricframe.tasks.members import Constraints
from metricframe.tasks.pairs import PairTask
from metricframe.tasks.tuples import TupleTask
from support.pairs import draw_pairs, people

X, IDENTITY = people(30)
PAIRS, Y = draw_pairs(IDENTITY, 300)
SIMILAR = Y == 1
TAGGED = np.c_[X, IDENTITY]  # The last column shows whose row it is, wherever the row ends up.


def make_task(kind, rows, members, labels, constraint_groups=None, **options):
    constraints = Constraints(members, labels, groups=constraint_groups)
    return kind.from_constraints(
        rows, Columns(np.zeros(rows.shape[1], bool)), constraints, PairTask.get_scorer(), **options
    )


def list_split_rows(task):
    """For each default split, the rows in the training constraints and in the held-out ones."""
    for split in task.create_selector().splits(SimpleNamespace(groups=task.groups, seed=0)):
        subsets = map(task.subset, split)
        yield [data.X[task.get_constraints(data)[0].ravel()] for data in subsets]


def expand_pairs(pairs):
    """Pairs as rows of their own, as they arrive when given by value."""
    return TAGGED[pairs.ravel()], np.arange(pairs.size).reshape(pairs.shape)


@pytest.mark.parametrize(
    "task",
    [
        make_task(PairTask, TAGGED, PAIRS, SIMILAR, row_groups=IDENTITY),
        make_task(PairTask, *expand_pairs(PAIRS), SIMILAR, constraint_groups=IDENTITY[PAIRS[:, 0]]),
        make_task(PairTask, *expand_pairs(PAIRS), SIMILAR),
    ],
    ids=["groups of rows", "groups of pairs", "identities inferred"],
)
def test_folds_share_no_identity(task):
    folds = list(list_split_rows(task))
    assert len(folds) >= 5
    for train, held_out in folds:
        assert not np.isin(held_out[:, -1], train[:, -1]).any()


def test_folds_share_no_row_even_when_everything_is_linked():
    tuples = np.random.default_rng(0).integers(len(X), size=(3000, 3))[:, [0, 1, 0, 2]]
    task = make_task(TupleTask, *expand_pairs(tuples), np.ones(3000, bool))
    for train, held_out in list_split_rows(task):
        assert len(held_out) > 100
        assert not np.isin(held_out[:, 0], train[:, 0]).any()


def test_pairs_of_one_group_stay_on_one_side_even_if_their_rows_are_shared():
    batch = np.arange(len(PAIRS)) % 2
    task = make_task(PairTask, X, PAIRS, SIMILAR, constraint_groups=batch)
    inside = task.subset(np.flatnonzero(task.groups == 0))
    own = {frozenset(X[pair, 0]) for pair in PAIRS[batch == 0]}
    assert {frozenset(inside.X[pair, 0]) for pair in inside.pairs} <= own


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(4, 40), st.integers(2, 6))
def test_every_group_is_held_out_and_never_alone(n_groups, folds):
    groups = np.arange(3 * n_groups) % n_groups
    splits = RepeatedGroupKFold(folds, folds).splits(SimpleNamespace(groups=groups, seed=0))
    held = [set(groups[held_out]) for _, held_out in splits]
    assert set.union(*held) == set(groups)
    assert all(2 <= len(fold) <= n_groups - 2 for fold in held)


def test_small_components_stay_whole_and_large_ones_fall_back():
    chain, loose = np.c_[np.arange(29), np.arange(1, 30)], np.array([[30, 31], [31, 32]])
    groups = connected_groups(33, np.r_[chain, loose], chain[:1])
    assert groups[30] == groups[31] == groups[32]
    assert groups[0] == groups[1]
    assert len(set(groups)) == 30


def test_duplicates_are_merged_in_either_order_and_conflicts_are_counted():
    rows = np.array([[0.0], [1], [2], [0]])  # The last row duplicates the first.
    pairs = np.array([[0, 1], [1, 3], [1, 2], [2, 1], [0, 3]])
    task = make_task(PairTask, rows, pairs, np.array([1, 1, 1, 0, 0], bool), merge_duplicates=True)
    assert task.constraints.members.tolist() == [[0, 1], [1, 2], [1, 2], [0, 0]]
    assert task.conflict_count == 3
    tuples = np.array([[0, 1, 0, 2], [2, 3, 1, 3], [1, 2, 0, 3], [1, 2, 0, 2]])
    assert make_task(TupleTask, rows, tuples, np.ones(4, bool)).conflict_count == 3


def test_a_sample_keeps_the_rare_label_and_the_groups():
    chosen = np.r_[:10, 300:600]
    task = make_task(PairTask, TAGGED, PAIRS[chosen], SIMILAR[chosen], row_groups=IDENTITY)
    sample = task.sample(10, seed=0)
    assert (len(sample.constraints.labels), sample.constraints.labels.sum()) == (80, 10)
    assert np.array_equal(sample.groups, sample.data.X[:, -1])


def test_relevance_puts_the_informative_columns_first():
    task = make_task(PairTask, X, PAIRS, SIMILAR)
    assert set(np.argsort(-task.score_features(task.data, task.X))[:4]) == {0, 1, 2, 3}


def test_trust_finds_flipped_labels_and_leaves_clean_ones():
    random = np.random.default_rng(0)
    truth, flipped = random.random(3000) < 0.3, random.random(3000) < 0.2
    distances = random.normal(np.where(truth, 5, 8))
    trust = PairNoise.fit(distances, truth ^ flipped).compute_trust(distances, truth ^ flipped)
    assert roc_auc_score(flipped, -trust) > 0.95
    assert 1 - trust.mean() == pytest.approx(0.2, abs=0.03)
    assert PairNoise.fit(distances, truth).compute_trust(distances, truth).min() > 0.5


def test_identities_stay_together_when_wrong_labels_chain_them():
    rows, identity = people(40, rows_each=8)
    pairs, y = draw_pairs(identity, 1000)
    similar = (y == 1) ^ (np.random.default_rng(0).random(len(y)) < 0.1)
    groups = make_task(PairTask, rows, pairs, similar).groups
    assert np.mean(groups[pairs[y == 1, 0]] == groups[pairs[y == 1, 1]]) > 0.9
    assert len(np.unique(groups)) > 25


def test_a_sample_of_matches_keeps_whole_groups_and_rows_in_no_match():
    rows = np.arange(3000.0)[:, None]
    matches = np.r_[np.c_[0:900:3, 1:900:3], np.c_[1:900:3, 2:900:3]]
    sample = make_task(MatchTask, rows, matches, np.ones(600, bool)).sample(90, seed=0)
    assert (sample.target_count, np.sum(sample.X < 900), np.sum(sample.X >= 900)) == (60, 90, 45)
