"""The losses `likelihood` and `mlkr` on awkward rows, and with every regularizer."""

import numpy as np
import pytest

from metricframe.kernel import Amounts, Labels
from metricframe.testing import check_loss
from metricframe_plugins import REGULARIZERS
from support.votes import fitted_factor

X = np.random.default_rng(0).normal(size=(200, 24))
TARGET = X[:, 0] + np.abs(X[:, 1])
BOTH = pytest.mark.parametrize("loss", ["likelihood", "mlkr"])


def data_for(loss, X, target=TARGET):
    target = target[: len(X)]
    return Amounts(X, target) if loss == "mlkr" else Labels(X, (target > 0.8).astype(int))


@BOTH
def test_the_contract(loss):
    check_loss(loss)


@BOTH
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_the_columns_that_matter_weigh_most(loss, regularizer):
    factor = fitted_factor(loss, data_for(loss, X[:, :8]), regularizer, strength=0.03)
    assert set(np.argsort(np.square(factor).sum(axis=0))[-2:]) == {0, 1}


@BOTH
def test_the_rank_is_kept_unless_the_regularizer_wants_every_direction(loss):
    data, toward_identity = data_for(loss, X), {"name": "frobenius", "toward": "identity"}
    assert fitted_factor(loss, data).shape == (16, 24)
    assert np.linalg.svd(fitted_factor(loss, data, toward_identity, 1.0))[1][23] > 0.5


@BOTH
@pytest.mark.parametrize(
    "rows",
    [X[:, :1], X[:, [0, 0, 0]], X[:3], np.c_[X[:, :2], np.ones(200)], 0 * X, 1e6 * X, 1e-6 * X],
    ids=["one column", "copies", "three rows", "a constant", "all constant", "huge", "tiny"],
)
@pytest.mark.parametrize("target", [TARGET, 0 * TARGET], ids=["varied", "constant"])
def test_degenerate_rows_give_a_finite_metric(loss, rows, target):
    assert np.isfinite(fitted_factor(loss, data_for(loss, rows, target))).all()
