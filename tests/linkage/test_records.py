"""`PairLearner` on raw records."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import metricframe
from metricframe import PairLearner
from metricframe.kernel import DataError, SettingError
from support.customers import customers

ROW_COUNT = 150


def make_pairs(row_count, seed):
    """Return both tables, their people, and pairs of each person with itself and with the next."""
    tables, people = customers.make_tables(row_count, seed)
    offsets = people[1] - people[0][:, None]
    pairs = np.argwhere((offsets == 0) | (offsets == 1))
    return tables, people, pairs + np.array([0, row_count]), offsets[tuple(pairs.T)] == 0


TABLES, _, PAIRS, LABELS = make_pairs(ROW_COUNT, 1)
X = pl.concat(TABLES)
(LEFT, RIGHT), PEOPLE, NEW_PAIRS, NEW_LABELS = make_pairs(300, 2)
NEW_X = pl.concat([LEFT, RIGHT])
IS_FLIPPED = np.arange(len(LABELS)) % 20 == 0


@pytest.fixture(scope="module")
def model():
    return PairLearner().fit(PAIRS, LABELS ^ IS_FLIPPED, X=X)


@pytest.fixture(scope="module")
def result(model):
    return model.match(LEFT, RIGHT)


def score_matches(pairs, left_people, right_people):
    is_correct = left_people[pairs[:, 0]] == right_people[pairs[:, 1]]
    return 2 * is_correct.sum() / (len(pairs) + np.isin(left_people, right_people).sum())


def test_new_pairs_are_verified(model):
    assert f1_score(NEW_LABELS, model.predict(NEW_PAIRS, X=NEW_X)) > 0.93
    distances = model.pair_distance(NEW_PAIRS, X=NEW_X)
    assert model.pair_distance(NEW_PAIRS[:, ::-1], X=NEW_X) == pytest.approx(distances, abs=1e-3)
    # A pair's distance does not depend on the other rows of the table.
    alone = model.pair_distance([[0, 1]], X=NEW_X[NEW_PAIRS[0]])
    assert alone == pytest.approx(distances[0], abs=1e-3)


def test_flipped_labels_get_low_trust(model):
    assert IS_FLIPPED[np.argsort(model.pair_trust_)[: IS_FLIPPED.sum()]].mean() > 0.7


def test_the_embedding_retrieves_matches(model):
    nearest = (model.transform(LEFT) @ model.transform(RIGHT).T).argmax(axis=1)
    assert np.mean((PEOPLE[1][nearest] == PEOPLE[0])[np.isin(*PEOPLE)]) > 0.9


def test_match_links_two_tables_with_calibrated_probabilities(result):
    assert score_matches(result.pairs, *PEOPLE) > 0.9
    assert len(result.candidates) < 16 * (len(LEFT) + len(RIGHT))
    assert result.candidate_probabilities.sum() == pytest.approx(np.isin(*PEOPLE).sum(), rel=0.15)
    left_clusters, right_clusters = np.split(result.clusters, [len(LEFT)])
    assert (left_clusters[result.pairs[:, 0]] == right_clusters[result.pairs[:, 1]]).all()
    assert result.probabilities.min() >= result.threshold


def test_probabilities_fall_in_tables_that_share_nobody(model, result):
    is_unshared = ~np.isin(PEOPLE[1], PEOPLE[0])
    disjoint = model.match(LEFT, RIGHT.filter(is_unshared))
    before = result.candidate_probabilities[is_unshared[result.candidates[:, 1]]]
    assert disjoint.candidate_probabilities.mean() < before.mean() / 2
    assert len(disjoint.pairs) < np.sum(before > 0.5)


def test_one_to_one_uses_each_row_once(model):
    pairs = model.match(LEFT, pl.concat([RIGHT, RIGHT]), one_to_one=True).pairs
    assert all(len(set(side)) == len(pairs) for side in pairs.T)
    assert score_matches(pairs % len(RIGHT), *PEOPLE) > 0.88


def test_deduplication_finds_clusters_larger_than_the_neighbor_count(model):
    clusters = model.match(LEFT[np.r_[np.zeros(30, int), 1:60]]).clusters
    assert np.bincount(clusters).max() == np.sum(clusters[:30] == clusters[0]) == 30


def test_a_missing_value_lies_between_agreement_and_disagreement(model):
    rows = LEFT.drop_nulls().head(40)
    for name in "email", "born":
        variants = rows[name], rows[name].clear(len(rows)), rows[name].reverse()
        pairs = np.arange(2 * len(rows)).reshape(2, -1).T
        tables = [pl.concat([rows, rows.with_columns(values)]) for values in variants]
        equal, missing, different = (model.pair_distance(pairs, X=t).mean() for t in tables)
        assert equal < missing < different
        contributions = model.explain(rows, tables[1][len(rows) :])
        assert contributions[:, rows.columns.index(name)] == pytest.approx(0, abs=0.3)


def test_empty_records_match_nothing(model):
    assert not len(model.match(LEFT.clear(3), LEFT.clear(2)).pairs)
    assert model.match(LEFT.head(1)).clusters.tolist() == [0]


def test_a_saved_model_matches_alike(model, result, tmp_path):
    model.save(tmp_path / "model.npz")
    for loaded in metricframe.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        again = loaded.match(LEFT.to_pandas(), RIGHT.to_pandas())
        assert np.array_equal(again.pairs, result.pairs)
        assert again.probabilities == pytest.approx(result.probabilities, abs=1e-4)


def test_recalibration_reaches_match(model, result):
    strict = pickle.loads(pickle.dumps(model))
    strict.calibrate_threshold(NEW_PAIRS, NEW_LABELS, X=NEW_X, precision=0.9)
    assert strict.calibration_["precision"] > 0.9
    with pytest.warns(UserWarning, match="too few"):
        strict.calibrate_threshold(precision=0.999)
    assert strict.match(LEFT, RIGHT).threshold > result.threshold


def test_matches_alone_with_code_number_and_vector_columns():
    generator = np.random.default_rng(0)
    entities = np.tile(np.arange(120), 2)
    codes = [f"{code:x}" for code in generator.integers(16**7, 16**8, 120)]
    vectors = generator.normal(size=(120, 8))[entities] + generator.normal(0, 0.3, (240, 8))
    table = pl.DataFrame(
        {
            "model": codes
            + [f"{code[:3]}-{code[3:].upper()}" for code in codes[:90]]
            + [None] * 30,
            "price": generator.lognormal(3, 1, 120)[entities] * generator.normal(1, 0.02, 240),
            "image": vectors,
        }
    )
    known = np.r_[0:40, 90:105]
    model = PairLearner().fit(np.c_[known, 120 + known], X=table)
    assert model.matches_only_
    pairs = model.match(table[:120], table[120:]).pairs
    assert score_matches(pairs, np.arange(120), np.arange(120)) > 0.95


def test_invalid_input_is_named(model):
    with pytest.raises(DataError, match="needs a frame"):
        model.match(np.ones((3, 5)))
    with pytest.raises(ValueError, match="email"):
        model.match(LEFT, RIGHT.drop("email"))
    with pytest.raises(DataError, match="row numbers and X"):
        model.predict(np.ones((3, 2, 5)))
    with pytest.raises(DataError, match="weight above zero"):
        PairLearner().fit(PAIRS, LABELS, X=X, sample_weight=LABELS)
    with pytest.raises(DataError, match="no rows"):
        model.match(LEFT, RIGHT.clear())
    with pytest.raises(SettingError, match="threshold"):
        model.match(LEFT, threshold=2)
    with pytest.raises(DataError, match="names row 300"):
        PairLearner().fit([[0, 2 * ROW_COUNT]], X=X)


def test_match_takes_numeric_rows():
    generator = np.random.default_rng(0)
    centers = generator.normal(size=(500, 6))
    left, right = (
        np.c_[centers + generator.normal(0, 0.05, centers.shape), generator.normal(size=(500, 3))]
        for _ in range(2)
    )
    known = np.c_[0:150, 150:300]
    model = PairLearner(alpha=0.0).fit(known, X=np.r_[left[:150], right[:150]])
    pairs = model.match(left[150:400], right[250:]).pairs
    assert score_matches(pairs, np.arange(150, 400), np.arange(250, 500)) > 0.95
