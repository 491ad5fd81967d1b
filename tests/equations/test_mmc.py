import cvxpy
import numpy as np
import pytest

from metricframe_plugins.losses.pairs.mmc import MMC
from support.pairs import PAIRS, C, M, distances, numeric_gradient
from support.problems import best_metric, toy_problem

S, D = C[PAIRS.similar], C[~PAIRS.similar]


# --8<-- [start:constrained]
@pytest.mark.parametrize("diagonal", [False, True])
def test_the_minimiser_solves_the_papers_problem_up_to_scale(diagonal):
    A = cvxpy.diag(cvxpy.Variable(4, nonneg=True)) if diagonal else cvxpy.Variable((4, 4), PSD=True)
    spread = sum(cvxpy.sqrt(cvxpy.trace(outer @ A)) for outer in D)
    paper = cvxpy.Problem(cvxpy.Minimize(cvxpy.trace(S.sum(axis=0) @ A)), [spread >= len(D)])
    ours = best_metric(toy_problem({"name": "mmc", "diagonal": diagonal}, data=PAIRS))
    assert distances(ours, S).mean() == pytest.approx(1, rel=1e-3)
    ours /= np.sqrt(distances(ours, D)).mean() ** 2
    assert distances(ours, S).sum() == pytest.approx(paper.solve(cvxpy.CLARABEL), rel=1e-5)
    assert ours == pytest.approx(A.value, abs=2e-3)
    # --8<-- [end:constrained]


# --8<-- [start:gradient]
def test_the_gradient_matches_finite_differences():
    loss = MMC().bind(PAIRS)
    assert loss.value_and_gradient(M)[1] == pytest.approx(numeric_gradient(loss, M), abs=1e-6)
    # --8<-- [end:gradient]
