import numpy as np
import pytest

from metricframe.geometry.cone import factorise
from metricframe_plugins.regularizers.capped import CappedTrace
from support.problems import random_metric, value, with_spectrum


# --8<-- [start:bound]
def test_the_bound_touches_and_stays_above():
    penalty, M = CappedTrace(cap=0.5), with_spectrum(0.1, 0.2, 1.0, 3.0)
    bound = penalty.majorise(factorise(M))
    assert value(bound, M) == pytest.approx(0.1 + 0.2 + 0.5 + 0.5)
    for other in (random_metric(4, seed) for seed in range(20)):
        assert value(bound, other) >= value(penalty, other)
    # --8<-- [end:bound]


# --8<-- [start:prox]
@pytest.mark.parametrize("step", [0.3, 2.5])
def test_the_prox_matches_a_direct_search(step):
    grid, values = np.linspace(0, 3, 30001), np.linspace(-0.5, 2.5, 37)
    costs = (grid - values[:, None]) ** 2 / 2 + step * np.minimum(grid, 0.5)
    found = CappedTrace(cap=0.5).prox(np.diag(values), step)
    assert np.diag(found) == pytest.approx(grid[costs.argmin(axis=1)], abs=1e-4)
    # --8<-- [end:prox]
