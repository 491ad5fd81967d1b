"""The neighbor indices, against brute force."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from metricframe import MetricClassifier, MetricRegressor, load
from metricframe.kernel import DataError
from metricframe.neighbors import index as index_package
from metricframe.neighbors.arrays import Removal
from metricframe.neighbors.index import ApproximateIndex, ExactIndex, build_index

NO_LEARNING = {"alpha": np.inf, "features": "linear", "scale": "none", "robust": False}


def make_vectors(row_count, width=6, seed=0):
    return np.random.default_rng(seed).normal(size=(row_count, width)).astype(np.float32)


def measure_recall(index, vectors, queries, count=10):
    distances = cdist(queries, vectors)
    found = np.take_along_axis(distances, index.search(queries, count)[1], 1)
    return np.mean(found <= np.sort(distances)[:, [count - 1]])


@pytest.mark.parametrize("count", [1, 10, 150])
def test_recall_holds_for_new_queries_although_stored_rows_have_near_duplicates(count):
    vectors = make_vectors(800).repeat(10, axis=0) + 0.01 * make_vectors(8000, seed=1)
    index = build_index(vectors, "approximate")
    assert index.probe_counts[0] < len(index.centroids) / 4
    assert index.get_recall() >= 0.99
    assert measure_recall(index, vectors, make_vectors(300, seed=2), count) >= 0.99


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, np.float16), (1e-7, np.float32), (1e6, np.float32)]
)
def test_float16_is_used_only_where_it_preserves_the_neighbors(scale, dtype):
    vectors = scale * make_vectors(2000, 24)
    index = build_index(vectors, "approximate")
    assert index.vectors.dtype == dtype
    assert measure_recall(index, vectors, scale * make_vectors(100, 24, seed=1)) >= 0.99
    distances, found = index.search_precisely(vectors[:50], 1)
    assert not distances.any()
    assert found[:, 0].tolist() == list(range(50))


@pytest.mark.parametrize("row_count", [1, 3, 70])
def test_a_search_for_more_rows_than_stored_returns_them_all(row_count):
    vectors, queries = make_vectors(row_count), make_vectors(2, seed=1)
    distances, found = build_index(vectors, "approximate").search(queries, 100)
    np.testing.assert_array_equal(np.sort(found), np.tile(np.arange(row_count), (2, 1)))
    np.testing.assert_allclose(distances, np.sort(cdist(queries, vectors)), rtol=5e-3)


def test_recall_holds_through_edits_that_move_the_distribution():
    generator, vectors = np.random.default_rng(0), make_vectors(3000, 4)
    index = build_index(vectors.copy(), "approximate")
    for step in range(1, 9):
        added = make_vectors(20 if step % 2 else 900, 4, step) + step
        index.add(added)
        vectors = np.r_[vectors, added]
        removed = np.sort(generator.choice(len(vectors), 50, replace=False))
        removal = Removal.from_indices(removed, len(vectors))
        index.remove(removal)
        vectors = removal.apply(vectors)
        assert measure_recall(index, vectors, make_vectors(200, 4, 100 + step) + step / 2) >= 0.99
        np.testing.assert_array_equal(
            index.search(vectors[:4], 5)[1],
            pickle.loads(pickle.dumps(index)).search(vectors[:4], 5)[1],
        )


def test_one_query_and_a_batch_give_the_same_exact_neighbors():
    vectors, queries = make_vectors(3000, 32), make_vectors(9, 32, seed=1)
    index, expected = ExactIndex(vectors), cdist(queries, vectors).argsort()[:, :7]
    assert index.searches_directly(queries[:1])
    np.testing.assert_array_equal(index.search(queries, 7)[1], expected)
    np.testing.assert_array_equal(index.search(queries[:1], 7)[1], expected[:1])


@pytest.mark.parametrize("weighting", [{"n_neighbors": 7}, {"bandwidth": 0.05, "smoothing": 0.1}])
@pytest.mark.parametrize("estimator", [MetricClassifier, MetricRegressor])
def test_approximate_predictions_match_exact_ones_and_survive_a_file(
    estimator, weighting, tmp_path
):
    X, queries = make_vectors(1500, 4), make_vectors(200, 4, seed=1)
    y = X[:, 0] > 0 if estimator is MetricClassifier else X[:, 0] ** 2
    exact, approximate = (
        estimator(**NO_LEARNING, predictor="neighbors", weighting=weighting, index=kind).fit(X, y)
        for kind in ("exact", "approximate")
    )
    approximate.save(tmp_path / "model.npz")
    method = "predict_proba" if estimator is MetricClassifier else "predict"
    expected, found, reloaded = (
        getattr(model, method)(queries)
        for model in (exact, approximate, load(tmp_path / "model.npz"))
    )
    assert np.abs(found - expected).mean() < 2e-3
    np.testing.assert_array_equal(reloaded, found)
    single_rows = [getattr(approximate, method)(query[None])[0] for query in queries[:20]]
    assert np.abs(single_rows - expected[:20]).mean() < 2e-3


@pytest.fixture
def growing_model(monkeypatch):
    monkeypatch.setattr(index_package, "MAX_EXACT_ROW_COUNT", 500)
    X = make_vectors(400)
    return MetricClassifier(**NO_LEARNING, n_neighbors=3).fit(X, X[:, 0] > 0)


def test_auto_becomes_approximate_as_rows_are_added(growing_model):
    assert growing_model.get_index_recall() == 1
    growing_model.add(make_vectors(600, seed=1), np.ones(600, bool)).kneighbors(make_vectors(1))
    assert isinstance(growing_model.model_.reference_set.index, ApproximateIndex)
    assert growing_model.get_index_recall() >= 0.99


def test_threads_may_query_during_edits(growing_model):
    model, queries = growing_model, make_vectors(3)

    def run_step(step):
        if step % 4:
            return model.kneighbors(queries, 1, return_distance=False)[:, 0].tolist()
        model.add(make_vectors(60, seed=1 + step), np.ones(60, bool)).remove([10 + step])
        return [0, 1, 2]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_step, range(40))) == [[0, 1, 2]] * 40
    assert model.model_.reference_set.row_count == 400 + 10 * 59


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("model.reference_set.index.cells", lambda cells: cells + 10**6),
        ("model.reference_set.index.cells", lambda cells: cells[:-1]),
        ("model.reference_set.index.centroids", lambda centroids: centroids[:, :-1]),
        ("embedding_", lambda vectors: vectors.astype(float)),
    ],
)
def test_a_corrupt_index_is_rejected_on_load(growing_model, name, corrupt, tmp_path):
    path = tmp_path / "model.npz"
    growing_model.add(make_vectors(200, seed=1), np.ones(200, bool)).save(path)
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {name: corrupt(arrays[name])})
    with pytest.raises(DataError, match="damaged model"):
        load(path)
