"""The fitted encoders: text, vectors and many categories."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from metricframe import MetricClassifier, MetricRegressor, load
from metricframe.kernel import DataError
from metricframe.preprocessing.columns.tfidf import WORD, TermCounts, Vectorizer
from metricframe.preprocessing.columns.training import TrainingTable
from metricframe.preprocessing.columns.types.text import MAX_TEXT_LENGTH
from metricframe.preprocessing.iterative import CenteredRows, find_leading_axes, solve_ridge
from support.schemas import fit_encoders, infer_schema, make_texts

GENERATOR = np.random.default_rng(0)
LABELS = GENERATOR.integers(3, size=400)
STORES = GENERATOR.integers(70, size=400)
FRAME = pd.DataFrame(
    {
        "note": make_texts(LABELS),
        "store": [f"s{store}" for store in STORES],
        "vector": list(GENERATOR.normal(size=(400, 40))),
        "x": GENERATOR.normal(size=400),
    }
)
FRAME.loc[5, ["note", "store", "vector"]] = None


@pytest.fixture(scope="module")
def classifier():
    return MetricClassifier().fit(FRAME[:300], LABELS[:300])


def test_word_features_equal_those_of_scikit_learn():
    texts = make_texts(LABELS[:50])
    terms = TermCounts.from_strings(pl.Series(texts))
    vectorizer = Vectorizer.fit(terms, min_count=1)
    features = vectorizer.transform(terms).to_sparse().toarray()
    words = features[:, : len(vectorizer.words.hashes)]
    reference = TfidfVectorizer(token_pattern=WORD, ngram_range=(1, 2), sublinear_tf=True)
    expected = reference.fit_transform(texts).toarray()
    assert_allclose(2 * words @ words.T, expected @ expected.T, atol=1e-5)
    assert_allclose(np.linalg.norm(features, axis=1), 1, atol=1e-5)


def test_the_iterative_ridge_equals_that_of_scikit_learn():
    generator = np.random.default_rng(0)
    X, y = generator.normal(1, 1, (60, 20)).astype(np.float32), generator.normal(size=(60, 2))
    centered = CenteredRows.from_rows(X)
    values, axes = find_leading_axes(centered, 10, generator)
    actual = solve_ridge(centered, y.astype(np.float32), values, axes, 3.0)
    assert_allclose(actual, Ridge(3.0).fit(X, y).coef_.T, atol=1e-3)


def test_no_score_reveals_its_own_rows_target():
    noise = np.random.default_rng(1).normal(size=400)
    table = fit_encoders(FRAME, noise)
    is_score = table.schema.roles == "score"
    assert is_score.sum() == 3
    changed = np.r_[noise[0] + 0.5, noise[1:]]
    for scores, others in zip(
        table.X.T[is_score], fit_encoders(FRAME, changed).X.T[is_score], strict=True
    ):
        assert abs(np.corrcoef(scores, noise)[0, 1]) < 0.15
        assert abs(scores[0] - others[0]) < 0.02 * scores.std()
    assert_array_equal(table.schema.to_matrix(FRAME), table.X)


# --8<-- [start:split]
def test_a_split_is_encoded_as_if_its_held_out_rows_did_not_exist():
    table, alone = fit_encoders(FRAME, LABELS), fit_encoders(FRAME[:300], LABELS[:300])
    train, held_out = table.encode_split(table.X[:300], table.X[300:], LABELS[:300], None)
    fitted = table.schema.is_fitted_output
    assert_allclose(train[:, fitted], alone.X[:, fitted], atol=1e-4)
    assert_allclose(held_out[:, fitted], alone.schema.to_matrix(FRAME[300:])[:, fitted], atol=1e-4)


# --8<-- [end:split]


def test_the_search_refits_the_encoders_on_each_split(monkeypatch):
    sizes, fit_schema = [], TrainingTable._fit_schema

    def record_size(table, rows, *arguments):
        sizes.append(len(rows))
        return fit_schema(table, rows, *arguments)

    monkeypatch.setattr(TrainingTable, "_fit_schema", record_size)
    MetricClassifier(loss="lda", robust=False).fit(FRAME[["note"]][:100], LABELS[:100])
    assert sizes == [100] + [80] * 5


def test_results_refer_to_the_users_columns(classifier):
    new = FRAME[300:]
    assert classifier.score(new, LABELS[300:]) > 0.9
    assert classifier.feature_importances_.shape == (4,)
    assert classifier.feature_importances_.argmax() == 0
    parts = classifier.explain(new, new[:1])
    differences = classifier.transform(new) - classifier.transform(new[:1])
    assert parts.shape == (100, 4)
    assert_allclose(parts.sum(axis=1), np.square(differences).sum(axis=1), atol=1e-5)
    distances, neighbors = classifier.kneighbors(FRAME[:5], 1)
    assert (neighbors.ravel().tolist(), distances.max() < 1e-3) == ([0, 1, 2, 3, 4], True)


def test_shared_terms_are_the_rarest_first(classifier):
    first = FRAME[:1].assign(note="the Zebra, invoice and more")
    others = FRAME[:3].assign(note=["invoice: the zebra", "nothing", None])
    expected = [{"note": ["zebra", "invoice", "the"]}, {"note": []}, {"note": []}]
    assert classifier.shared_terms(first, others) == expected


def test_a_saved_model_predicts_the_same_and_stores_no_text(classifier, tmp_path):
    classifier.save(tmp_path / "model.npz")
    for restored in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(classifier)):
        assert_array_equal(restored.predict_proba(FRAME), classifier.predict_proba(FRAME))
    for encoding in "utf-8", "utf-32-le":
        assert "invoice".encode(encoding) not in (tmp_path / "model.npz").read_bytes()
    assert b"TrainingTable" not in pickle.dumps(classifier)


@pytest.mark.parametrize(("start", "separator"), [(0x430, " "), (0x915, " "), (0x4E00, "")])
def test_text_in_any_script(start, separator):
    script = {ord("a") + index: start + index for index in range(26)} | {ord(" "): separator}
    frame = pd.DataFrame({"text": [text.translate(script) for text in make_texts(LABELS[:200])]})
    table = fit_encoders(frame[:150], LABELS[:150])
    assert np.mean(table.schema.to_matrix(frame[150:])[:, :3].argmax(1) == LABELS[150:200]) > 0.9


def test_text_past_the_limit_is_rejected():
    texts = [*make_texts(LABELS[:30]), "a " * MAX_TEXT_LENGTH]
    with pytest.raises(DataError, match=r"row 30.*100,000 characters, and the limit is 50,000"):
        infer_schema(pd.DataFrame({"text": texts}))


def test_infrequent_categories_and_their_spelling_are_used():
    generator = np.random.default_rng(0)
    levels, ranks = generator.integers(150, size=700), ["Junior", "Senior"]
    frame = pd.DataFrame({"job": [f"{ranks[level % 2]} clerk {level}" for level in levels]})
    frame["x"] = generator.normal(size=700)
    y = generator.normal(size=150)[levels] + 4 * (levels % 2) + frame.x
    model = MetricRegressor().fit(frame[:500], y[:500])
    assert model.score(frame[500:], y[500:]) > 0.85
    junior, senior = model.predict(pd.DataFrame({"job": ["Junior cook", "Senior cook"], "x": 0.0}))
    assert senior > junior + 1


def test_a_sole_vector_column_is_its_entries():
    assert_array_equal(infer_schema(FRAME[["vector"]]).to_matrix(FRAME[:2]), [*FRAME.vector[:2]])


def test_an_uninformative_vector_gets_no_axes_beside_other_columns():
    table = fit_encoders(FRAME[["note", "vector", "x"]], LABELS)
    is_used = table.schema.is_embedding & table.X.any(axis=0)
    assert set(table.schema.sources[is_used]) == {0}
