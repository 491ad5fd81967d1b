import numpy as np
import pytest
from sklearn.covariance import graphical_lasso

from metricframe.kernel import SettingError
from metricframe_plugins.losses.pairs.sdml import SDML
from support.pairs import PAIRS, C, L, minimiser

SIGNED = C[PAIRS.similar].sum(axis=0) - C[~PAIRS.similar].sum(axis=0)


# --8<-- [start:lasso]
def test_the_minimiser_is_that_of_the_graphical_lasso():
    expected = graphical_lasso(np.eye(4) + 0.005 * SIGNED, alpha=0.05, tol=1e-10, enet_tol=1e-10)[1]
    assert (expected == 0).any()
    loss = SDML(balance=0.005, sparsity=0.05, prior="identity").bind(PAIRS)
    assert minimiser(loss) == pytest.approx(expected, abs=1e-5)
    # --8<-- [end:lasso]


# --8<-- [start:balance]
def test_the_default_balance_stretches_the_best_direction_tenfold():
    loss = SDML(sparsity=0, prior="identity").bind(PAIRS)
    assert np.linalg.eigvalsh(minimiser(loss))[-1] == pytest.approx(10, rel=1e-4)
    limit = -1 / np.linalg.eigvalsh(SIGNED)[0]
    with pytest.raises(SettingError, match=f"balance must be under {limit:.3g}"):
        SDML(balance=1.01 * limit, prior="identity").bind(PAIRS).value(L)
    # --8<-- [end:balance]
