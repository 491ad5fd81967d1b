from dataclasses import replace

import cvxpy
import numpy as np
import pytest

from metricframe.kernel import Pairs, SettingError, installed, toy_data
from support.pairs import PAIRS, C, L, M, distances, minimiser

LOSSES = ["itml", "ldml", "kissme", "mahal", "ranking"]


def bound(spec, change=lambda X: X):
    loss = installed().create("loss", spec)
    data = toy_data(loss.supervision[0])
    return loss.bind(replace(data, X=change(data.X)))


@pytest.mark.parametrize("name", [*LOSSES, {"name": "itml", "prior": "covariance"}], ids=str)
def test_the_cvxpy_form_has_the_same_value(name):
    term, variable = bound(name), cvxpy.Variable((4, 4), PSD=True)
    expression, constraints = term.cvxpy_form(variable)
    value = cvxpy.Problem(cvxpy.Minimize(expression), [*constraints, variable == M]).solve()
    assert value == pytest.approx(term.value(L), rel=1e-5)
    assert term.value(L) == pytest.approx(term.value_and_gradient(M)[0])


@pytest.mark.parametrize("name", LOSSES)
def test_an_offset_changes_nothing(name):
    gradient = bound(name, lambda X: X + 1e7).value_and_gradient(M)[1]
    assert gradient == pytest.approx(bound(name).value_and_gradient(M)[1], abs=1e-6)


@pytest.mark.parametrize("name", LOSSES)
def test_dependent_columns_give_a_finite_metric(name):
    term = bound(name, lambda X: np.c_[X[:, :2], X[:, 0] + X[:, 1], np.ones(len(X))])
    assert np.isfinite(term.value(term.start()))
    assert np.isfinite(minimiser(term, "frobenius", 1e-2)).all()


@pytest.mark.parametrize("name", ["ldml", "kissme", "ranking"])
def test_the_closed_gradient_at_zero(name):
    term = bound(name)
    assert term.gradient_at_zero() == pytest.approx(term.value_and_gradient(np.zeros((4, 4)))[1])


@pytest.mark.parametrize("name", ["itml", "mahal"])
def test_log_det_losses_are_infinite_on_singular_metrics(name):
    assert bound(name).value(L[:3]) == np.inf
    assert bound(name).value_and_gradient(L[:3].T @ L[:3])[0] == np.inf


def test_itml_passes_over_a_dissimilar_pair_of_equal_rows():
    data = Pairs(PAIRS.X, np.r_[PAIRS.pairs, [[3, 3]]], np.r_[PAIRS.similar, False])
    assert minimiser(installed().create("loss", "itml").bind(data)) == pytest.approx(
        minimiser(bound("itml")), abs=1e-5
    )


def test_infinite_gamma_meets_bounds_that_can_be_met():
    few = [0, 1, 2, 24, 25, 26]
    settings = {"name": "itml", "gamma": float("inf"), "similar_bound": 1, "dissimilar_bound": 8}
    data = Pairs(PAIRS.X, PAIRS.pairs[few], PAIRS.similar[few])
    reached = distances(minimiser(installed().create("loss", settings).bind(data)), C[few])
    assert reached[:3].max() < 1.01
    assert reached[3:].min() > 7.92


def test_ldml_finds_the_bias_when_distances_are_huge_or_lopsided():
    term = installed().create("loss", "ldml").bind(replace(PAIRS, similar=np.arange(48) < 2))
    for scale in (1e-8, 1, 1e6):
        assert term.on_distances(scale * distances(M))[1].sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"name": "itml", "gamma": 0}, "gamma"),
        ({"name": "itml", "prior": "identify"}, "Did you mean 'identity'"),
        ({"name": "itml", "similar_bound": 0}, "similar_bound"),
        ({"name": "itml", "similar_bound": 5, "dissimilar_bound": 1}, "must not exceed"),
        ({"name": "kissme", "shrinkage": -1}, "shrinkage"),
        ({"name": "mahal", "ridge": "some"}, "ridge"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(SettingError, match=words):
        installed().create("loss", settings)
