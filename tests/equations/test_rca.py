import cvxpy
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from metricframe import MetricLearner
from metricframe.kernel import Labels, Pairs
from metricframe_plugins.losses.pairs.rca import RCA
from support.pairs import L, minimiser, people

X, y = people(6, signal=2, junk=2)
RESIDUALS = X - np.array([X[y == label].mean(axis=0) for label in y])


# --8<-- [start:constrained]
def test_the_minimiser_solves_the_papers_problem_up_to_scale():
    B = cvxpy.Variable((4, 4), PSD=True)
    spread = cvxpy.trace(RESIDUALS @ B @ RESIDUALS.T) / len(X)
    cvxpy.Problem(cvxpy.Minimize(spread), [cvxpy.log_det(B) >= 0]).solve(cvxpy.CLARABEL)
    M = minimiser(RCA().bind(Labels(X, y)))
    assert M / np.linalg.det(M) ** (1 / 4) == pytest.approx(B.value, abs=1e-3)
    # --8<-- [end:constrained]


# --8<-- [start:chunklets]
def test_a_chain_of_similar_pairs_is_a_chunklet():
    chain = np.c_[np.arange(24), np.arange(1, 25)]  # The last five rows are in no pair.
    linked = Pairs(X, chain, similar=y[:24] == y[1:25])
    assert RCA().bind(linked).value(L) == pytest.approx(RCA().bind(Labels(X[:25], y[:25])).value(L))
    # --8<-- [end:chunklets]


# --8<-- [start:rank]
def test_a_given_rank_keeps_fishers_discriminants():
    model = MetricLearner("rca", None, n_components=2, robust=False).fit(X, y)
    fisher = LinearDiscriminantAnalysis(solver="eigen").fit(X, y).scalings_[:, :2]
    assert model.get_mahalanobis_matrix() == pytest.approx(fisher @ fisher.T)
    # --8<-- [end:rank]
