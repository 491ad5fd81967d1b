import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score

from metricframe.metrics import retrieval as scores
from metricframe.metrics.clustering import purity


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.sampled_from([np.float32, np.float64, np.uint8]))
def test_average_precision_matches_scikit_learn_among_ties(seed, dtype):
    random = np.random.default_rng(seed)
    gallery, queries = random.integers(0, 3, (30, 2)), random.integers(0, 3, (4, 2))
    labels, wanted = np.arange(30) % 3, np.arange(4) % 3
    rankings = zip(wanted, cdist(queries, gallery), strict=True)
    expected = [average_precision_score(labels == label, -row) for label, row in rankings]
    found = scores.average_precisions(gallery.astype(dtype), labels, queries.astype(dtype), wanted)
    assert found == pytest.approx(expected)


def test_tiles_and_offsets_change_nothing(monkeypatch):
    Z, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 4
    whole = scores.average_precisions(Z[:40], y[:40], Z[40:], y[40:])
    monkeypatch.setattr(scores, "TILE_ENTRIES", 130)
    Z += 1e8
    assert scores.average_precisions(Z[:40], y[:40], Z[40:], y[40:]) == pytest.approx(whole)


def test_queries_of_an_absent_class_are_skipped():
    gallery, queries = np.array([[0.0], [1.0]]), np.zeros((2, 1))
    assert scores.mean_average_precision(gallery, ["a", "b"], queries, ["b", "c"]) == 0.5
    assert np.isnan(scores.mean_average_precision(gallery, ["a", "b"], queries, ["c", "c"]))


@pytest.mark.filterwarnings("error")
def test_a_collapsed_embedding_has_the_purity_of_chance():
    assert purity(np.zeros((10, 2)), [0] * 6 + [1] * 4) == 0.6
