import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import fbeta_score

from metricframe.kernel import DataError, SettingError
from metricframe.metrics.calibration import CalibrationData, ThresholdCriterion
from metricframe.metrics.verification import roc_auc, roc_curve


def independent(distances, similar, share):
    count = len(similar)
    ones, identities = np.ones(count), np.arange(2 * count).reshape(count, 2)
    return CalibrationData(distances, similar, share, ones, ones, identities, np.zeros(count, int))


def test_tied_distances_move_together():
    distances, similar = np.array([1.0, 2, 2, 2, 2, 3]), np.array([1, 0, 0, 0, 1, 0], bool)
    threshold = independent(distances, similar, 1 / 3).operating_point(
        ThresholdCriterion("accuracy")
    )[0]
    assert np.mean((distances <= threshold) == similar) == pytest.approx(5 / 6)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=2, max_size=25))
def test_no_threshold_serves_a_goal_better(items):
    distances, similar = map(np.array, zip(*items, strict=True))
    assume(similar.any() and not similar.all())
    merits = {
        "accuracy": lambda accepted: np.mean(accepted == similar),
        "f_beta": lambda accepted: fbeta_score(similar, accepted, beta=2),
    }
    for strategy, merit in merits.items():
        evidence = independent(distances, similar, similar.mean())
        threshold, _ = evidence.operating_point(ThresholdCriterion(strategy, beta=2))
        best = max(merit(distances <= cut) for cut in range(5))
        assert merit(distances < threshold) == pytest.approx(best)


def test_a_thinned_curve_keeps_its_ends_and_its_area():
    random = np.random.default_rng(0)
    similar = random.random(20_000) < 0.5
    curve = roc_curve(random.normal(size=20_000) - similar, similar)
    thin = curve.thinned()
    assert len(thin.thresholds) <= 300
    assert list(thin.false_accept_rate[[0, -1]]) == list(thin.true_accept_rate[[0, -1]]) == [0, 1]
    assert thin.area() == pytest.approx(curve.area(), abs=1e-3)


@pytest.mark.parametrize(
    ("distances", "labels", "words"),
    [
        ([1, 2], [1, 1], "are similar pairs only"),
        ([1, 2], [-1, -1], "dissimilar pairs only"),
        ([1, 2], [1, 2], "0 and 1"),
        ([1, 2, 3], [-1, 0, 1], "0 and 1"),
        ([1, 2], ["same", "other"], "'same'"),
        ([1, 2], [1, 0, 1], "2 pairs"),
        ([1, np.nan], [1, 0], "finite"),
    ],
)
def test_bad_input_is_refused(distances, labels, words):
    with pytest.raises(DataError, match=words):
        roc_auc(distances, labels)


def test_a_misspelt_strategy_is_refused():
    with pytest.raises(SettingError, match="Did you mean 'false_accept'"):
        ThresholdCriterion("false_accepts", 1, 0.05)


def test_calibration_follows_the_stated_share_and_not_the_sample():
    # Unit Gaussians at 4 and 6: with even shares, the log-odds are 10 − 2 × distance.
    similar = np.arange(24_000) < 20_000
    distances = np.random.default_rng(0).normal(np.where(similar, 4, 6))
    evidence = independent(distances, similar, 0.5)
    assert evidence.operating_point(ThresholdCriterion("accuracy"))[0] == pytest.approx(5, abs=0.15)
    assert evidence.logistic() == pytest.approx((10, -2), rel=0.05)
