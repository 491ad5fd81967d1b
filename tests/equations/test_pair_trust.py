import numpy as np
import pytest
from scipy.special import expit

from metricframe.label_noise.pairs import PairNoise

random = np.random.default_rng(0)
DISTANCES = random.uniform(0, 10, 5000)
CHANCES = expit(10 - 2 * DISTANCES)
TRUTH = random.random(5000) < CHANCES


# --8<-- [start:posterior]
def test_trust_is_the_posterior_under_the_true_rates():
    false_negative_rate, false_positive_rate = 0.2, 0.05
    observed = TRUTH ^ (
        random.random(5000) < np.where(TRUTH, false_negative_rate, false_positive_rate)
    )
    says_similar = CHANCES * (1 - false_negative_rate) + (1 - CHANCES) * false_positive_rate
    expected = np.where(
        observed,
        CHANCES * (1 - false_negative_rate) / says_similar,
        (1 - CHANCES) * (1 - false_positive_rate) / (1 - says_similar),
    )
    noise = PairNoise.fit(DISTANCES, observed)
    assert noise.parameters[2:] == pytest.approx(
        [false_negative_rate, false_positive_rate], abs=0.03
    )
    assert np.abs(noise.compute_trust(DISTANCES, observed) - expected).mean() < 0.01


# --8<-- [end:posterior]


# --8<-- [start:overlap]
def test_overlap_alone_flags_no_pair():
    observed = random.random(5000) < expit(2.5 - DISTANCES / 2)
    assert PairNoise.fit(DISTANCES, observed).compute_trust(DISTANCES, observed).min() > 0.99


# --8<-- [end:overlap]
