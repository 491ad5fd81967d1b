import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from metricframe import MetricClassifier, MetricLearner
from metricframe.evaluation.noise import flip_labels
from support.labelled import base
from support.samples import sampling

fresh, truth = base(900, seed=1)


def test_wrong_labels_are_found_and_do_little_harm():
    X, y = base(300)
    given = flip_labels(y, 0.3)
    model = MetricClassifier().fit(X, given)
    assert model.score(fresh, truth) > 0.88
    assert roc_auc_score(given == y, model.label_trust_) > 0.95
    assert np.mean(model.suggested_labels_ == y) > 0.88


def test_two_wrong_labels_side_by_side_do_not_vouch_for_each_other():
    X, y = base(150)
    X[[0, 3]], y[[0, 3]] = [[2.5, 0, 0, 0, 0, 0], [2.5, 0.01, 0, 0, 0, 0]], 1
    assert MetricLearner().fit(X, y).label_trust_[[0, 3]].max() < 0.5


def test_shuffled_labels_validate_at_chance():
    X, y = base(600)
    found = MetricClassifier().fit(X, np.random.default_rng(0).permutation(y)).validation_
    assert found["score"] < 0.02
    assert found["accuracy_standard_error"] < 0.05
    assert found["accuracy"] == pytest.approx(1 / 3, abs=2 * found["accuracy_standard_error"])


def test_neighbours_are_numbered_as_given_and_probabilities_agree_with_predictions():
    X, y = base()
    X, y = np.r_[X[:5], X], np.array(list("abc"))[np.r_[y[:5], y]]
    model = MetricClassifier(n_neighbors=4).fit(X, y)
    distances, rows = model.kneighbors(fresh)
    exact = cdist(model.transform(fresh), model.transform(X))
    assert distances == pytest.approx(np.take_along_axis(exact, rows, axis=1), abs=1e-4)
    assert distances == pytest.approx(np.sort(exact[:, 5:], axis=1)[:, :4], abs=1e-4)
    probabilities = model.predict_proba(fresh)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(fresh))


def test_large_data_is_sampled_for_the_fit_but_every_row_is_judged_and_votes():
    X, y = base(3000)
    given = flip_labels(y, 0.2)
    model = sampling(MetricClassifier, search=200, refit=600, audit=400)().fit(X, given)
    assert sum("sample" in note for note in model.notes_) == 2
    assert len(model.embedding_) == 3000
    assert roc_auc_score(given == y, model.label_trust_) > 0.96
    assert model.score(fresh, truth) > 0.9


def test_only_the_classifier_holds_its_training_rows(tmp_path):
    X, y = base(97)
    for estimator, holds in (MetricLearner(), False), (MetricClassifier(), True):
        estimator.fit(X, y).save(tmp_path / "model.npz")
        with np.load(tmp_path / "model.npz") as archive:
            assert any(a.ndim == 2 and len(a) == 97 for a in archive.values()) == holds
