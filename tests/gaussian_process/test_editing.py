from copy import deepcopy

import numpy as np
import pytest

from metricframe import MetricClassifier, MetricRegressor, load
from metricframe.gaussian_process import inference

generator = np.random.default_rng(0)
X = generator.uniform(-2, 2, size=(2400, 3))
y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * generator.normal(size=2400)
TEST = slice(2000, None)


@pytest.fixture(scope="module")
def models():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inference, "BLOCK_ROWS", 130)
        patch.setattr(inference, "INDUCING_ROWS", 60)
        settings = {"predictor": "gaussian_process", "features": "linear"}
        repeated = np.r_[:2000, 0]
        yield {
            "predict": MetricRegressor(**settings).fit(X[repeated], y[repeated]),
            "predict_proba": MetricClassifier(**settings).fit(X[repeated], y[repeated] > 0),
        }


def get_posterior(model):
    return model.model_.predictor.process.posterior


def condition_again(model):
    model = deepcopy(model)
    model.model_.predictor.process = None
    return model


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_small_edits_keep_the_posterior_and_its_accuracy(models, method):
    model = deepcopy(models[method])
    targets = y if method == "predict" else y > 0

    def predict(each):
        return getattr(each, method)(X[TEST]).reshape(400, -1)[:, -1]

    before, inducing = predict(model), get_posterior(model).layout.inducing
    for row in np.setdiff1d(np.arange(1, 12), inducing)[:3]:
        model.remove([row]).add(X[2000 + row][None], targets[2000 + row][None])
    blocks = get_posterior(model).layout.blocks
    np.testing.assert_array_equal(np.sort(np.concatenate(blocks)), range(len(model.embedding_)))
    after, expected = predict(model), predict(condition_again(model))
    assert np.abs(after - before)[12:].mean() < np.abs(expected - before)[12:].mean()
    assert np.std(after - targets[TEST]) < 1.05 * np.std(before - targets[TEST])


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_removing_an_added_row_restores_the_predictions(models, method):
    model = deepcopy(models[method])
    before = getattr(model, method)(X[TEST])
    model.add(X[2000:2001], model.predict(X[2000:2001])).remove([2001])
    assert model.model_.predictor.process.drift == pytest.approx(0, abs=1e-3)
    assert getattr(model, method)(X[TEST]) == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("position", [1.5, 4])
def test_rows_that_contradict_the_model_have_their_full_effect(models, method, position):
    model, query = deepcopy(models[method]), np.array([[0.5, position, position]])
    for row in query + 0.05 * generator.normal(size=(20, 3)):
        model.add(row[None], [0.0 if method == "predict" else False])
    expected = getattr(condition_again(model), method)(query)
    assert getattr(model, method)(query) == pytest.approx(expected, abs=0.15)


def test_a_distant_row_does_not_spoil_its_block(models):
    model = condition_again(deepcopy(models["predict"]).add(1e7 * X[:1], y[:1]))
    assert np.std(model.predict(X[TEST]) - y[TEST]) < 0.2


def test_an_inducing_row_a_duplicate_or_a_large_edit_is_refitted_before_saving(models, tmp_path):
    inducing_row = get_posterior(models["predict"]).layout.inducing.max()
    for rows, sample_count in ([inducing_row], 1999), (range(100, 200), 1900), ([0], 2000):
        model = deepcopy(models["predict"]).remove(rows)
        assert model.model_.predictor.process is None
        model.save(tmp_path / "model.npz")
        loaded = load(tmp_path / "model.npz")
        assert len(get_posterior(loaded).dual) == sample_count
        assert np.std(loaded.predict(X[TEST]) - y[TEST]) < 0.3
