import numpy as np
import pytest

from metricframe.kernel import Labels, toy_data
from support.problems import best_metric, least_objective, toy_problem


# --8<-- [start:closed-form]
def test_the_answer_matches_a_closed_form():
    problem = toy_problem("mahal", ["trace"], alpha=0.7)
    expected = np.linalg.inv(problem.scatter + 0.7 * np.eye(4))
    assert best_metric(problem, "cvxpy") == pytest.approx(expected, abs=1e-4)
    # --8<-- [end:closed-form]


# --8<-- [start:units]
def test_the_units_of_the_columns_do_not_matter():
    data = toy_data("labels")
    mixed = Labels(data.X * [1e-2, 1, 10, 1e3], data.y)
    optima = [least_objective(toy_problem("ranking", data=rows)) for rows in (data, mixed)]
    assert optima[0] == pytest.approx(optima[1], rel=1e-6)
    # --8<-- [end:units]
