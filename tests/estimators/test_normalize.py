"""`normalize=True`: every way to a distance gives the same chord of the unit sphere."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, cosine
from sklearn.datasets import load_wine
from sklearn.preprocessing import normalize

import metricframe
from metricframe import (
    MetricClassifier,
    MetricLearner,
    MetricRegressor,
    PairLearner,
    RankingLearner,
)
from metricframe.kernel import SettingError
from metricframe.model.archive import read_model
from metricframe.model.export import export_affine_map

X, y = load_wine(return_X_y=True)
PAIRS = np.random.default_rng(0).integers(len(X), size=(300, 2))
TRIPLETS = np.c_[0:50, 1:51, 100:150]
FITS = {
    "learner": lambda: MetricLearner(alpha=1, normalize=True).fit(X, y),
    "curves": lambda: MetricClassifier(alpha=0.01, features="curves", normalize=True).fit(X, y),
    "regressor": lambda: MetricRegressor(alpha=0.01, normalize=True).fit(X, X[:, 0]),
    "pairs": lambda: PairLearner(normalize=True).fit(PAIRS, np.equal(*y[PAIRS].T), X),
    "ranking": lambda: RankingLearner(alpha=0.01, normalize=True).fit(TRIPLETS, X),
}


@pytest.mark.parametrize("name", FITS)
def test_every_distance_is_that_of_a_cosine_in_the_metric(name, tmp_path):
    FITS[name]().save(tmp_path / "model.npz")
    model = metricframe.load(tmp_path / "model.npz")
    features = X if model.feature_map_ is None else model.feature_map_.transform(X)
    plain = (features - model.mean_) @ model.components_.T
    chord = np.sqrt(2 * cosine(plain[0], plain[99]))
    np.testing.assert_allclose(model.transform(X), normalize(plain), atol=1e-12)
    assert model.pair_distance([X[[0, 99]]])[0] == pytest.approx(chord)
    assert model.get_metric()(X[0], X[99]) == pytest.approx(chord)


def test_validation_and_the_vote_see_unit_rows():
    lengths = []

    def scoring(train, train_labels, held_out, held_out_labels):
        lengths.extend(np.linalg.norm(np.r_[train, held_out], axis=1))
        return 0.0

    model = MetricClassifier(alpha=[1, 10], scoring=scoring, normalize=True, n_jobs=1).fit(X, y)
    assert lengths
    np.testing.assert_allclose(lengths, 1, atol=1e-6)
    brute = np.sort(cdist(model.transform(X[:9] + 1), model.transform(X)))[:, :3]
    np.testing.assert_allclose(model.kneighbors(X[:9] + 1, 3)[0], brute, atol=1e-5)


def test_the_centre_stays_zero_and_a_huge_row_has_unit_length():
    model = MetricClassifier(alpha=1, normalize=True).fit(X, y)
    rows = np.array([model.mean_, 1e90 * X[0]])
    for given in rows, csr_array(rows):
        np.testing.assert_allclose(np.linalg.norm(model.transform(given)[1]), 1)
        assert np.isfinite(model.predict_proba(given)).all()
    assert not model.transform(rows)[0].any()


def test_the_exported_map_says_that_it_is_normalized(tmp_path):
    FITS["learner"]().save(tmp_path / "model.npz")
    assert export_affine_map(read_model(tmp_path / "model.npz"))["normalize"]


def test_only_true_or_false_is_taken():
    with pytest.raises(SettingError, match="normalize must be true or false"):
        MetricLearner(normalize="l2").fit(X, y)
