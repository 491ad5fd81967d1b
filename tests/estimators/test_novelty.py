"""`novelty` rejects the share of ordinary rows that it promises, and any row that is far out."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import metricframe
from metricframe import MetricClassifier, MetricRegressor
from metricframe.neighbors.ranges import ColumnRanges

UNSEARCHED = {"alpha": 0.01, "scale": "standard", "robust": False, "loss": "nca"}


def blobs(n_rows, width=6, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    X = random.normal(size=(n_rows, width))
    X[:, :3] += 3 * np.eye(3)[y]
    return X, y


def answers(n_rows, seed=0):
    """Discrete rows, a few of them rare."""
    random = np.random.default_rng(seed)
    X = random.binomial(3, 0.3, size=(n_rows, 4)).astype(float)
    return X, (X.sum(axis=1) + random.normal(size=n_rows) > 4).astype(int)


def rejected(model, X):
    return np.mean(model.novelty(X) > 0.95)


@pytest.mark.parametrize(
    ("draw", "n_rows", "settings"),
    [
        (blobs, 600, {"features": "linear"}),
        (blobs, 600, {"features": "curves", "alpha": 0.01}),
        (blobs, 6000, {"loss": "lfda", "regularizer": None}),
        (blobs, 1000, UNSEARCHED),
        (lambda n, seed=0: blobs(n, 120, seed), 400, UNSEARCHED),
        (answers, 800, {"features": "linear"}),
    ],
    ids=["small", "curves", "sampled", "unsearched", "unsearched-wide", "discrete"],
)
def test_about_one_ordinary_row_in_twenty_is_rejected(draw, n_rows, settings):
    model = MetricClassifier(**settings).fit(*draw(n_rows))
    assert 0.02 < rejected(model, draw(4000, seed=1)[0]) < 0.08


def test_the_regressor_is_calibrated_too_and_survives_its_file(tmp_path):
    X, new = blobs(600)[0], blobs(3000, seed=1)[0]
    model = MetricRegressor(features="linear").fit(X, X[:, 0] * X[:, 1])
    model.save(tmp_path / "model.npz")
    assert 0.02 < rejected(model, new) < 0.08
    loaded = metricframe.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.novelty(new), model.novelty(new))


def test_novelty_rises_with_the_distance_to_the_nearest_row_and_its_class():
    (X, y), new = blobs(200), 0.8 * blobs(300, seed=1)[0]
    model = MetricClassifier(**UNSEARCHED).fit(X, y)
    rows, queries = model.transform(X), model.transform(new)
    distances = cdist(queries, rows)
    means = [rows[y == label].mean(axis=0) for label in y[distances.argmin(axis=1)]]
    order = np.argsort(distances.min(axis=1) * np.linalg.norm(queries - means, axis=1))
    novelty = model.novelty(new)[order]
    assert (np.diff(novelty) >= 0).all()
    assert 0 <= novelty[0] < 0.1 < 0.9 < novelty[-1] <= 1


@pytest.mark.parametrize(
    "settings", [{"features": "curves"}, {"regularizer": "l21"}, {"normalize": True}]
)
def test_a_row_far_out_along_any_column_is_novel(settings):
    X, y = blobs(150)
    X[:, 5], X[::7, 4] = 0, np.nan
    model = MetricClassifier(alpha=0.1, **settings).fit(pd.DataFrame(X), y)
    assert (model.novelty(pd.DataFrame(X[1] + 30 * np.eye(6))) == 1).all()
    assert model.novelty(pd.DataFrame(X)).max() == 0


def test_added_rows_are_no_longer_novel():
    X, y = blobs(200)
    model, far = MetricClassifier(**UNSEARCHED).fit(X, y), X[y == 0] + 50
    assert rejected(model, far) == 1
    assert rejected(model.add(far[10:], np.full(len(far) - 10, 9)), far[:10]) < 0.5


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
def test_ranges_are_those_of_the_rows_rounded_outward(convert):
    X, is_unbounded = np.maximum(blobs(50)[0], 0), np.arange(6) == 2
    ranges = ColumnRanges.from_rows(convert(X[:9]), is_unbounded).include_rows(convert(X[9:]))
    upper = (ranges.centers + ranges.half_widths)[~is_unbounded]
    X = X * ~is_unbounded
    assert (X.max(axis=0)[~is_unbounded] < upper).all()
    assert (upper <= (1 + 1 / 32) * X.max(axis=0)[~is_unbounded]).all()
    expected = (6 * X[:, ~is_unbounded] / upper - 1).max(axis=1)
    np.testing.assert_allclose(ranges.compute_extents(convert(3 * X)).clip(1), expected.clip(1))
