from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metricframe.kernel import Candidate, installed


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(["kfold", "loo", "holdout"]), st.integers(8, 80), st.integers(0, 9))
def test_no_group_is_on_both_sides(name, rows, seed):
    random = np.random.default_rng(seed)
    groups = np.r_[0, 1, random.integers(rows // 2, size=rows - 2)]
    search = SimpleNamespace(strata=random.integers(3, size=rows), groups=groups, seed=seed)
    for train, held_out in installed().create("selector", name).splits(search):
        assert min(len(train), len(held_out)) > 0
        assert len(train) + len(held_out) == rows
        assert set(groups[train]).isdisjoint(groups[held_out])


def test_folds_are_stratified_and_hold_out_each_row_once():
    y = np.repeat([0, 1, 2], [500, 23, 2])
    search = SimpleNamespace(strata=y, groups=None, seed=0)
    folds = [held_out for _, held_out in installed().create("selector", "kfold").splits(search)]
    assert sorted(np.concatenate(folds)) == list(range(len(y)))
    assert np.ptp([np.bincount(y[fold], minlength=3) for fold in folds], axis=0).max() == 1


@pytest.mark.parametrize("peak", [0, 3, 8, 16])
def test_a_path_is_walked_until_it_turns_down_and_refined_at_its_peak(peak):
    path = [Candidate(10 ** (-step / 2)) for step in range(17)]

    def score(candidates, splits):
        return np.array([[-abs(path.index(c) - peak)] * len(splits) for c in candidates], float)

    search = SimpleNamespace(
        strata=np.arange(600) % 2, groups=None, seed=0, paths=[path], exhaustive=False, score=score
    )
    selection = installed().create("selector", "kfold").select(search)
    assert selection.choice == path[peak]
    assert len(selection.scores) <= 9
