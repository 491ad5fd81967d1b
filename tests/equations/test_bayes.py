from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from metricframe.kernel import Candidate
from metricframe_plugins.selectors.bayes import Bayes, expected_improvement

PATHS = [
    [Candidate(10.0**-step, (("mu", mu), ("push", push))) for step in range(12)]
    for mu, push in product(np.linspace(0.1, 0.9, 6), ["hinge", "huber", "tukey"])
]


def height(candidate):
    settings = dict(candidate.settings)
    miss = (np.log10(candidate.strength) + 8 * settings["mu"]) ** 2 / 20 + (
        settings["mu"] - 0.7
    ) ** 2
    return np.exp(-miss) + 0.1 * (settings["push"] == "huber")


def search(seed):
    def score(candidates, splits):
        return np.array([[height(candidate)] * len(splits) for candidate in candidates])

    units = {"strata": np.arange(40) % 2, "groups": None}
    return SimpleNamespace(**units, seed=seed, paths=PATHS, exhaustive=True, score=score)


# --8<-- [start:improvement]
def test_the_expected_improvement_is_the_integral():
    expected = norm(0.3, 0.5).expect(lambda f: f - 0.6, lb=0.6)
    assert expected_improvement(0.3, 0.5, best=0.6) == pytest.approx(expected)
    # --8<-- [end:improvement]


# --8<-- [start:budget]
@pytest.mark.parametrize("seed", range(3))
def test_a_fifth_of_the_candidates_finds_the_best(seed):
    selection = Bayes().select(search(seed))
    assert len(selection.scores) == 216 // 5
    assert selection.choice == max((c for path in PATHS for c in path), key=height)
    # --8<-- [end:budget]
