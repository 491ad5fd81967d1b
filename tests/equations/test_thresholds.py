import numpy as np
import pytest
from scipy.stats import binomtest

from metricframe.metrics.confidence import RateEvidence


# --8<-- [start:count]
def test_the_count_is_that_of_independent_pairs_that_vary_as_much():
    random, rates, counts = np.random.default_rng(0), [], []
    identities = np.c_[np.triu_indices(40, 1)].repeat(2, axis=0)
    ones, folds = np.ones(len(identities)), np.zeros(len(identities), int)
    for _ in range(200):  # Half the variance of a distance belongs to its two identities.
        own = random.normal(0, 0.5, 40)[identities].sum(axis=1)
        distances = own + random.normal(0, 0.5**0.5, len(own))
        rates.append(np.mean(distances < -1.282))  # The true rate is a tenth.
        counts.append(RateEvidence.of(distances, ones, identities, folds).n_independent[0])
    assert np.median(counts) == pytest.approx(0.1 * 0.9 / np.var(rates), rel=0.3)
    assert np.median(counts) < len(identities) / 5


# --8<-- [end:count]


# --8<-- [start:bound]
@pytest.mark.parametrize("errors", [0, 3, 40])
def test_the_bound_is_wilsons_where_identities_are_many(errors):
    interval = binomtest(errors, 200).proportion_ci(0.8, method="wilsoncc")
    evidence = RateEvidence([200, 200], n_identities=10**6)
    bound = evidence.upper_bound(np.array([errors / 200]), 0.9)
    assert bound == pytest.approx([interval.high], rel=1e-4)


# --8<-- [end:bound]
