"""Discrete rows, groups that are classes, lopsided classes, and splitters of the user's."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, StratifiedKFold

from metricframe import MetricClassifier, MetricLearner, PairLearner
from metricframe.evaluation.noise import flip_labels
from metricframe.model_selection.sampling import stratified_sample
from support.labelled import base
from support.samples import sampling

X, y = base()


def identities(count, rows_each, seed=0):
    labels = np.arange(count).repeat(rows_each)
    rows = np.random.default_rng(seed + 1).normal(size=(len(labels), 12)) * np.repeat([0.1, 2], 6)
    rows[:, :6] += np.random.default_rng(0).normal(size=(count, 6))[labels]
    return rows, labels


def test_ratings_with_a_few_wrong_labels_validate_and_predict_confidently():
    ratings = np.random.default_rng(0).integers(1, 6, (5000, 3))
    truth = (ratings.sum(axis=1) > 9).astype(int)
    given = flip_labels(truth, 0.05)
    model = MetricClassifier().fit(ratings, given)
    assert model.validation_["accuracy"] > 0.9
    assert np.median(model.predict_proba(ratings).max(axis=1)) > 0.9
    assert roc_auc_score(given == truth, model.label_trust_) > 0.99


def test_a_row_that_was_seen_often_answers_for_itself():
    bits = np.random.default_rng(0).random((2000, 4)) < 0.5
    rule = (bits[:, 0] & bits[:, 1] | bits[:, 2]).astype(int)
    assert MetricClassifier().fit(bits, flip_labels(rule, 0.1)).score(bits, rule) == 1
    codes = np.arange(500)[:, None] % 10
    assert MetricClassifier().fit(codes, codes[:, 0] % 2).score(codes, codes[:, 0] % 2) == 1


@pytest.mark.parametrize("loss", ["lmnn", "itml"])
def test_classes_that_are_each_one_repeated_row_fit(loss):
    assert MetricClassifier(loss).fit(np.eye(3)[y], y).score(np.eye(3), [0, 1, 2]) == 1


def test_groups_that_are_the_classes_validate_on_new_classes():
    rows, labels = identities(60, 6)
    model = MetricClassifier().fit(rows, labels, groups=labels)
    assert model.validation_["accuracy"] > model.validation_["euclidean_accuracy"] + 0.3
    assert model.score(*identities(60, 6, seed=1)) > 0.95


def test_a_sample_keeps_the_large_class_among_many_small_ones():
    labels = np.r_[np.zeros(9000, int), np.arange(1, 101).repeat(12)]
    for seed in range(20):
        drawn = labels[stratified_sample(labels, 2000, seed)]
        assert np.sum(drawn == 0) > 1000
        assert len(drawn) <= 2500


def test_classes_left_out_of_the_sample_are_judged_too():
    rows, labels = identities(300, 10)
    given = flip_labels(labels, 0.1)
    assert (
        roc_auc_score(
            given == labels,
            sampling(MetricLearner, refit=600, audit=600)().fit(rows, given).label_trust_,
        )
        > 0.95
    )


def test_a_splitter_never_puts_copies_on_both_sides():
    shuffled = np.random.default_rng(0).permutation(y).repeat(4)
    model = MetricClassifier(selector=KFold(5, shuffle=True, random_state=0), robust=False)
    assert model.fit(X.repeat(4, axis=0), shuffled).validation_["accuracy"] < 0.5
    twice = MetricLearner(selector=StratifiedKFold(5)).fit(np.r_[X, X], np.r_[y, y])
    assert twice.validation_["accuracy"] > 0.8


def test_an_unseeded_splitter_is_drawn_once():
    results = MetricLearner(selector=ShuffleSplit(3)).fit(X, y).cv_results_
    scores = [results[key] for key in results if key.startswith("split")]
    assert np.isfinite(scores).all()
    assert len(scores) == 3


def test_a_small_validation_set_is_not_sampled_away():
    sizes, split = set(), PredefinedSplit(np.where(np.arange(600) < 30, 0, -1))
    sampling(MetricLearner, search=100)(
        selector=split, scoring=lambda *sides: sizes.add(len(sides[2])) or 0
    ).fit(*base(600))
    assert max(sizes) == 30


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_splitter_of_pairs_is_told_that_rows_are_split():
    pairs = np.random.default_rng(0).integers(90, size=(400, 2))
    with pytest.raises(ValueError, match="must split the 90 rows"):
        PairLearner(selector=PredefinedSplit(np.arange(400) % 2)).fit(
            pairs, np.ptp(y[pairs], 1) == 0, X
        )


def test_a_refit_keeps_nothing_of_the_last_fit():
    model = MetricLearner(alpha=1).fit(X, y)
    model.model_.columns.table = {"keys": np.arange(90)}
    assert model.fit(X, y).table_ == {}
    with pytest.raises(ValueError, match="constant"):
        model.fit(0 * X, y + 5)
    with pytest.raises(ValueError, match="not fitted"):
        model.transform(X)


def test_an_array_of_options_is_searched_like_a_list():
    model = MetricLearner({"name": "lmnn", "n_neighbors": np.arange(1, 3)}, alpha=1).fit(X, y)
    assert set(model.cv_results_["param_loss__n_neighbors"]) == {1, 2}
