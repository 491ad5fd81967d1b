import numpy as np
import pytest

from metricframe import MetricLearner
from metricframe.evaluation.scores import metric_cosine, stability


# --8<-- [start:cosine]
def test_the_cosine_comes_from_the_factors_and_ignores_scale():
    A, B = np.random.default_rng(0).normal(size=(2, 3, 8))
    M, N = A.T @ A, B.T @ B
    expected = np.vdot(M, N) / np.linalg.norm(M) / np.linalg.norm(N)
    assert metric_cosine(A, B) == pytest.approx(expected)
    assert metric_cosine(1e-3 * A, B) == pytest.approx(expected)
    # --8<-- [end:cosine]


# --8<-- [start:blind]
def test_a_metric_that_ignores_the_labels_is_the_most_stable():
    X, y = np.random.default_rng(0).normal(size=(40, 15)), np.arange(40) % 2
    euclidean = MetricLearner(alpha=np.inf, scale="none", robust=False).fit(X, y)
    overfitted = MetricLearner(regularizer=None, scale="none", robust=False).fit(X, y)
    assert stability(euclidean, X, y) == pytest.approx(1)
    assert stability(overfitted, X, y) < 0.97
    # --8<-- [end:blind]
