from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

from metricframe import PairLearner, load
from support.pairs import draw_pairs, people

PLAIN = {"loss": "kissme", "regularizer": None, "scale": "none", "trust": "all"}
X, IDENTITY = people(150, junk=4)
PAIRS, Y = draw_pairs(IDENTITY, 1500)
NEW_X, NEW_IDENTITY = people(300, seed=1, junk=4)
NEW_PAIRS, NEW_Y = draw_pairs(NEW_IDENTITY, 3000)
NEW, STRANGERS = NEW_X[NEW_PAIRS], NEW_X[NEW_PAIRS[NEW_Y == 0]]


@pytest.fixture(scope="module")
def fitted():
    return PairLearner(**PLAIN).fit(PAIRS, Y, X, IDENTITY)


@pytest.fixture
def model(fitted):
    return deepcopy(fitted)


@pytest.mark.filterwarnings("ignore:At the threshold")
@pytest.mark.parametrize(("count", "rows_each", "n_fits"), [(10, 12, 15), (60, 5, 60)])
def test_single_fits_keep_the_rates_that_were_asked_for(count, rows_each, n_fits):
    false_accepts, true_accepts, precisions = [], [], []
    for seed in range(2, 2 + n_fits):
        rows, identity = people(count, rows_each, seed, junk=4)
        learner = PairLearner(**PLAIN, strategy="false_accept", false_accept_rate=0.1)
        learner.fit(*draw_pairs(identity, 600, seed), rows, identity)
        false_accepts.append(learner.predict(STRANGERS).mean())
        true_accepts.append(learner.predict(NEW[NEW_Y == 1]).mean())
        accepted = learner.calibrate_threshold(precision=0.8).predict(NEW)
        precisions.append(1 - accepted[NEW_Y == 0].sum() / max(accepted.sum(), 1))
    most_misses = binom.ppf(0.95, n_fits, 0.1)  # At 90% confidence, a tenth may miss.
    assert np.sum(np.array(false_accepts) > 0.1) <= most_misses
    assert max(false_accepts) < 0.2
    assert np.mean(true_accepts) > (0.1 if count == 10 else 0.6)
    assert np.sum(np.array(precisions) < 0.8) <= most_misses


def test_the_recorded_rates_foretell_new_pairs(model):
    accepted, recorded = model.predict(NEW), model.calibration_
    assert recorded["false_accept_rate"] == pytest.approx(accepted[NEW_Y == 0].mean(), abs=0.04)
    assert recorded["false_reject_rate"] == pytest.approx(1 - accepted[NEW_Y == 1].mean(), abs=0.04)
    assert recorded["false_accept_bound"] > recorded["false_accept_rate"]


def test_the_notes_say_once_what_the_pairs_support(model):
    model.calibrate_threshold(false_accept_rate=0.1).calibrate_threshold(precision=0.85)
    assert 0.85 <= model.calibration_["precision_bound"] < model.calibration_["precision"]
    (note,) = model.notes_
    assert "precision of at least 85" in note
    assert "90% confidence" in note
    with pytest.warns(UserWarning, match="too few to support 0.01%"):
        model.calibrate_threshold(false_accept_rate=1e-4)
    assert model.calibration_["false_accept_rate"] == 0
    assert model.calibrate_threshold().notes_ == []


def test_more_confidence_or_fewer_identities_give_a_stricter_threshold(model):
    def threshold(**more):
        return model.calibrate_threshold(
            NEW_PAIRS, NEW_Y, NEW_X, false_accept_rate=0.1, **more
        ).threshold_

    assert threshold(confidence=0.99) < threshold() < threshold(confidence=0.5)
    assert threshold(groups=NEW_IDENTITY % 3) < threshold(groups=NEW_IDENTITY)


def test_wrong_labels_do_not_bend_the_threshold_or_the_probabilities():
    noisy = Y ^ (np.random.default_rng(0).random(len(Y)) < 0.15)
    doubting, believing = (
        PairLearner(**PLAIN | {"trust": trust}, strategy="false_accept", false_accept_rate=0.15)
        for trust in ("vetted", "all")
    )
    for learner in doubting, believing:
        learner.fit(PAIRS, noisy, X, IDENTITY)
    assert believing.predict(STRANGERS).mean() + 0.03 < doubting.predict(STRANGERS).mean() < 0.17
    errors = [
        np.mean((each.predict_proba(NEW)[:, 1] - NEW_Y) ** 2) for each in (doubting, believing)
    ]
    assert errors[0] < errors[1] - 0.01


def test_with_no_split_of_the_rows_the_threshold_is_still_set_on_unseen_pairs():
    rows = np.random.default_rng(0).normal(size=(120, 40))
    pairs, y = np.arange(120).reshape(60, 2), np.arange(60) % 2
    learner = PairLearner(**PLAIN).fit(pairs, y, rows, groups=np.zeros(120, int))
    assert learner.score(pairs, y, rows) > 0.95  # It has learned the noise by heart.
    assert np.trapezoid(learner.roc_["true_accept_rate"], learner.roc_["false_accept_rate"]) < 0.7


def test_probabilities_stay_strictly_inside_zero_and_one(model):
    far = np.stack([NEW_X[:2], [NEW_X[0], 1e9 * NEW_X[1]]], axis=1)
    chances = model.predict_proba(far)
    assert 0 < chances.min() < chances.max() < 1


def test_weights_reach_the_calibration(model):
    distances = model.pair_distance(NEW)
    weights = np.where((NEW_Y == 0) & (distances < model.threshold_), 5, 1)
    weighted = deepcopy(model).calibrate_threshold(NEW, NEW_Y, sample_weight=weights)
    repeated = deepcopy(model).calibrate_threshold(NEW.repeat(weights, 0), NEW_Y.repeat(weights))
    assert weighted.threshold_ == repeated.threshold_ < model.threshold_
    assert weighted.predict_proba(NEW) == pytest.approx(repeated.predict_proba(NEW))


def test_a_model_of_format_1_recalibrates():
    old = load(Path(__file__).parents[1] / "files/models/format1/pairs.npz")
    threshold = old.threshold_
    assert old.calibrate_threshold().threshold_ == threshold
    assert old.calibrate_threshold(false_accept_rate=0.6).calibration_["false_accept_bound"] <= 0.6
