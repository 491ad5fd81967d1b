import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics

from metricframe import MetricClassifier, MetricLearner, PairLearner
from metricframe.evaluation import intervals
from metricframe.evaluation.holdout import create_baseline, run_holdout
from metricframe.evaluation.samples import Samples
from metricframe.evaluation.splits import find_independent_groups, generate_folds
from metricframe.report.predictions import compute_class_scores, list_confusions

random = np.random.default_rng(0)
y = np.arange(120) % 3
X = random.normal(size=(120, 6)) + 3 * np.eye(6)[y]
weights = random.uniform(0.5, 2, 120)
probabilities = random.dirichlet([1, 1, 1], 120).round(1) + np.eye(3)[y] / 5
predicted = probabilities.argmax(axis=1)


def list_folds(kind, X, y, constraints=None, groups=None):
    samples = Samples(kind, X, y, constraints, groups)
    return list(generate_folds(samples, find_independent_groups(samples)))


@pytest.mark.parametrize(
    ("ours", "theirs", "truth", "predictions"),
    [
        (intervals.score_balanced_accuracy, metrics.balanced_accuracy_score, y, predicted),
        (intervals.score_r2, metrics.r2_score, X[:, 0], X[:, 0] + X[:, 4]),
        (
            intervals.score_error_reduction,
            metrics.d2_absolute_error_score,
            X[:, 0],
            X[:, 0] + X[:, 4],
        ),
        (intervals.score_auc, metrics.roc_auc_score, y == 0, probabilities[:, 0]),
        (intervals.score_class_auc, metrics.roc_auc_score, np.eye(3)[y], probabilities),
    ],
)
def test_scores_are_scikit_learns_and_influences_their_derivatives(
    ours, theirs, truth, predictions
):
    score = ours(predictions, y if truth.ndim == 2 else truth, weights)
    assert score.value == pytest.approx(theirs(truth, predictions, sample_weight=weights))
    for row in range(4):
        nudged = weights * (1 + 1e-6 * (np.arange(120) == row))
        slope = (theirs(truth, predictions, sample_weight=nudged) - score.value) / 1e-6
        assert score.influences[row] == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_intervals_cover_the_truth_when_samples_share_groups(size):
    random, covered = np.random.default_rng(size), []
    for _ in range(800):
        groups = random.random((400, 40)).argsort(axis=1)[:, :size]
        ease = random.normal(size=40)[groups].sum(axis=1) + random.normal(size=400)
        found = intervals.score_mean(ease > -1, np.ones(400)).estimate_interval(groups)
        covered.append(found.low <= norm.cdf(1 / np.sqrt(size + 1)) <= found.high)
    assert 0.91 < np.mean(covered) < 0.995


@pytest.mark.parametrize(("wins", "is_clear"), [(5, False), (6, True)])
def test_a_gain_needs_as_many_wins_as_a_sign_test(wins, is_clear):
    rows, even = np.arange(200), np.ones(200)
    gain = intervals.score_mean(rows >= 0, even).subtract(intervals.score_mean(rows >= wins, even))
    assert (gain.estimate_interval(rows[:, None]).low > 0) == is_clear


def test_class_rates_and_confusions_are_scikit_learns():
    found = sorted(compute_class_scores(np.arange(3), y, predicted, weights))
    expected = metrics.precision_recall_fscore_support(
        y, predicted, average=None, sample_weight=weights
    )
    assert [line.precision for line in found] == pytest.approx(expected[0])
    assert [line.recall for line in found] == pytest.approx(expected[1])
    matrix = metrics.confusion_matrix(y, predicted, sample_weight=weights, normalize="true")
    lines = list_confusions(np.arange(3), y, predicted, weights)
    assert sum(line.row_count for line in lines) == (predicted != y).sum()
    assert [line.fraction for line in lines] == pytest.approx([matrix[line[:2]] for line in lines])


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_duplicates_and_near_duplicates_stay_on_one_side(jitter):
    doubled = np.r_[X, X + jitter * np.random.default_rng(1).normal(size=X.shape)]
    found = list_folds("labels", doubled, np.tile(y, 2))
    assert all(set(each.train % 120).isdisjoint(each.test % 120) for each in found)
    assert sorted(np.concatenate([each.test for each in found])) == list(range(240))


def test_periods_of_a_time_column_stay_on_one_side():
    random, times = np.random.default_rng(1), np.arange(1200)
    labels = random.integers(3, size=120)[times // 10]
    for each in list_folds("labels", np.c_[random.normal(size=(1200, 4)), times], labels):
        assert set(each.train // 120).isdisjoint(each.test // 120)


def test_tested_pairs_share_no_group_with_those_learned_from():
    pairs, groups = np.random.default_rng(1).integers(120, size=(400, 2)), np.arange(120) // 4
    for each in list_folds("pairs", X, np.arange(400) % 2, pairs, groups):
        assert set(groups[pairs[each.train]].flat).isdisjoint(groups[pairs[each.test]].flat)
        assert set(each.train_rows).isdisjoint(each.test_rows)


def test_classes_that_are_groups_are_tested_against_their_own_other_half():
    classes = np.arange(120) % 20
    rows = X[:, 3:] / 20 + np.random.default_rng(1).normal(size=(20, 3))[classes]
    model = MetricLearner(alpha=0.1).fit(rows, classes, classes)
    found = run_holdout(model, Samples("labels", rows, classes, groups=classes))
    assert found.sample_count == 60
    assert np.mean(found.learned.values == found.targets) > 0.8


@pytest.mark.parametrize(
    "estimator",
    [
        MetricClassifier(features="curves", normalize=True, max_dim=2, scale="none"),
        PairLearner("infonce", scale="none"),
    ],
)
def test_the_baseline_is_euclidean_distance_on_the_plain_columns(estimator):
    matches = np.arange(120).reshape(2, -1).T
    given = {"X": X, "y": y} if estimator.supervision == "labels" else {"pairs": matches, "X": X}
    embedded = create_baseline(estimator).fit(**given).transform(X)
    found, expected = (np.linalg.norm(rows - rows[0], axis=1) for rows in (embedded, X))
    assert found / found.max() == pytest.approx(expected / expected.max())
