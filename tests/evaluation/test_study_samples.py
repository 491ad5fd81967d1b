import numpy as np
import polars as pl
import pytest

from metricframe.evaluation.samples import Samples
from metricframe.evaluation.study.config import Protocol
from metricframe.evaluation.study.sampling import draw_repeat

# The first column numbers the rows, so that they can be followed through a split.
X = np.c_[np.arange(120), np.random.default_rng(0).normal(size=120)]
y = np.arange(120) % 12


def rows(sample):
    return sample.X[:, 0].astype(int)


def test_noise_corrupts_the_training_side_of_an_unchanged_split():
    clean, noisy = (
        draw_repeat(Samples("labels", X, y), Protocol(), level, 0) for level in (0, 0.25)
    )
    assert sorted([*rows(noisy[0]), *rows(noisy[1])]) == list(range(120))
    assert np.array_equal(clean[1].X, noisy[1].X)
    assert np.array_equal(noisy[1].y, y[rows(noisy[1])])
    assert (noisy[0].y != y[rows(noisy[0])]).sum() == 84 / 4
    assert set(rows(draw_repeat(Samples("labels", X, y), Protocol(), 0, 1)[1])) != set(
        rows(clean[1])
    )


@pytest.mark.parametrize("noisy_test", [False, True])
def test_test_features_are_corrupted_only_on_request(noisy_test):
    _, test = draw_repeat(
        Samples("labels", X, y), Protocol(noise="features", noisy_test=noisy_test), 0.3, 0
    )
    assert np.isin(test.X, X).all() != noisy_test


@pytest.mark.parametrize("protocol", [Protocol(), Protocol(train_per_class=5)])
def test_duplicates_of_a_row_stay_on_one_side(protocol):
    train, test = draw_repeat(Samples("labels", np.tile(X, (2, 1)), np.tile(y, 2)), protocol, 0, 0)
    assert len(test.y)
    assert set(rows(train)).isdisjoint(rows(test))


def test_groups_stay_whole_and_outliers_get_their_own():
    train, test = draw_repeat(
        Samples("labels", X, y, groups=np.arange(120) // 6), Protocol(noise="outliers"), 0.1, 0
    )
    real = np.isin(train.X[:, 1], X)
    assert set(train.groups[real]).isdisjoint(test.groups)
    assert len(set(train.groups[~real]) - set(train.groups[real])) == (~real).sum() == 8


def test_sizes_follow_the_protocol():
    assert set(
        np.bincount(draw_repeat(Samples("labels", X, y), Protocol(train_per_class=4), 0, 0)[0].y)
    ) == {4}
    train, test = draw_repeat(Samples("labels", X, y), Protocol(max_rows=60, test_size=0.2), 0, 0)
    assert (len(train.y), len(test.y)) == (48, 12)


@pytest.mark.parametrize("kind", ["features", "outliers"])
def test_noise_leaves_categories_whole_and_missing_values_missing(kind):
    frame = pl.DataFrame({"a": X[:, 0], "b": np.where(X[:, 0] % 7 == 0, np.nan, X[:, 1])})
    frame = frame.fill_nan(None).with_columns(c=np.array(["p", "q"])[y % 2])
    samples = Samples("labels", X, y, frame=frame)
    clean, noisy = (
        draw_repeat(samples, Protocol(noise=kind), level, 0)[0].features for level in (0, 0.2)
    )
    assert not noisy.equals(clean)
    assert set(noisy["c"]) == {"p", "q"}
    assert noisy["b"].null_count() == clean["b"].null_count() > 0


def test_verification_tests_on_other_identities_with_true_labels():
    train, test = draw_repeat(Samples("labels", X, y), Protocol(task="verification"), 0.2, 0)
    assert set(y[rows(train)]).isdisjoint(y[rows(test)])
    wrong = [
        np.mean(np.equal(*y[rows(side)][side.constraints].T) != side.y) for side in (train, test)
    ]
    assert wrong == pytest.approx([0.2, 0], abs=0.002)
