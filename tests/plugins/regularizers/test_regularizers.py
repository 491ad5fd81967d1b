import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metricframe import MetricLearner
from metricframe.kernel import SettingError
from metricframe_plugins import REGULARIZERS
from metricframe_plugins.regularizers._mixture import Mixture, compute_block_sides
from support.methods import junk_rows
from support.problems import random_metric

X, y = junk_rows(90, junk=6)


def fit(regularizer, rows=X, **settings):
    quick = {"selector": "holdout", "scale": "standard", "robust": False}
    return MetricLearner(regularizer=regularizer, **quick | settings).fit(rows, y)


@pytest.mark.parametrize("regularizer", ["trace", "fantope", "capped"])
def test_a_low_rank_regularizer_narrows_the_embedding(regularizer):
    assert 2 <= fit(regularizer).transform(X).shape[1] <= 6


def test_fantope_reaches_the_rank_that_it_is_given():
    model = fit({"name": "fantope", "rank": 1}, alpha=100)
    assert model.components_.shape == (1, 8)
    assert model.fitted_state_["rank"] == 1


@pytest.mark.parametrize("solver", ["lbfgs", "proximal"])
@pytest.mark.parametrize("regularizer", ["l1", "l21"])
def test_junk_columns_get_exact_zeros(regularizer, solver):
    model = fit(regularizer, alpha=40, solver=solver)
    assert model.components_.any(axis=0).tolist() == [True] * 2 + [False] * 6


def test_pruning_spares_a_column_whose_weight_is_small_only_for_its_units():
    model = fit("l21", X * np.r_[1, 100, np.ones(6)], alpha=0.1, scale="none")
    assert model.feature_importances_[1] > 0.1


@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_one_column_is_enough(regularizer):
    assert fit(regularizer, X[:, :1]).components_[0, 0] != 0


def test_gmd_shows_its_mixture():
    state = fit({"name": "gmd", "block_size": 3, "n_components": 2}, alpha=0.01).fitted_state_
    assert state["covariances"].shape == (2, 3, 3)
    assert state["responsibilities"].sum(axis=2) == pytest.approx(np.ones((3, 3)))
    assert state["weights"] == pytest.approx(state["responsibilities"].mean(axis=(0, 1)), abs=0.02)


def test_gmd_warns_when_the_papers_settings_collapse():
    with pytest.warns(UserWarning, match="almost zero"):
        fit({"name": "gmd", "prior": 0, "ridge": 1e-5}, alpha=1000)


def test_an_empty_component_is_dropped_only_without_a_prior():
    M, covariances = random_metric(4), np.array([np.eye(2), 1e-8 * np.eye(2)])
    free, held = (
        Mixture(np.full(2, 0.5), covariances, np.full(2, 2), 1e-3, nu).updated(M) for nu in (0, 4)
    )
    assert free.weights.tolist() == [1]
    assert held.covariances[1] == pytest.approx(1e-3 / 4 * np.eye(2))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 6), st.sampled_from([0, 5]))
def test_em_descends_for_any_shape_of_blocks(columns, size, count, prior):
    M = random_metric(columns)
    mixture = Mixture.around(
        M, compute_block_sides(np.arange(columns) ** 2 // 20, size), count, 1e-2, prior
    )
    for _ in range(3):
        before, mixture = mixture.expect(M)[0], mixture.updated(M)
        assert mixture.expect(M)[0] <= before + 1e-9


@pytest.mark.parametrize(
    ("name", "option", "wrong"),
    [
        ("fantope", "rank", 0),
        ("capped", "cap", 0),
        ("gmd", "block_size", 1.5),
        ("gmd", "n_components", 0),
        ("gmd", "prior", -1),
        ("gmd", "ridge", 0),
    ],
)
def test_an_option_out_of_range_is_refused(name, option, wrong):
    with pytest.raises(SettingError, match=option):
        fit({"name": name, option: wrong})
