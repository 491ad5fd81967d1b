import pytest

from metricframe.optimize.duality import optimality_gap
from support.problems import least_objective, solve, toy_problem

HUBER = {"name": "lmnn", "push": "huber"}
IDENTITY = {"name": "frobenius", "toward": "identity"}


@pytest.mark.parametrize("regularizers", [[IDENTITY], ["trace"], ["trace", "frobenius"]])
@pytest.mark.parametrize("loss", ["lmnn", HUBER, "itml", "ldml", "kissme", "ranking"], ids=str)
def test_the_gap_is_never_understated_and_is_small_at_the_optimum(loss, regularizers):
    problem = toy_problem(loss, regularizers)
    least = least_objective(problem)
    best = solve(problem, tol=1e-8).factor
    for factor in (problem.start, 1.1 * best, 1.01 * best, best):
        objective = problem.objective(factor)
        gap = optimality_gap(problem, factor, objective, 1e-8)
        assert gap is None or 1 - least / objective - 1e-7 <= gap <= 0.25
    assert gap < 0.05


def test_a_ceiling_too_loose_to_read_is_not_given():
    problem = toy_problem("lmnn", ["frobenius"])
    far = 10 * problem.start
    assert optimality_gap(problem, far, problem.objective(far), 1e-3) is None


@pytest.mark.parametrize(
    ("loss", "regularizers"),
    [("lmnn", []), ("lmnn", ["l1"]), ("lmnn", ["frobenius", "gmd"]), ("nca", ["frobenius"])],
)
def test_there_is_no_gap_without_a_cheap_bound(loss, regularizers):
    problem = toy_problem(loss, regularizers)
    assert optimality_gap(problem, problem.start, 1.0, 1e-3) is None
