import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from metricframe import MetricLearner
from metricframe.kernel import Labels
from metricframe_plugins.losses.lda import LDA
from support.pairs import people

X, y = people(3, rows_each=12, signal=2, junk=2)


def metric(data, **settings):
    return LDA(**settings).bind(data).formula()


def test_two_classes_give_fishers_direction():
    kept = y < 2
    loss = {"name": "lda", "ridge": 1e-9}
    model = MetricLearner(loss, None, n_components=1, robust=False).fit(X[kept], y[kept])
    fisher = LinearDiscriminantAnalysis().fit(X[kept], y[kept]).coef_[0]
    ratios = model.components_[0] / fisher
    assert ratios == pytest.approx(ratios[0], rel=1e-4)


def test_a_whole_weight_is_that_many_copies():
    counts = 1 + np.arange(len(y)) % 3
    weighted = metric(Labels(X, y, weights=counts / counts.mean()))
    assert weighted == pytest.approx(metric(Labels(X.repeat(counts, axis=0), y.repeat(counts))))


@pytest.mark.parametrize("rows", [np.eye(2)[[0, 0, 1, 1]], np.eye(2)[[0, 1, 0, 1]]])
def test_classes_that_are_points_or_have_one_mean_give_a_metric(rows):
    assert np.linalg.eigvalsh(metric(Labels(rows, np.array([0, 0, 1, 1])))).min() > 0
