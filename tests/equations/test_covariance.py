from dataclasses import replace

import numpy as np
import pytest

from metricframe.kernel import toy_data
from metricframe_plugins.losses.covariance import Covariance
from support.pairs import minimiser


# --8<-- [start:minimiser]
def test_the_minimiser_is_the_inverse_covariance():
    weights = np.linspace(0.2, 1.8, 24)
    data = replace(toy_data("labels"), weights=weights)
    expected = np.linalg.inv(np.cov(data.X.T, aweights=weights, bias=True))
    assert minimiser(Covariance().bind(data)) == pytest.approx(expected, abs=1e-5)
    # --8<-- [end:minimiser]
