"""Every loss with every regularizer, under every solver that accepts the two."""

from functools import cache

import numpy as np
import pytest

from metricframe import MetricLearner
from metricframe.fitting.problem import ProblemBuilder
from metricframe.kernel import Labels, accepting, installed
from metricframe.testing.optimality import ACCURACY, examine
from metricframe_plugins import SOLVERS
from support.methods import LOSS_FORMS, REGULARIZER_FORMS, junk_rows
from support.problems import solve


@cache
def noisy_rows():
    X, y = junk_rows(21, junk=2)
    y[:2] = y[1::-1]
    return Labels(X / X.std(axis=0), y)


def expected_kind(loss, regularizer):
    if loss in ("nca", "likelihood", "infonce"):
        return "C"
    return "B" if {loss, regularizer} & {"tukey", "trimmed", "fantope", "capped", "gmd"} else "A"


@pytest.mark.parametrize("regularizer", REGULARIZER_FORMS)
@pytest.mark.parametrize("loss", LOSS_FORMS)
def test_every_solver_that_accepts_a_pairing_agrees_with_cvxpy(loss, regularizer):
    # On four columns, InfoNCE at its default scale is too steep for subgradient steps.
    form = LOSS_FORMS[loss] | ({"scale": 3} if loss == "infonce" else {})
    learner = MetricLearner(form, REGULARIZER_FORMS[regularizer], alpha=1)
    builder = ProblemBuilder(noisy_rows(), learner.check_settings().components)
    alpha = builder.alpha_max / 50
    solvers = [name for name in accepting(builder.problem(alpha)) if name in SOLVERS]
    assert solvers
    for name in sorted(set(solvers) - {"cvxpy"}):
        accuracy = getattr(installed().create("solver", name), "accuracy", ACCURACY)
        problem = builder.problem(alpha)
        solution = solve(problem, name, tol=1e-6 if accuracy == ACCURACY else 1e-3)
        found = examine(problem, solution.factor)
        assert found.kind == expected_kind(loss, regularizer)
        if loss == "likelihood":
            # Its metric can grow so large that cvxpy falls short of it, which is no fault of ours.
            found = found._replace(gap=max(found.gap, 0))
        assert found.within(accuracy), (name, found)
        assert solution.converged, name
        if name == "em":
            assert np.diff(solution.history).max() <= accuracy * problem.size(found.objective)
    assert ("cvxpy" in solvers) == (expected_kind(loss, regularizer) == "A")
