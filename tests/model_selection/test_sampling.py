"""Which rows a sample takes."""

import numpy as np

from metricframe.model_selection.sampling import stratified_sample


def test_a_sample_does_not_follow_the_users_own_draws_from_the_same_seed():
    spoiled = np.random.default_rng(0).random(5000) < 0.2
    sample = stratified_sample(np.arange(5000) % 4, 1000, seed=0)
    assert 0.15 < spoiled[sample].mean() < 0.25
