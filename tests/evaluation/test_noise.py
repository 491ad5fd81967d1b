import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metricframe.evaluation import noise
from metricframe.kernel import DataError, SettingError


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(4, 60), st.integers(2, 4), st.floats(0, 1), st.integers(0, 99))
def test_flips_change_exactly_the_stated_share(rows, classes, rate, seed):
    y = np.array(list("abcd"))[np.arange(rows) % classes]
    X = np.arange(rows)[:, None]
    for noisy in noise.flip_labels(y, rate, seed), noise.confuse_labels(X, y, rate, seed):
        assert (noisy != y).sum() == round(rate * rows)
        assert set(noisy) <= set(y)


def test_flips_spread_evenly_over_the_other_classes():
    y = np.r_[np.zeros(9000, int), 1, 2, 3]
    counts = np.bincount(noise.flip_labels(y, 1.0)[:9000])
    assert counts == pytest.approx([0, 3000, 3000, 3000], abs=150)


def test_confusions_go_to_the_class_with_the_nearest_mean():
    y = np.repeat([0, 1, 2, 3], 5)
    X = np.c_[np.array([0, 10, 1, 12])[y], np.ones(20)]
    assert noise.confuse_labels(X, y, 1.0).tolist() == np.repeat([2, 3, 0, 1], 5).tolist()


def test_feature_noise_follows_each_reference_column():
    X = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 100, 0]
    assert (noise.perturb_features(X, 0.2) - X).std(axis=0) == pytest.approx([0.2, 20, 0], 0.05)
    test = noise.perturb_features(np.zeros((5000, 3)), 0.5, reference=X)
    assert test.std(axis=0) == pytest.approx([0.5, 50, 0], 0.05)


def test_outliers_fill_the_widened_box():
    X, y = np.tile([[0.0], [2.0]], (2000, 1)), np.tile(["a", "b"], 2000)
    wider, labels = noise.add_outliers(X, y, 0.5)
    assert np.array_equal(wider[:4000], X)
    assert np.array_equal(labels[:4000], y)
    assert [wider[4000:].min(), wider[4000:].max()] == pytest.approx([-2, 4], abs=0.02)
    assert len(labels) == 6000
    assert np.mean(labels[4000:] == "a") == pytest.approx(0.5, abs=0.05)


def test_outliers_come_from_a_pool_without_repeats():
    pool = np.arange(100.0, 105)[:, None]
    wider, _ = noise.add_outliers(np.zeros((10, 1)), np.arange(10) % 2, 0.5, pool=pool)
    assert sorted(wider[10:, 0]) == pool[:, 0].tolist()


@pytest.mark.parametrize("kind", noise.KINDS)
def test_noise_is_seeded_and_leaves_its_input_alone(kind):
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 3
    X.flags.writeable = y.flags.writeable = False
    first, again, other = (np.c_[noise.corrupt(kind, X, y, 0.3, seed)] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(np.c_[noise.corrupt(kind, X, y, 0)], np.c_[X, y])


def test_bad_requests_name_their_cause():
    with pytest.raises(SettingError, match=r"rate must be a number in \[0, 1\], not 30"):
        noise.flip_labels([0, 1], 30)
    with pytest.raises(SettingError, match="Did you mean 'flips'"):
        noise.corrupt("flip", [[0], [1]], [0, 1], 0.1)
    with pytest.raises(DataError, match="at least two classes"):
        noise.flip_labels([1, 1], 0.5)
