"""`verified_labels` and `select_for_review`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from metricframe import MetricClassifier, load
from metricframe.evaluation import flip_labels
from support.imbalanced import overlapping

X, CODES = overlapping(300, 0.5, 6)
TRUTH = np.array(["no", "yes"])[CODES]
GIVEN = flip_labels(TRUTH, 0.15)


def fit_model(y=GIVEN, **arguments):
    return MetricClassifier(loss="lda", scale="standard", trust="vetted").fit(X, y, **arguments)


def verify_rows(rows, missing=None):
    verified = np.full(len(X), missing, dtype=object)
    verified[rows] = TRUTH[rows]
    return verified


def test_verified_labels_replace_the_training_labels_and_count_in_the_rate():
    given = GIVEN.copy()
    model = fit_model(given, verified_labels=TRUTH)
    np.testing.assert_array_equal(given, GIVEN)
    np.testing.assert_array_equal(model.suggested_labels_, TRUTH)
    np.testing.assert_array_equal(model.class_counts_, np.bincount(CODES))
    assert model.noise_rate_ == pytest.approx(np.mean(GIVEN != TRUTH))
    assert len(model.select_for_review(5)) == 0


def test_a_verified_label_keeps_its_trust_and_weight_however_improbable():
    row, verified = np.argmax(GIVEN != TRUTH), verify_rows([])
    verified[row] = GIVEN[row]
    assert fit_model().label_trust_[row] < 0.1
    model = fit_model(verified_labels=verified)
    assert (model.label_trust_[row], model.suggested_labels_[row]) == (1, GIVEN[row])
    weights = model.model_.reference_set.weights
    assert weights[row] == weights.max()


def test_a_second_review_selects_new_rows_after_loading(tmp_path):
    first = fit_model().select_for_review(40)
    model = fit_model(verified_labels=verify_rows(first))
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.noise_rate_interval_ == model.noise_rate_interval_
    assert sorted([*first, *loaded.select_for_review(300)]) == list(range(300))


@pytest.mark.parametrize("missing", [np.nan, pd.NA])
def test_missing_values_mark_unverified_rows(missing):
    rows = np.arange(30)
    actual = fit_model(verified_labels=pd.Series(verify_rows(rows, missing)))
    assert actual.noise_rate_ == fit_model(verified_labels=verify_rows(rows)).noise_rate_


def test_a_corrected_typo_removes_its_class():
    given = np.where(np.arange(300) == 0, "yess", TRUTH)
    model = fit_model(given, verified_labels=verify_rows([0]))
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.noise_rate_ >= 1 / 300


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match=r"verified_labels has shape \(10,\)"):
        fit_model(verified_labels=TRUTH[:10])
    with pytest.raises(ValueError, match=r"verified_labels\[0\] is 'maybe'"):
        fit_model(verified_labels=["maybe"] + [None] * 299)
    with pytest.raises(NotFittedError):
        MetricClassifier().select_for_review(5)
    with pytest.raises(ValueError, match="count"):
        fit_model().select_for_review(0)
