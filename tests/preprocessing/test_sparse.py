import tracemalloc

import numpy as np
import pytest
from scipy.sparse import coo_array, csc_matrix, csr_array, vstack
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity, paired_cosine_distances

import metricframe
from metricframe import (
    MetricClassifier,
    MetricLearner,
    MetricRegressor,
    PairLearner,
    RankingLearner,
)
from metricframe.kernel import DataError
from metricframe.preprocessing.duplicates import find_first_duplicates
from metricframe.preprocessing.reduction import compute_explained_fractions, draw_random_projection
from metricframe.preprocessing.scaling import Scaler
from metricframe.preprocessing.sketching import embed_in_query_span, fit_sketch


def documents(n_rows, n_columns, seed=0, n_words=1500):
    """Counts of 30 words, six of which are of the row's topic, hashed to these columns."""
    random = np.random.default_rng(seed)
    y, words = random.integers(3, size=n_rows), random.integers(n_words, size=(n_rows, 30))
    words[:, :6] = 60 * y[:, None] + random.integers(60, size=(n_rows, 6))
    columns = np.random.default_rng(0).integers(n_columns, size=n_words)[words.ravel()]
    cells = np.ones(words.size), (np.arange(n_rows).repeat(30), columns)
    return csr_array(cells, shape=(n_rows, n_columns)), y


@pytest.mark.parametrize("n_words", [200, 1500])
def test_hashed_words_are_never_made_dense(tmp_path, n_words):
    (X, y), (X_test, y_test) = (documents(1000, 1 << 17, seed, n_words) for seed in range(2))
    tracemalloc.start()
    model = MetricClassifier().fit(X, y)
    model.save(tmp_path / "model.npz")
    predictions = model.predict(X_test)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * np.prod(X.shape)
    assert (tmp_path / "model.npz").stat().st_size < 6e6
    rival = LogisticRegression().fit(X, y).score(X_test, y_test)
    assert np.mean(predictions == y_test) > rival - 0.02
    loaded = metricframe.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.transform(X_test[:9]), model.transform(X_test[:9]))
    assert model.transform(X_test[:9].toarray()) == pytest.approx(model.transform(X_test[:9]))


def test_every_format_gives_one_model_and_is_left_alone():
    X, y = documents(90, 2000)
    halves = coo_array((np.tile(X.data / 2, 2), np.tile(X.tocoo().coords, 2)), shape=X.shape)
    forms = X.copy(), csc_matrix(X, dtype=int), halves
    first, *others = (MetricClassifier().fit(form, y).components_ for form in forms)
    assert all(np.array_equal(first, other) for other in others)
    assert halves.nnz == 2 * X.nnz
    assert not (forms[0] != X).nnz


def test_a_narrow_matrix_gives_the_model_of_its_dense_form():
    X, y = documents(60, 20)
    sparse, dense = (MetricLearner(alpha=1.0).fit(rows, y) for rows in (X, X.toarray()))
    assert np.array_equal(sparse.components_, dense.components_)


def test_regression_and_lmnn_accept_sparse_rows():
    (X, y), (X_test, y_test) = documents(300, 5000), documents(200, 5000, seed=1)
    assert MetricRegressor(selector="holdout").fit(X, y * 1.5).score(X_test, y_test * 1.5) > 0.6
    assert MetricClassifier("lmnn", selector="holdout").fit(X, y).score(X_test, y_test) > 0.85


def test_fit_is_robust_to_an_outlier_and_an_empty_row():
    (X, y), test = documents(300, 5000), documents(300, 5000, seed=1)
    clean = MetricClassifier().fit(X, y).score(*test)
    X.data[7], X.data[X.indptr[5] : X.indptr[6]] = 1e9, 0
    assert MetricClassifier().fit(X, y).score(*test) > clean - 0.03


def test_an_invalid_value_is_named():
    X, y = documents(30, 2000)
    X.data[X.indptr[4]] = np.nan
    with pytest.raises(DataError, match=f"NaN in row 4, column {X.indices[X.indptr[4]]}"):
        MetricClassifier().fit(X, y)


def test_duplicates_scaling_and_distances_equal_those_of_the_dense_form():
    X = documents(40, 300)[0]
    X = vstack([X, X[[3, 3, 9]], csr_array((2, 300))], format="csr")
    dense = X.toarray()
    assert np.array_equal(find_first_duplicates(X), find_first_duplicates(dense))
    ours, theirs = (Scaler.fit(rows, "common", True).transform(rows) for rows in (X, dense))
    assert ours == pytest.approx(theirs)
    reference, queries = embed_in_query_span(X[:30], X[30:])
    assert cdist(queries, reference) == pytest.approx(cdist(dense[30:], dense[:30]), abs=1e-3)
    assert pdist(queries) == pytest.approx(pdist(dense[30:]), abs=1e-3)
    expected_norms = np.linalg.norm(dense[:30] - dense[:30].mean(axis=0), axis=1)
    assert np.linalg.norm(reference, axis=1) == pytest.approx(expected_norms, abs=1e-3)


def test_the_sketch_holds_the_ridge_regression():
    X, y = documents(400, 1000)
    basis = fit_sketch(X, y, 256, 0, True, 0).basis
    ridge = Ridge(alpha=(X * X).sum() / 400).fit(X.toarray(), y == 1).coef_
    assert basis.T @ basis == pytest.approx(np.eye(basis.shape[1]), abs=1e-3)
    assert np.linalg.norm(ridge @ basis) == pytest.approx(np.linalg.norm(ridge), rel=1e-3)


def test_matches_of_rare_words_are_found_without_a_dense_copy(tmp_path):
    n_matches, n_seen = 1500, 1200
    shared, *own = (documents(n_matches, 1 << 16, seed, n_words=3000)[0] for seed in range(3))
    X = vstack([shared + each for each in own], format="csr")
    matches = np.c_[:n_matches, n_matches : 2 * n_matches]
    tracemalloc.start()
    model = PairLearner(selector="holdout").fit(matches[:n_seen], X=X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * np.prod(X.shape)
    queries, gallery = X[n_seen:n_matches], X[n_matches:]
    found = cosine_similarity(model.transform(queries), model.transform(gallery)).argmax(axis=1)
    assert np.mean(found == np.arange(n_seen, n_matches)) > 0.98
    model.save(tmp_path / "model.npz")
    loaded = metricframe.load(tmp_path / "model.npz")
    assert loaded.pair_distance(matches[:9], X) == pytest.approx(
        model.pair_distance(matches[:9], X)
    )


@pytest.mark.parametrize("settings", [{}, {"loss": "ldml", "regularizer": "l21", "max_dim": 60}])
def test_labelled_pairs_of_sparse_rows_beat_the_cosine(settings):
    X, y = documents(600, 5000)
    seen, unseen = np.random.default_rng(0).integers(300, size=(2, 4000, 2))
    unseen += 300
    same, truth = (y[pairs[:, 0]] == y[pairs[:, 1]] for pairs in (seen, unseen))
    model = PairLearner(selector="holdout", normalize=True, **settings).fit(seen, same, X)
    cosine = roc_auc_score(truth, -paired_cosine_distances(X[unseen[:, 0]], X[unseen[:, 1]]))
    assert model.score(unseen, truth, X) > cosine + 0.05


def test_triplets_of_sparse_rows_beat_the_cosine():
    X, y = documents(600, 5000)
    drawn = np.random.default_rng(0).integers(300, size=(2, 12_000, 3))
    drawn[1] += 300
    seen, unseen = (t[(y[t[:, 0]] == y[t[:, 1]]) & (y[t[:, 0]] != y[t[:, 2]])] for t in drawn)
    near, far = (paired_cosine_distances(X[unseen[:, 0]], X[unseen[:, other]]) for other in (1, 2))
    assert (
        RankingLearner(selector="holdout").fit(seen, X).score(unseen, X)
        > np.mean(near < far) + 0.05
    )


def test_with_no_learning_the_model_nearly_keeps_the_distances():
    X, y = documents(200, 3000)
    pairs = np.random.default_rng(0).integers(200, size=(600, 2))
    model = PairLearner(alpha=np.inf, scale="none").fit(pairs, y[pairs[:, 0]] == y[pairs[:, 1]], X)
    rows = X[np.unique(pairs)]
    assert pdist(model.transform(rows)) == pytest.approx(pdist(rows.toarray()), rel=0.15)
    assert any("384 random directions" in note for note in model.notes_)


@pytest.mark.parametrize("regularizer", ["l1", "l21"])
def test_sparse_penalties_keep_the_words_of_the_topics(regularizer):
    X, y = documents(1000, 1 << 16)
    tracemalloc.start()
    model = MetricLearner(regularizer=regularizer, max_dim=30, selector="holdout").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * np.prod(X.shape)
    topical = np.random.default_rng(0).integers(1 << 16, size=1500)[:180]
    assert model.feature_importances_[topical].sum() > 0.95


def test_too_narrow_an_embedding_is_warned_of():
    X, y = documents(60, 1 << 18)
    pairs = np.random.default_rng(0).integers(60, size=(200, 2))
    with pytest.warns(UserWarning, match="only to about 7%. Hash to at most 65,536 columns"):
        PairLearner(alpha=np.inf).fit(pairs, y[pairs[:, 0]] == y[pairs[:, 1]], X)


def test_features_that_need_dense_rows_reject_a_large_matrix():
    X, y = documents(1000, 1 << 16)
    with pytest.raises(DataError, match="1,000 × 65,536 values exceed the limit of 50,000,000"):
        MetricClassifier(features="kernel").fit(X, y)


def test_explained_fractions_are_squared_correlations():
    X, y = documents(50, 300)
    X, target = X[:, np.unique(X.indices)], (y - y.mean()) / np.linalg.norm(y - y.mean())
    squares = np.corrcoef(y, X.toarray().T)[0, 1:] ** 2
    for rows in X, X.toarray():
        assert compute_explained_fractions(target[None], rows) == pytest.approx(squares)


def test_the_random_projection_keeps_distances():
    X = documents(60, 5000)[0]
    ratios = pdist((X @ draw_random_projection(5000, 384)).toarray()) / pdist(X.toarray())
    assert ratios.mean() == pytest.approx(1, abs=0.01)
    assert ratios.std() < 0.045
