import cvxpy
import numpy as np
import pandas as pd
import pytest

from metricframe import MetricLearner
from metricframe.geometry.cone import project_psd
from metricframe.kernel import Reference
from metricframe_plugins.regularizers.l21 import L21
from support.problems import V, best_metric, cvxpy_prox, toy_problem


def row_lengths(M):
    return cvxpy.sum(cvxpy.norm(M, 2, axis=1))


# --8<-- [start:prox]
def test_the_prox_shortens_each_row():
    assert L21().prox(V, 0.7) == pytest.approx(cvxpy_prox(row_lengths, V, 0.7), abs=1e-4)
    # --8<-- [end:prox]


# --8<-- [start:cone]
def test_projecting_after_the_prox_is_not_the_prox_on_the_cone():
    on_cone = cvxpy_prox(row_lengths, V, 0.7, PSD=True)
    assert np.linalg.norm(project_psd(L21().prox(V, 0.7)) - on_cone) > 0.02 * np.linalg.norm(
        on_cone
    )
    # --8<-- [end:cone]


# --8<-- [start:columns]
def test_a_strong_penalty_drops_columns_of_noise():
    M = best_metric(toy_problem("ldml", ["l21"], alpha=0.3), "cvxpy")
    assert (np.linalg.norm(M, axis=1) > 1e-5).tolist() == [True, False, False, True]
    # --8<-- [end:columns]


# --8<-- [start:groups]
def test_the_features_of_a_column_are_shortened_together():
    def by_column(M):
        return cvxpy.norm(M[0]) + np.sqrt(len(V) - 1) * cvxpy.norm(M[1:], "fro")

    term = L21().bind(Reference(V, V, V, sources=np.arange(len(V)).clip(0, 1)))
    assert term.prox(V, 0.7) == pytest.approx(cvxpy_prox(by_column, V, 0.7), abs=1e-4)
    assert term.value_and_gradient(V)[0] == pytest.approx(by_column(V).value)
    assert term.cvxpy_form(V)[0].value == pytest.approx(by_column(V).value)


@pytest.mark.parametrize("features", ["linear", "curves"])
def test_a_column_of_a_table_is_kept_or_dropped_whole(features):
    codes = np.random.default_rng(0).integers(4, size=(300, 5))
    table = pd.DataFrame(codes).astype("category").astype({1: float, 4: float})
    model = MetricLearner(
        "nca", "l21", alpha=0.003, scale="standard", robust=False, features=features
    ).fit(table, (codes[:, 0] % 2) + (codes[:, 1] > 1))
    np.testing.assert_equal(model.components_.any(axis=0), model.feature_map_.sources < 2)
    # --8<-- [end:groups]
