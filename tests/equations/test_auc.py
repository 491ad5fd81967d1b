import numpy as np
import pytest

from metricframe.evaluation import roc_auc, roc_curve

random = np.random.default_rng(0)
SIMILAR = random.random(60) < 0.4
DISTANCES = random.integers(0, 8, 60) + 2.0 * ~SIMILAR  # With many ties.


# --8<-- [start:curve]
def test_each_point_counts_the_pairs_within_a_threshold():
    curve = roc_curve(DISTANCES, SIMILAR)
    assert list(curve.thresholds) == [-np.inf, *np.unique(DISTANCES)]
    for false_accepts, true_accepts, threshold in zip(*curve, strict=True):
        assert false_accepts == pytest.approx(np.mean(DISTANCES[~SIMILAR] <= threshold))
        assert true_accepts == pytest.approx(np.mean(DISTANCES[SIMILAR] <= threshold))
    # --8<-- [end:curve]


# --8<-- [start:area]
def test_the_area_is_the_share_of_comparisons_won():
    gaps = DISTANCES[~SIMILAR] - DISTANCES[SIMILAR, None]
    assert roc_auc(DISTANCES, SIMILAR) == pytest.approx(np.mean(gaps > 0) + np.mean(gaps == 0) / 2)
    # --8<-- [end:area]


# --8<-- [start:noise]
def test_wrong_labels_shrink_the_area_toward_a_half():
    # Five copies of each pair, one of them mislabelled.
    distances, similar = np.tile(DISTANCES, 5), np.r_[np.tile(SIMILAR, 4), ~SIMILAR]
    truth = np.tile(SIMILAR, 5)
    wrong = np.mean(~truth[similar]) + np.mean(truth[~similar])
    clean = roc_auc(DISTANCES, SIMILAR)
    assert roc_auc(distances, similar) - 0.5 == pytest.approx((1 - wrong) * (clean - 0.5))
    # --8<-- [end:noise]
