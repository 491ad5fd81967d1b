import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from metricframe import PairLearner, load
from metricframe.kernel import MetricFrameError
from support.pairs import draw_pairs, people


def listings(count, signal, junk, seed=0):
    """Each of `count` things twice, as `(count, 2, d)` values."""
    return people(count, 2, seed, signal, junk)[0].reshape(count, 2, -1)


def recall(embed, matches):
    nearest = cdist(embed(matches[:, 0]), embed(matches[:, 1])).argmin(axis=1)
    return np.mean(nearest == np.arange(len(matches)))


MATCHES, NEW = listings(300, 12, 28), listings(300, 12, 28, seed=1)


@pytest.fixture(scope="module")
def model():
    return PairLearner().fit(MATCHES)


def test_wide_matches_teach_a_cosine_that_retrieves(model):
    assert model.loss_ == "infonce"
    assert np.linalg.norm(model.transform(NEW[:, 0]), axis=1) == pytest.approx(1)
    assert recall(model.transform, NEW) > recall(np.asarray, NEW) + 0.3
    assert model.validation_["scoring"] == "mrr"
    assert model.validation_["recall"] > model.validation_["euclidean_recall"] + 0.2
    assert model.pair_trust_.min() > 0.5


def test_the_threshold_and_probabilities_tell_a_match_from_a_random_pair(model, tmp_path):
    pairs = np.r_[NEW, np.stack([NEW[:, 0], np.roll(NEW[:, 1], 1, axis=0)], axis=1)]
    truth = np.arange(len(pairs)) < len(NEW)
    assert np.mean(model.predict(pairs) == truth) > 0.95
    assert model.predict_proba(pairs)[:, 1].mean() == pytest.approx(0.5, abs=0.03)
    assert "equally common" in model.notes_[-1]
    model.save(tmp_path / "model.npz")
    rare = load(tmp_path / "model.npz").calibrate_threshold(similar_share=0.01)
    assert rare.threshold_ < model.threshold_
    assert (rare.predict_proba(pairs)[:, 1] < model.predict_proba(pairs)[:, 1]).all()


@pytest.mark.parametrize("count", [20, 200])
def test_narrow_columns_in_mixed_units(count):
    units = np.logspace(-3, 3, 10)
    matches, new = (listings(n, 6, 4, seed=n) * units + 50 for n in (count, 100))
    fitted = PairLearner().fit(matches)
    assert not fitted.normalize_
    assert recall(fitted.transform, new) > recall(lambda rows: rows / units, new)


@pytest.mark.parametrize("junk", [2, 28])
def test_wrong_matches_are_doubted(junk):
    matches, wrong = listings(300, 12, junk), np.arange(300) < 40
    matches[wrong, 1] = np.roll(matches[wrong, 1], 1, axis=0)
    trust = PairLearner().fit(matches).pair_trust_
    assert roc_auc_score(wrong, -trust) > 0.9
    assert np.mean(trust[wrong] < 0.5) > 0.4
    assert np.mean(trust[~wrong] < 0.5) < 0.05


def test_wrong_matches_that_chain_all_rows_together_still_leave_negatives():
    rows, identity = people(12, rows_each=15, signal=12, junk=28)
    pairs, y = draw_pairs(identity, 600)
    fitted = PairLearner().fit(np.r_[pairs[y == 1], pairs[y == 0][:40]], X=rows)
    assert fitted.score(pairs[40:], y[40:], rows) > 0.98


def test_rows_that_no_match_names_are_negatives_and_their_copies_are_not():
    rows, pairs = MATCHES[:60].reshape(120, -1), np.arange(120).reshape(60, 2)

    def objective(X):
        return PairLearner(alpha=1e-3, scale="none", robust=False).fit(pairs, X=X).objective_

    assert objective(np.r_[rows, rows]) == pytest.approx(objective(rows))
    assert objective(np.r_[rows, rows + 0.1]) > objective(rows) + 0.3


def test_half_precision_and_groups_by_match():
    fitted = PairLearner().fit(MATCHES[:80].astype(np.float16), groups=np.arange(80) // 4)
    assert recall(fitted.transform, NEW) > recall(np.asarray, NEW)


def test_three_matches_give_finite_answers():
    chances = PairLearner().fit(MATCHES[:3]).predict_proba(NEW)
    assert 0 < chances.min() < chances.max() < 1


def test_refusals_name_their_cause():
    with pytest.raises(MetricFrameError, match="matches alone, give no labels"):
        PairLearner().fit(MATCHES, np.ones(len(MATCHES)))
    with pytest.raises(MetricFrameError, match="rows that do not match"):
        PairLearner().fit(MATCHES[:1])
    with pytest.raises(MetricFrameError, match="scoring"):
        PairLearner(scoring="mrr").fit(MATCHES, np.arange(len(MATCHES)) % 2)
