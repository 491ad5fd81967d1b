"""Tags and several regression targets, through the estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import average_precision_score, f1_score, r2_score
from sklearn.multiclass import OneVsRestClassifier

import metricframe
from metricframe import MetricClassifier, MetricLearner, MetricRegressor
from metricframe.kernel import DataError, IncompatibleError, SettingError
from metricframe_plugins.losses.mlkr import MLKR

pytestmark = pytest.mark.filterwarnings("ignore:Possible target leakage")

generator = np.random.default_rng(0)
X = generator.normal(size=(800, 4))
TRAIN, TEST = slice(200), slice(200, None)
TAGS = np.c_[X[:, 0] + X[:, 1] > 0.5, np.abs(X[:, 2]) > 1, X[:, 0] - X[:, 2] > 1.5]
NAMES = np.array(["urgent", "billing", "rare"])
NOISE = np.array([0.2, 200])
Y = np.c_[X[:, 0] - X[:, 1], 1000 * np.abs(X[:, 2])] + NOISE * generator.normal(size=(800, 2))
ONE_SOLVE = {"alpha": 0.01, "scale": "common", "robust": False}


@pytest.fixture(scope="module")
def tagger():
    return MetricClassifier().fit(X[TRAIN], pd.DataFrame(TAGS[TRAIN], columns=NAMES))


@pytest.fixture(scope="module")
def regressor():
    y = Y[TRAIN].copy()
    y[7, 0] = 30
    return MetricRegressor().fit(X[TRAIN], pl.DataFrame(y, ["small", "large"]))


def reload(model, tmp_path):
    model.save(tmp_path / "model.npz")
    return metricframe.load(tmp_path / "model.npz")


def test_tags_are_predicted_better_than_by_logistic_regression(tagger):
    baseline = OneVsRestClassifier(LogisticRegression()).fit(X[TRAIN], TAGS[TRAIN])
    predicted, probabilities = tagger.predict(X[TEST]), tagger.predict_proba(X[TEST])
    f1 = f1_score(TAGS[TEST], predicted, average="micro")
    assert f1 > f1_score(TAGS[TEST], baseline.predict(X[TEST]), average="micro") + 0.1
    assert tagger.validation_["f1"] == pytest.approx(f1, abs=0.06)
    assert predicted.dtype == bool
    assert np.array_equal(predicted, probabilities > 0.5)
    assert probabilities.mean(axis=0) == pytest.approx(TAGS[TEST].mean(axis=0), abs=0.04)
    assert tagger.classes_.tolist() == NAMES.tolist()


def test_the_audit_finds_flipped_tags():
    is_flipped = np.random.default_rng(1).random(TAGS.shape) < 0.05
    model = MetricClassifier().fit(X, TAGS ^ is_flipped)
    assert average_precision_score(is_flipped.ravel(), -model.label_trust_.ravel()) > 0.85
    assert model.noise_rate_ == pytest.approx(0.05, abs=0.02)
    assert np.mean(model.suggested_labels_ != TAGS) < is_flipped.mean() / 2
    assert is_flipped[model.select_for_review(20)[0]].any()


def test_outputs_of_different_scales_are_each_predicted_and_covered(regressor):
    assert (r2_score(Y[TEST], regressor.predict(X[TEST]), multioutput="raw_values") > 0.8).all()
    lower, upper = np.moveaxis(regressor.predict_interval(X[TEST], 0.9), 2, 0)
    coverages = np.mean((lower <= Y[TEST]) & (Y[TEST] <= upper), axis=0)
    assert coverages == pytest.approx([0.9, 0.9], abs=0.07)
    assert np.argwhere(regressor.amount_trust_ < 0.5).tolist() == [[7, 0]]
    assert regressor.output_names_.tolist() == ["small", "large"]


@pytest.mark.parametrize("name", ["tagger", "regressor"])
def test_a_saved_model_predicts_alike_and_accepts_edits(name, request, tmp_path):
    original = request.getfixturevalue(name)
    model, values = reload(original, tmp_path), TAGS if name == "tagger" else Y
    method = "predict_proba" if name == "tagger" else "predict"
    assert np.array_equal(getattr(model, method)(X[TEST]), getattr(original, method)(X[TEST]))
    reversed_columns = pd.DataFrame(values[200:230], columns=model.output_names_).iloc[:, ::-1]
    model.add(X[200:230], reversed_columns).remove([0, 201])
    samples = model.row_voters_[202:]
    assert np.array_equal(model.model_.reference_set.targets[samples], values[202:230])
    model = reload(model, tmp_path)
    trust = model.model_.audit.trust
    assert trust.shape == (230, values.shape[1])
    assert np.flatnonzero(np.isnan(trust).all(axis=1)).tolist() == [0, 201]
    assert model.score(X[230:], values[230:]) > original.score(X[230:], values[230:]) - 0.05


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, "sparse"])
def test_every_form_of_tags_gives_the_same_model(convert):
    order = np.argsort(NAMES)
    indicators = TAGS[:60, order].astype(int)
    tag_lists = [NAMES[row].tolist() for row in TAGS[:60]]
    y = csr_array(indicators) if convert == "sparse" else convert(tag_lists)
    expected = MetricClassifier(**ONE_SOLVE).fit(X[:60], indicators)
    model = MetricClassifier(**ONE_SOLVE).fit(X[:60], y)
    assert np.array_equal(model.predict_proba(X[TEST]), expected.predict_proba(X[TEST]))
    assert model.score(X[:60], y) == expected.score(X[:60], indicators)
    assert model.classes_.tolist() == ([0, 1, 2] if convert == "sparse" else sorted(NAMES))


@pytest.mark.parametrize("weighting", [{"n_neighbors": 5}, {"bandwidth": 0.2}])
def test_neighbor_weighting_treats_each_output_as_it_would_one(weighting):
    def predict(y):
        model = MetricRegressor(alpha=np.inf, scale="common", robust=False, weighting=weighting)
        return model.fit(X[:60], y).predict_interval(X[60:160])

    separate = np.stack([predict(y) for y in Y[:60].T], axis=1)
    assert predict(Y[:60]) == pytest.approx(separate, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("y", [TAGS, Y], ids=["tags", "targets"])
def test_the_learner_suppresses_the_column_that_no_output_needs(y):
    model = MetricLearner().fit(X[TRAIN], y[TRAIN])
    assert model.loss_ == "mlkr"
    assert model.feature_importances_[3] < 0.05
    assert model.label_trust_.shape == y[TRAIN].shape


def test_the_wide_preset_beats_ridge_on_a_dense_signal():
    random = np.random.default_rng(1)
    rows = random.normal(size=(700, 20)) @ random.normal(size=(20, 80))
    rows += 2 * random.normal(size=rows.shape)
    linear = rows @ random.normal(size=(80, 2))
    y = np.tanh(linear / linear.std(axis=0)) + 0.5 * random.normal(size=(700, 2))
    model, ridge = MetricRegressor().fit(rows[:150], y[:150]), RidgeCV(np.logspace(0, 5, 11))
    assert (model.loss_, model.predictor_) == ("isotropic", "gaussian_process")
    baseline = ridge.fit(rows[:150], y[:150]).score(rows[150:], y[150:])
    assert model.score(rows[150:], y[150:]) > baseline - 0.01


@pytest.mark.parametrize("features", ["auto", "curves"])
def test_constant_outputs_and_duplicate_rows_in_a_frame(features):
    frame = pd.DataFrame({"x": X[:50, 0], "kind": np.where(TAGS[:50, 1], "a", "b")})
    frame, y = pd.concat([frame, frame[:10]]), np.c_[TAGS[:50, 1], X[:50, 0] > 0, np.zeros(50)]
    y = np.r_[y, y[:10]]
    options = {"features": features, "predictor": "auto" if features == "auto" else "neighbors"}
    tagged = MetricClassifier(**options, selector="holdout").fit(frame, y)
    assert tagged.score(frame, y) > 0.9
    regressed = MetricRegressor(**options, selector="holdout").fit(frame, y + 5)
    assert regressed.predict(frame)[:, 2] == pytest.approx(5)


@pytest.mark.parametrize(
    ("model", "y", "error", "message"),
    [
        (MetricClassifier(), 2 * TAGS, DataError, "0 or 1; row .* has 2"),
        (MetricClassifier(), np.ones((800, 2)), DataError, "same tags"),
        (MetricClassifier(), TAGS[:5], DataError, r"shape \(5, 3\)"),
        (MetricClassifier(), np.where(TAGS, "a", "b"), DataError, "MultiOutputClassifier"),
        (MetricClassifier(), [["a", 1], ["b"]] * 400, DataError, "all strings or all integers"),
        (MetricClassifier(loss="lmnn"), TAGS, IncompatibleError, "Losses that can"),
        (MetricClassifier(scoring="map"), TAGS, SettingError, "f1"),
        (MetricClassifier(scoring="f1"), TAGS[:, 0], SettingError, "scoring"),
        (MetricClassifier(class_weight="balanced"), TAGS, SettingError, "class_weight"),
        (MetricRegressor(), np.where(Y > 2000, np.nan, Y), DataError, r"row \d+, column 1"),
    ],
)
def test_bad_input_is_named(model, y, error, message):
    with pytest.raises(error, match=message):
        model.fit(X, y)


def test_a_loss_must_declare_that_it_takes_several_outputs(monkeypatch):
    monkeypatch.setattr(MLKR, "takes_multiple_outputs", False)
    with pytest.raises(IncompatibleError, match="mlkr loss takes one output"):
        MetricRegressor(loss="mlkr").fit(X, Y)


@pytest.mark.parametrize(
    ("y", "message"),
    [([["urgent", "new"], []], "'new'.*Fit again"), (np.zeros((2, 2)), r"expected \(2, 3\)")],
)
def test_add_rejects_other_tags_and_changes_nothing(tagger, y, message):
    with pytest.raises(DataError, match=message):
        tagger.add(X[:2], y)
    assert len(tagger.label_trust_) == 200


def test_the_gaussian_process_enters_the_race_for_tags_on_sparse_rows():
    counts, y = make_multilabel_classification(300, 400, length=200, sparse=True, random_state=0)
    model = MetricClassifier(selector="holdout").fit(counts[:200], y[:200])
    incumbent = next(trial for trial in model.race_ if trial["outcome"] == "incumbent")
    assert incumbent["preset"] == "wide_gaussian_process"
    error = np.mean(np.square(model.predict_proba(counts[200:]) - y[200:]))
    assert error < y[200:].var(axis=0).mean()
