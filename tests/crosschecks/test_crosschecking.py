from dataclasses import dataclass

import numpy as np
import pytest

from metricframe import MetricClassifier, MetricLearner, PairLearner, RankingLearner, crosscheck
from metricframe.kernel import Regularizer, SettingError
from support.methods import junk_rows
from support.problems import Idler

X, y = junk_rows(300, junk=10)


@dataclass
class HalfGradient(Regularizer):
    def value_and_gradient(self, M):
        return np.vdot(M, M), M


@pytest.mark.parametrize(
    ("settings", "kind", "solver"),
    [
        ({}, "A", "lbfgs"),
        ({"regularizer": None}, "A", "lbfgs"),
        ({"regularizer": "l21", "solver": "subgradient"}, "A", "subgradient"),
        ({"regularizer": {"name": "fantope", "rank": [2, 3]}}, "B", "em"),
        ({"loss": "nca", "regularizer": "gmd"}, "C", "em"),
    ],
)
def test_the_built_in_solvers_pass_on_a_sample(settings, kind, solver):
    model = MetricClassifier(**settings)
    result = crosscheck(model, X, y, max_rows=30, max_columns=4)
    assert (result.kind, result.solver, result.passed) == (kind, solver, True)
    assert (result.n_rows, result.n_columns) == (30, 4)
    assert f"Check {kind}" in str(result)
    assert not hasattr(model, "n_features_in_")


def test_on_small_data_the_objective_is_that_of_the_fit():
    model = MetricLearner(alpha=0.3, scale="none", robust=False, tol=1e-7)
    result = crosscheck(model, X[:30, :4], y[:30])
    assert result.reference == pytest.approx(model.fit(X[:30, :4], y[:30]).objective_, rel=1e-4)


@pytest.mark.parametrize("loss", ["lmnn", "nca"])
def test_a_solver_that_does_nothing_fails(loss):
    result = crosscheck(MetricLearner(loss, solver=Idler()), X, y, max_rows=30)
    assert not result.passed
    assert result.objective > result.reference
    assert "Idler" in str(result)


def test_a_wrong_gradient_fails_and_is_named():
    result = crosscheck(MetricLearner("ldml", HalfGradient()), X, y, max_rows=30)
    assert not result.passed
    assert "finite differences" in str(result)


def test_pairs_and_tuples_are_sampled_too():
    rows = np.arange(290)
    pairs, similar = np.r_[np.c_[rows, rows + 3], np.c_[rows, rows + 1]], np.repeat([1, 0], 290)
    of_pairs = crosscheck(PairLearner(loss="ldml"), pairs, similar, X=X)
    of_triplets = crosscheck(RankingLearner(), np.c_[rows, rows + 3, rows + 1], X=X)
    assert (of_pairs.passed, of_triplets.passed) == (True, True)
    assert of_pairs.n_rows <= 120


def test_with_many_classes_the_sample_still_holds_classmates():
    result = crosscheck(MetricLearner(), X, np.arange(300) // 3, max_rows=30)
    assert result.passed
    assert result.objective > 0.1


def test_a_sample_too_small_to_learn_from_is_refused():
    with pytest.raises(SettingError, match="max_rows"):
        crosscheck(MetricLearner(), X, y, max_rows=3)


def test_a_check_says_how_accurate_cvxpy_was_and_fails_if_that_is_too_inaccurate():
    X, y = junk_rows(60)
    result = crosscheck(MetricLearner("kissme"), X, y)
    assert result.passed
    assert 0 < result.reference_accuracy < 1e-6
    assert f"accurate to {result.reference_accuracy:.0e}" in str(result)
    strict = crosscheck(MetricLearner("kissme", solver="cvxpy"), X, y, tolerance=1e-15)
    assert not strict.passed
    assert "too inaccurate" in str(strict)
