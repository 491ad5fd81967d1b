import numpy as np
import pytest

from metricframe import MetricLearner, RankingLearner, evaluation
from metricframe.kernel import Labels
from metricframe.tasks.convert import draw_triplets

y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 4)) + 3 * np.eye(4)[y]


def test_everything_exported_can_be_called():
    assert all(callable(getattr(evaluation, name)) for name in evaluation.__all__)


def test_accuracy_survives_a_large_offset_and_an_unseen_class():
    rows = X + 1e9
    expected = evaluation.knn_accuracy(X[:60], y[:60], X[60:], y[60:])
    assert evaluation.knn_accuracy(rows[:60], y[:60], rows[60:], y[60:]) == expected > 0.8
    assert evaluation.knn_accuracy(X[:60], y[:60], X[60:], y[60:] + 3) == 0


def test_stability_refits_at_the_chosen_alpha_on_nine_tenths(monkeypatch):
    model = MetricLearner(alpha=[0.1, 10], selector="holdout", robust=False).fit(X, y)
    seen, fit = [], MetricLearner.fit
    spy = lambda self, X, y: seen.append((self.alpha, self.scale, len(X))) or fit(self, X, y)  # noqa: E731
    monkeypatch.setattr(MetricLearner, "fit", spy)
    assert 0.9 < evaluation.stability(model, X, y, repeats=2) < 1
    assert seen == [(model.alpha_, model.scale_, 81)] * 2


def test_stability_is_free_of_units_and_drops_tuples_not_rows():
    tuples, found = draw_triplets(Labels(X, y)).tuples, []
    for rows in X, X * [1, 1e3, 1e-3, 1]:
        model = RankingLearner(alpha=0.1, scale="standard", robust=False).fit(tuples, rows)
        found.append(evaluation.stability(model, tuples, X=rows, repeats=2))
    assert 1 - found[0] == pytest.approx(1 - found[1], rel=0.05)
    assert 0.9 < found[0] < 1
