import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from metricframe.kernel import DataError, FeatureData
from metricframe.preprocessing.feature_maps import CurveMap
from support.mixed import CATEGORICAL, mixed_table

X, TARGETS = mixed_table()
NEW, NEW_TARGETS = mixed_table(seed=1)


def additive_scores(curves, rows):
    """The additive model's own answers: a score for each class, or the amount."""
    return (curves.basis.transform(rows) - curves.mean) @ curves.coef.T + curves.intercept


def auc(rows, labels):
    scores = additive_scores(
        CurveMap().fit(FeatureData(rows, CATEGORICAL, labels.astype(int))), NEW
    )
    return roc_auc_score(NEW_TARGETS > 1.5, scores[:, 1])


def r2(rows, targets):
    return r2_score(
        NEW_TARGETS, additive_scores(CurveMap().fit(FeatureData(rows, CATEGORICAL, targets)), NEW)
    )


def test_fit_is_robust_to_outlying_values():
    outliers = X.copy()
    outliers[:3, 0] = 1e12, -1e9, 1e6
    assert r2(outliers, TARGETS) > r2(X, TARGETS) - 0.02 > 0.9


def test_fit_is_robust_to_outlying_targets():
    outliers = TARGETS.copy()
    outliers[::20] = 1e9
    assert r2(X, outliers) > 0.9


def test_fit_is_robust_to_30_percent_label_errors():
    flipped = np.random.default_rng(2).random(len(X)) < 0.3
    assert auc(X, (TARGETS > 1.5) ^ flipped) > 0.9


def test_twenty_rows_get_fewer_knots_and_still_learn():
    assert (CurveMap().fit(FeatureData(X[:20], CATEGORICAL)).sources == 0).sum() == 3
    assert auc(X[:20], TARGETS[:20] > 1.5) > 0.7


def test_separable_classes_keep_moderate_scores():
    scores = additive_scores(
        CurveMap().fit(FeatureData(X, CATEGORICAL, (X[:, 0] > 0).astype(int))), NEW
    )
    assert (scores.argmax(axis=1) == (NEW[:, 0] > 0)).mean() > 0.97
    assert np.abs(scores).max() < 50


def test_absent_classes_and_a_class_of_one_row():
    labels = np.where(TARGETS > 1.5, 4, 1)
    labels[0] = 6
    fitted = CurveMap().fit(FeatureData(X, CATEGORICAL, labels))
    answers = fitted.classes[additive_scores(fitted, NEW).argmax(axis=1)]
    assert (fitted.sources == -1).sum() == 2
    assert (answers == np.where(NEW_TARGETS > 1.5, 4, 1)).mean() > 0.88


def test_a_zero_inflated_target_is_learned():
    fitted = CurveMap().fit(FeatureData(X, CATEGORICAL, 100.0 * (X[:, 0] > 1.6)))
    assert r2_score(100 * (NEW[:, 0] > 1.6), additive_scores(fitted, NEW)) > 0.5


def test_a_small_group_of_large_targets_is_not_downweighted():
    def with_premium(rows, targets):
        rows = rows.copy()
        rows[::10, 2] = 4
        return rows, targets + 100 * (rows[:, 2] == 4)

    (rows, targets), (new, truth) = with_premium(X, TARGETS), with_premium(NEW, NEW_TARGETS)
    assert (
        r2_score(
            truth, additive_scores(CurveMap().fit(FeatureData(rows, CATEGORICAL, targets)), new)
        )
        > 0.98
    )


def test_wide_tables_get_fewer_knots_and_wider_ones_are_rejected():
    wide, numbers = np.random.default_rng(0).normal(size=(100, 600)), np.zeros(600, bool)
    width = len(CurveMap().fit(FeatureData(wide[:, :100], numbers[:100])).sources)
    assert width == 500
    with pytest.raises(DataError, match="need 1,200 features"):
        CurveMap().fit(FeatureData(wide, numbers))
    with pytest.raises(DataError, match="Every column is constant"):
        CurveMap().fit(FeatureData(X[:, 4:], CATEGORICAL[4:]))
