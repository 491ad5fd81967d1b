from types import SimpleNamespace

import numpy as np

from metricframe.kernel import installed


# --8<-- [start:share]
def test_the_same_share_of_each_class_is_held_out():
    y = np.repeat([0, 1, 2], [200, 100, 20])
    search = SimpleNamespace(strata=y, groups=None, seed=0)
    [(train, held_out)] = installed().create("selector", "holdout").splits(search)
    assert np.bincount(y[held_out]).tolist() == [60, 30, 6]
    assert sorted([*train, *held_out]) == list(range(320))


# --8<-- [end:share]
