import numpy as np
import pytest
from scipy.optimize import minimize

from metricframe.kernel import Amounts, Problem, Stopping, Weighted, installed, probe
from metricframe_plugins.losses.marginal_likelihood import MarginalLikelihood
from metricframe_plugins.solvers.adam import Adam

generator = np.random.default_rng(0)
X = generator.normal(size=(60, 4))
y = np.sin(2 * X[:, 0]) + 0.3 * generator.normal(size=60)


def make_problem(*penalties):
    loss = MarginalLikelihood(rank=0).bind(Amounts(X, y))
    return Problem(loss, penalties, loss.start(), loss.scatter())


# --8<-- [start:optimum]
def test_on_one_batch_it_reaches_the_minimum_that_lbfgs_finds():
    problem = make_problem()
    run = problem.loss.start_run(problem.start)
    best = minimize(run.estimate_gradient, run.initial, args=(0,), jac=True, method="L-BFGS-B")
    history = Adam(steps=100).solve(problem, Stopping()).history
    assert history[-1] == pytest.approx(best.fun, abs=0.005)
    assert history[-1] < history[0] - 0.1


# --8<-- [end:optimum]


# --8<-- [start:penalty]
@pytest.mark.parametrize("name", ["l21", "fantope"])
def test_a_regularizer_is_lower_at_the_solution_that_it_helped_to_find(name):
    spec = {"name": name, "rank": 1} if name == "fantope" else name
    penalty = installed().create("regularizer", spec)
    plain = Adam().solve(make_problem(), Stopping()).factor
    penalized = Adam().solve(make_problem(Weighted(1.0, penalty)), Stopping()).factor
    assert penalty.value(penalized) < 0.5 * penalty.value(plain)


# --8<-- [end:penalty]


# --8<-- [start:scope]
def test_it_accepts_only_a_loss_with_mini_batches():
    assert Adam().objections(make_problem()) == []
    assert Adam().objections(probe(installed().create("loss", "nca"), []))


# --8<-- [end:scope]
