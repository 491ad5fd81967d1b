import pickle

import numpy as np
import pytest
from numpy.linalg import inv
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from metricframe import MetricLearner, PairLearner, load
from metricframe.evaluation import roc_auc
from metricframe.geometry.cone import project_psd
from metricframe.kernel import MetricFrameError
from support.pairs import draw_pairs, outer_products, people

X, IDENTITY = people(40, junk=6)
PAIRS, Y = draw_pairs(IDENTITY, 400)
NEW_X, NEW_IDENTITY = people(100, seed=1, junk=6)
NEW_PAIRS, NEW_Y = draw_pairs(NEW_IDENTITY, 1000)
NEW = NEW_X[NEW_PAIRS]
EUCLIDEAN = roc_auc(np.linalg.norm(NEW[:, 0] - NEW[:, 1], axis=1), NEW_Y)
PLAIN = {"loss": "kissme", "regularizer": None, "scale": "none", "robust": False}


@pytest.fixture(scope="module")
def model():
    return PairLearner().fit(PAIRS, Y, X, IDENTITY)


def test_the_default_verifies_unseen_identities(model):
    assert model.score(NEW, NEW_Y) > EUCLIDEAN + 0.1
    assert model.validation_["auc"] == pytest.approx(model.score(NEW, NEW_Y), abs=0.04)
    area = np.trapezoid(model.roc_["true_accept_rate"], model.roc_["false_accept_rate"])
    assert area == pytest.approx(model.validation_["auc"], abs=0.02)
    assert np.mean(model.predict(NEW) == NEW_Y) > 0.84


def test_the_methods_agree_with_each_other(model):
    embedded = model.transform(NEW_X)[NEW_PAIRS]
    distances = np.linalg.norm(embedded[:, 0] - embedded[:, 1], axis=1)
    assert model.pair_distance(NEW) == pytest.approx(distances)
    assert model.pair_score(NEW_PAIRS[:3], NEW_X) == pytest.approx(-distances[:3])
    assert model.decision_function(NEW_PAIRS, NEW_X) == pytest.approx(model.threshold_ - distances)
    assert np.array_equal(model.predict(NEW), distances <= model.threshold_)
    assert model.score(NEW, NEW_Y) == pytest.approx(roc_auc_score(NEW_Y, -distances))


def test_probabilities_are_calibrated_on_unseen_identities(model):
    chances = model.predict_proba(NEW)
    assert chances.sum(axis=1) == pytest.approx(1)
    for part in np.array_split(np.argsort(chances[:, 1]), 4):
        assert chances[part, 1].mean() == pytest.approx(NEW_Y[part].mean(), abs=0.08)


@pytest.mark.parametrize("loss", ["itml", "ldml", "mahal", "ranking"])
def test_every_loss_beats_euclidean_from_pairs(loss):
    fitted = PairLearner(loss, selector="holdout", scale="none").fit(PAIRS, Y, X, IDENTITY)
    assert fitted.score(NEW, NEW_Y) > EUCLIDEAN + 0.1


@pytest.mark.parametrize("loss", ["itml", "ldml", "kissme", "mahal", "ranking"])
def test_every_loss_beats_euclidean_from_class_labels(loss):
    fitted = MetricLearner(loss, None, scale="none", robust=False).fit(X, IDENTITY)
    assert roc_auc(fitted.pair_distance(NEW), NEW_Y) > EUCLIDEAN + 0.1


def test_with_nothing_to_search_the_fit_is_the_closed_form():
    C = outer_products(X, PAIRS)
    expected = project_psd(inv(C[Y == 1].mean(axis=0)) - inv(C[Y == 0].mean(axis=0)))
    for arguments in (PAIRS, Y, X), (X[PAIRS], Y):
        M = PairLearner(**PLAIN).fit(*arguments).get_mahalanobis_matrix()
        np.testing.assert_allclose(M, expected, atol=1e-6)


def test_recalibrating_needs_no_refit(model):
    other = pickle.loads(pickle.dumps(model))
    strict = other.calibrate_threshold(false_accept_rate=0.1).threshold_
    assert strict < model.threshold_ < other.calibrate_threshold(beta=3).threshold_
    assert other.calibrate_threshold().threshold_ == model.threshold_
    other.calibrate_threshold(NEW, NEW_Y, false_accept_rate=0.1)
    assert 0.07 < other.predict(NEW[NEW_Y == 0]).mean() < 0.12
    with pytest.warns(UserWarning, match="too few to support"):
        other.calibrate_threshold(false_accept_rate=1e-5)


def test_tied_distances_on_too_few_pairs_to_split():
    pairs = np.c_[np.zeros(6), [1, 2, 2, 2, 2, 3]][:, :, None]
    y = np.array([1, -1, -1, -1, 1, -1])
    fitted = PairLearner(robust=False).fit(pairs, y)
    assert np.mean(fitted.predict(pairs) == y) == pytest.approx(5 / 6)


@pytest.mark.parametrize("coding", [[0, 1], [-1, 1], [False, True], [0.0, 1.0]], ids=str)
def test_predictions_use_the_coding_of_y(coding):
    y = np.array(coding)[Y]
    predicted = PairLearner(**PLAIN).fit(PAIRS, y.tolist(), X).predict(PAIRS, X)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.8


def test_flipped_labels_wild_cells_and_mixed_units_together():
    flipped = np.random.default_rng(0).random(len(Y)) < 0.2
    units = np.logspace(-4, 4, X.shape[1])
    rows = X.copy()
    rows[7, 0] = 1e4
    fitted = PairLearner().fit(PAIRS, Y ^ flipped, rows * units + 1e3, IDENTITY)
    assert fitted.score(NEW * units + 1e3, NEW_Y) > EUCLIDEAN + 0.1
    assert roc_auc_score(flipped, -fitted.pair_trust_) > 0.8


@pytest.mark.parametrize("loss", ["kissme", "itml", "ldml"])
def test_conflicts_give_a_finite_fit_and_are_counted(loss):
    pairs, y = np.r_[PAIRS, [[0, len(X)]], PAIRS[:1]], np.r_[Y, 0, 0]
    fitted = PairLearner(**{**PLAIN, "loss": loss}).fit(pairs, y, np.r_[X, X[:1]])
    assert np.isfinite(fitted.objective_)
    assert fitted.n_conflicts_ == 3
    assert "3 pairs contradict" in fitted.notes_[-1]


def test_rows_that_no_pair_names_have_no_effect():
    learner = PairLearner("ldml", alpha=0.01, scale="standard", robust=False)
    alone = clone(learner).fit(PAIRS, Y, X)
    assert learner.fit(PAIRS, Y, np.r_[X, 100 * NEW_X]).components_ == pytest.approx(
        alone.components_
    )


def test_few_identities_are_still_validated_apart():
    rows, identity = people(5, rows_each=20, junk=2)
    fitted = PairLearner(**PLAIN).fit(*draw_pairs(identity, 300), rows, identity)
    assert fitted.validation_["auc"] > 0.8
    assert fitted.notes_ == []


@pytest.mark.parametrize("loss", ["kissme", "itml", "mahal"])
def test_a_narrow_embedding(loss):
    fitted = PairLearner(**{**PLAIN, "loss": loss}, n_components=4).fit(PAIRS, Y, X)
    assert fitted.transform(X).shape == (len(X), 4)
    assert np.isfinite(fitted.objective_)
    assert fitted.score(NEW, NEW_Y) > EUCLIDEAN + 0.1


def test_other_scores_and_splitters():
    def median_gap(distances, similar):
        return np.median(distances[~similar]) / np.median(distances[similar])

    by_eer = PairLearner(**PLAIN, scoring="eer", selector=GroupKFold(3)).fit(PAIRS, Y, X, IDENTITY)
    assert by_eer.validation_["score"] == by_eer.validation_["eer"]
    assert [key for key in by_eer.cv_results_ if "split" in key][-1] == "split2_test_score"
    own = PairLearner(**PLAIN, scoring=median_gap).fit(PAIRS, Y, X).validation_
    assert own["scoring"] == "median_gap"
    assert own["score"] > own["euclidean_score"] > 1


def test_grid_search_and_best_params(model):
    search = GridSearchCV(PairLearner(**PLAIN), {"loss__shrinkage": [0.01, 100]}, cv=2)
    assert search.fit(X[PAIRS], Y).best_params_ == {"loss__shrinkage": 0.01}
    assert clone(model).get_params() == PairLearner().get_params()


def test_a_saved_model_predicts_and_recalibrates(model, tmp_path):
    model.save(tmp_path / "pairs.npz")
    loaded = load(tmp_path / "pairs.npz")
    assert np.array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert np.array_equal(loaded.calibrate_threshold().predict(NEW), model.predict(NEW))


def with_pair(pair):
    return np.r_[PAIRS[:-1], [pair]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((with_pair([0, -1]), Y, X), r"pairs\[799\] names row -1"),
        ((with_pair([0, 200]), Y, X), "names row 200.* 0 to 199"),
        ((with_pair([0, 1.5]), Y, X), "names row 1.5"),
        ((PAIRS, np.ones_like(Y), X), "are similar pairs only"),
        ((PAIRS, Y[1:], X), "800 pairs"),
        ((PAIRS, Y), "without X"),
        ((X[PAIRS], Y, X), "with X"),
        ((PAIRS[:0], Y[:0], X), "no pairs"),
        (([[[0], [1]], [[0]]], [0, 1]), "regular array"),
        (([[[0], [1]], [[0], [np.nan]]], [0, 1]), r"pairs\[1\] holds NaN"),
        ((PAIRS, Y, X, Y), "each of the 200 rows of X"),
        ((X[PAIRS], Y, None, IDENTITY), "each of the 800 pairs"),
    ],
)
def test_bad_data_is_refused_with_its_cause(arguments, words):
    with pytest.raises(MetricFrameError, match=words):
        PairLearner().fit(*arguments)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"loss": "lmnn"}, "Losses that can: itml"),
        ({"scoring": "aucc"}, "Did you mean 'auc'"),
        ({"false_accept_rate": 5}, "false_accept_rate"),
    ],
)
def test_bad_settings_are_refused_before_the_data_is_read(settings, words):
    with pytest.raises(MetricFrameError, match=words):
        PairLearner(**settings).fit(None, None)


def test_predicting_needs_a_fit_and_the_same_columns(model):
    with pytest.raises(NotFittedError):
        PairLearner().predict(NEW)
    with pytest.raises(MetricFrameError, match="9 columns, but the model has 10"):
        model.predict(NEW[:, :, 1:])
