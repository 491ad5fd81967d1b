"""Rows on which a scatter is singular, or a distance is zero."""

import numpy as np
import pytest

from metricframe import MetricLearner, PairLearner, RankingLearner
from support.methods import LOSS_FORMS, junk_rows
from support.pairs import draw_pairs, people

X, y = junk_rows(36, junk=2)
ROWS = {
    "dependent columns": (np.c_[X, X[:, 0] + X[:, 1], np.ones(36)], y),
    "one column": (X[:, :1], y),
    "more columns than rows": junk_rows(12, junk=20),
    "a class of one row": (X, np.r_[3, y[1:]]),
    "copies, some in another class": (np.tile(X[:4], (9, 1)), np.r_[1, np.arange(1, 36) % 2]),
    "far from the origin": (1e-3 * X + 1e4, y),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", ROWS)
@pytest.mark.parametrize(
    "loss", ["lda", "lfda", "rca", "covariance", "mmc", "diagonal", "sdml", "lsml", "scml"]
)
def test_the_metric_is_finite_and_not_zero(loss, case):
    model = MetricLearner(LOSS_FORMS[loss], None, scale="none", robust=False).fit(*ROWS[case])
    assert np.isfinite(model.components_).all()
    assert model.components_.any()


@pytest.mark.parametrize("loss", ["rca", "mmc", "diagonal", "sdml", "lsml", "scml"])
def test_pairs_and_tuples_teach_it_to_discount_junk(loss):
    rows, identity = people(40)
    pairs, similar = draw_pairs(identity, 200)
    if loss in ("lsml", "scml"):
        model = RankingLearner(loss, alpha=[0.01, 1]).fit(np.c_[pairs[:200], pairs[200:]], X=rows)
    else:
        model = PairLearner(LOSS_FORMS[loss], selector="holdout").fit(pairs, similar, X=rows)
    weights = model.get_mahalanobis_matrix().diagonal()
    assert weights[:4].mean() > 1.4 * weights[4:].mean()


def test_a_diagonal_metric_stays_diagonal_on_wide_rows():
    model = MetricLearner(LOSS_FORMS["diagonal"], max_dim=5, selector="holdout").fit(
        *junk_rows(60, junk=20)
    )
    M = model.get_mahalanobis_matrix()
    assert np.diag(M.diagonal()) == pytest.approx(M, abs=1e-12)
    assert M.diagonal().argmax() < 2
