import numpy as np
import pytest
from numpy.linalg import inv
from scipy.stats import multivariate_normal

from metricframe.geometry.cone import project_psd
from metricframe_plugins.losses.pairs.kissme import KISSME
from support.pairs import A_D, A_S, PAIRS, minimiser


# --8<-- [start:ratio]
def test_the_target_gives_the_log_likelihood_ratio():
    def ratio(v):
        return multivariate_normal.logpdf(v, cov=A_D) - multivariate_normal.logpdf(v, cov=A_S)

    v = np.array([1.0, -2.0, 0.5, 3.0])
    assert 2 * (ratio(v) - ratio(0 * v)) == pytest.approx(v @ KISSME().bind(PAIRS).target @ v)
    # --8<-- [end:ratio]


# --8<-- [start:minimiser]
def test_the_minimiser_is_the_closed_form():
    assert minimiser(KISSME().bind(PAIRS)) == pytest.approx(
        project_psd(inv(A_S) - inv(A_D)), abs=1e-5
    )
    # --8<-- [end:minimiser]


# --8<-- [start:shrinkage]
def test_shrinkage_and_the_pull_toward_the_identity():
    ridge = 0.6 * np.trace(A_S) / 4 * np.eye(4)
    expected = project_psd((inv(A_S + ridge) - inv(1.2 * A_D + ridge) + 0.1 * np.eye(4)) / 1.1)
    pull = {"name": "frobenius", "toward": "identity"}
    assert minimiser(KISSME(shrinkage=0.6).bind(PAIRS), pull, alpha=0.1) == pytest.approx(
        expected, abs=1e-5
    )
    # --8<-- [end:shrinkage]
