import cvxpy
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from metricframe.kernel import Labels
from metricframe_plugins.losses.tuples.scml import SCML
from support.pairs import TUPLES, L, outer_products, people
from support.problems import solve, toy_problem

NEAR, FAR = (outer_products(TUPLES.X, side) for side in np.hsplit(TUPLES.tuples, 2))


# --8<-- [start:program]
def test_the_minimum_is_that_of_the_papers_linear_program():
    problem = toy_problem({"name": "scml", "beta": 0.02, "n_basis": 30}, data=TUPLES)
    B, w = problem.loss.basis(), cvxpy.Variable(30, nonneg=True)
    hinges = cvxpy.pos(1 + np.einsum("ki,tij,kj->tk", B, NEAR - FAR, B) @ w)
    paper = cvxpy.Problem(cvxpy.Minimize(cvxpy.mean(hinges) + 0.02 * cvxpy.norm1(w)))
    ours = problem.objective(solve(problem, tol=1e-9).factor)
    assert ours == pytest.approx(paper.solve(), rel=1e-5)
    # --8<-- [end:program]


# --8<-- [start:triplets]
def test_labels_give_the_nearest_classmates_against_the_nearest_others():
    X, y = people(3, rows_each=8, signal=2, junk=2)
    order, D = cdist(X, X).argsort(axis=1)[:, 1:], cdist(X @ L.T, X @ L.T, "sqeuclidean")
    hinges = [
        max(0, 1 + D[i, mate] - D[i, other])
        for i, nearest in enumerate(order)
        for mate in nearest[y[nearest] == y[i]][:3]
        for other in nearest[y[nearest] != y[i]][:10]
    ]
    assert SCML(beta=0).bind(Labels(X, y)).value(L) == pytest.approx(np.mean(hinges))
    # --8<-- [end:triplets]


# --8<-- [start:basis]
def test_a_region_that_holds_every_row_gives_fishers_direction():
    X, y = people(2, rows_each=10, signal=2, junk=2)
    # Adding 0.01 of the mean eigenvalue is, but for scale, a shrinkage of 1 / 101.
    fisher = LinearDiscriminantAnalysis("lsqr", shrinkage=1 / 101).fit(X, y).coef_[0]
    cosines = SCML().bind(Labels(X, y)).basis() @ fisher / np.linalg.norm(fisher)
    assert np.abs(cosines) == pytest.approx(1)
    # --8<-- [end:basis]
