"""L-BFGS drops the directions that a loss can spare, and loses nothing by it."""

from dataclasses import replace

import numpy as np
import pytest

from metricframe.geometry import PairTerm
from metricframe.kernel import Labels
from support.methods import junk_rows
from support.problems import solve, toy_problem

DATA = Labels(*junk_rows(300, junk=62))


@pytest.mark.parametrize("loss", ["lmnn", "ldml", "ranking"])
def test_a_compressed_fit_is_square_and_as_good_as_a_whole_one(loss, monkeypatch):
    problem = toy_problem(loss, ["trace"], alpha=0.3, data=DATA)
    compressed = solve(problem, "lbfgs", tol=1e-3).factor
    monkeypatch.setattr(PairTerm, "needed_directions", lambda *_: None)
    whole = solve(problem, "lbfgs", tol=1e-3).factor
    assert compressed.shape == whole.shape == (64, 64)
    assert compressed.any(axis=1).sum() < 64
    assert problem.objective(compressed) == pytest.approx(problem.objective(whole), rel=0.01)


def test_a_warm_start_regains_the_rows_that_were_dropped():
    problem = toy_problem("lmnn", ["frobenius"], data=DATA)
    cold = solve(problem, "lbfgs", tol=1e-3).factor
    start = problem.start * (np.arange(64) > 60)[:, None]
    warm = solve(replace(problem, start=start, warm=True), "lbfgs", tol=1e-3).factor
    assert problem.objective(warm) == pytest.approx(problem.objective(cold), rel=0.02)


def test_a_fresh_start_with_too_few_rows_gains_the_missing_rank():
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = random.normal(size=(400, 64)) + 0.2 * y[:, None]
    problem = toy_problem("lmnn", data=Labels(X, y))
    expected = problem.objective(solve(problem, "lbfgs", tol=3e-3).factor)
    for rank in 24, 40:
        start = problem.start * (np.arange(64) >= 64 - rank)[:, None]
        factor = solve(replace(problem, start=start), "lbfgs", tol=3e-3).factor
        assert problem.objective(factor) == pytest.approx(expected, rel=0.005)


def test_a_pair_loss_with_a_barrier_keeps_every_direction():
    problem = toy_problem("itml", data=DATA)
    assert np.linalg.matrix_rank(solve(problem, "lbfgs", tol=1e-3).factor) == 64
