from copy import deepcopy

import numpy as np
import pytest
from sklearn.metrics import r2_score

import metricframe
from metricframe import MetricClassifier, MetricRegressor
from metricframe.gaussian_process import fit_gaussian_process, inference
from metricframe.kernel import SettingError
from support.commands import run

generator = np.random.default_rng(0)
X = generator.uniform(-2, 2, size=(1300, 4))
truth = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
y = truth + 0.3 * np.exp(X[:, 0] / 2) * generator.normal(size=1300)
labels = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.3, 2])
TRAIN, TEST = slice(300), slice(300, None)


@pytest.fixture(scope="module")
def regressor():
    return MetricRegressor().fit(X[TRAIN], y[TRAIN])


def test_it_is_the_default_and_learns_an_interaction(regressor):
    assert regressor.predictor_ == "gaussian_process"
    assert r2_score(truth[TEST], regressor.predict(X[TEST])) > 0.95
    assert regressor.feature_importances_[3] < 0.02


@pytest.mark.parametrize("predictor", ["gaussian_process", "neighbors"])
def test_intervals_cover_and_follow_the_noise(regressor, predictor):
    if predictor == "neighbors":
        regressor = MetricRegressor(predictor=predictor, features="linear").fit(X[TRAIN], y[TRAIN])
    lower, upper = regressor.predict_interval(X[TEST]).T
    assert 0.85 < np.mean((lower < y[TEST]) & (y[TEST] < upper)) < 0.95
    widths = upper - lower
    assert widths[X[TEST, 0] > 1].mean() > 1.1 * widths[X[TEST, 0] < -1].mean()
    assert (np.diff(regressor.predict_interval(X[TEST], coverage=0.5))[:, 0] < widths).all()


def test_intervals_widen_away_from_the_data(regressor):
    near, far = np.diff(regressor.predict_interval([[0, 0, 0, 0], [0, 5, 5, 0]]))[:, 0]
    assert far > 2 * near


@pytest.mark.parametrize("coverage", [0, 1, 90, "0.9"])
def test_coverage_must_be_a_fraction(regressor, coverage):
    with pytest.raises(SettingError, match="coverage must be a number in"):
        regressor.predict_interval(X[:2], coverage)


def test_a_saved_model_predicts_the_same(regressor, tmp_path):
    regressor.save(tmp_path / "model.npz")
    loaded = metricframe.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict(X[TEST]), regressor.predict(X[TEST]))
    assert loaded.predict_interval(X[TEST]) == pytest.approx(regressor.predict_interval(X[TEST]))


def test_added_rows_improve_predictions_until_they_are_removed(regressor):
    model, queries = deepcopy(regressor), X[1000:]
    before = model.predict(queries)
    after = model.add(X[300:1000], y[300:1000]).predict(queries)
    assert np.std(after - truth[1000:]) < 0.9 * np.std(before - truth[1000:])
    assert model.remove(np.arange(300, 1000)).predict(queries) == pytest.approx(before, abs=0.02)


def test_outlying_targets_do_little_harm():
    corrupted = np.where(np.arange(300) < 6, 1e4, y[TRAIN])
    model = MetricRegressor(predictor="gaussian_process").fit(X[TRAIN], corrupted)
    assert r2_score(truth[TEST], model.predict(X[TEST])) > 0.93


def test_the_flip_rate_follows_the_label_errors():
    flipped = np.where(
        np.arange(400) % 5, labels[:400], (labels[:400] + 1 + np.arange(400) % 2) % 3
    )
    model = MetricClassifier(predictor="gaussian_process").fit(X[:400], flipped)
    clean = MetricClassifier(predictor="gaussian_process").fit(X[:400], labels[:400])
    assert model.fitted_state_["flip_rate"] > 3 * clean.fitted_state_["flip_rate"]
    assert model.score(X[400:], labels[400:]) > 0.88


def test_a_class_can_be_added_and_removed():
    is_first = labels[TRAIN] != 1
    model = MetricClassifier(predictor="gaussian_process")
    model.fit(X[TRAIN][is_first], labels[TRAIN][is_first])
    model.add(X[TRAIN][~is_first], labels[TRAIN][~is_first])
    assert model.score(X[TEST], labels[TEST]) > 0.8
    model.remove(np.flatnonzero(labels[TRAIN][is_first] == 0))
    assert model.predict_proba(X[TEST]).shape == (1000, 2)
    assert model.score(X[labels > 0], labels[labels > 0]) > 0.85


def test_streamed_blocks_predict_as_well_as_the_exact_posterior(monkeypatch):
    def measure_error():
        fit = fit_gaussian_process(X[:1000], np.diag([1.0, 1, 1, 0]), y[:1000])
        predicted = fit.process.predict(fit.embedding, X[1000:] @ fit.components.T)
        return np.std(predicted[:, 0] - truth[1000:]), np.std(fit.held_out[:, 0] - y[:1000])

    exact = measure_error()
    for name, value in {"MAX_EXACT_ROWS": 100, "MAX_CACHED_ROWS": 500}.items():
        monkeypatch.setattr(inference, name, value)
    assert measure_error() == pytest.approx(exact, rel=0.1)
    monkeypatch.setattr("metricframe.gaussian_process.fit.MAX_JOINT_ROWS", 600)
    assert measure_error() == pytest.approx(exact, rel=0.1)


def test_many_classes_of_few_rows_are_learned():
    generator = np.random.default_rng(0)
    centers, classes = generator.normal(size=(60, 20)), np.arange(600) % 60
    rows = (centers[classes] + 0.6 * generator.normal(size=(600, 20))).astype(np.float32)
    fit = fit_gaussian_process(rows[:300], None, classes[:300], class_count=60)
    probabilities = fit.process.predict(fit.embedding, rows[300:])
    assert np.mean(probabilities.argmax(axis=1) == classes[300:]) > 0.93
    assert probabilities.max(axis=1).mean() > 0.5


def test_the_command_line_writes_the_same_intervals(regressor, tmp_path):
    regressor.save(tmp_path / "model.npz")
    np.save(tmp_path / "rows.npy", X[:3])
    arguments = ["predict", tmp_path / "model.npz", tmp_path / "rows.npy", "--interval", "0.8"]
    written = [[float(row["lower"]), float(row["upper"])] for row in run(*arguments).records]
    expected = regressor.predict_interval(X[:3], coverage=0.8)
    assert np.array(written) == pytest.approx(expected, rel=1e-4)
