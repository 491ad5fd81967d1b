import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

from metricframe_plugins.losses.pairs.ldml import LDML
from support.pairs import PAIRS, C, L, M, distances, numeric_gradient


# --8<-- [start:value]
def test_the_loss_is_the_logistic_loss_at_the_best_bias():
    signs = np.where(PAIRS.similar, 1, -1)
    best = minimize_scalar(lambda bias: np.log1p(np.exp(signs * (distances(M) - bias))).mean())
    loss = LDML().bind(PAIRS)
    assert loss.value(L) == pytest.approx(best.fun)
    assert loss.fitted_state(L)["bias"] == pytest.approx(best.x)
    # --8<-- [end:value]


# --8<-- [start:gradient]
def test_the_gradient_weighs_each_pair_by_its_residual():
    loss = LDML().bind(PAIRS)
    residuals = PAIRS.similar - expit(loss.fitted_state(L)["bias"] - distances(M))
    gradient = loss.value_and_gradient(M)[1]
    assert residuals.sum() == pytest.approx(0, abs=1e-9)
    assert gradient == pytest.approx(np.tensordot(residuals, C, 1) / len(C))
    assert gradient == pytest.approx(numeric_gradient(loss, M), abs=1e-6)
    # --8<-- [end:gradient]
