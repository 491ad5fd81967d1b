"""The example plugin, installed as a stranger's would be: `pip install ./plugins/example`."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from metricframe import MetricLearner, crosscheck, from_config, load
from metricframe.kernel import DataError, installed
from support.methods import junk_rows, vote_accuracy

pytestmark = pytest.mark.skipif(
    not find_spec("metricframe_example") and os.environ.get("CI") != "true",
    reason="plugins/example is not installed",
)
X, y = junk_rows(90)


def test_its_four_components_run_by_name_from_a_config():
    model = from_config(Path(__file__).parents[2] / "plugins/example/run.toml")
    model.set_params(scale="common", robust=False).fit(X, y)
    assert model.solver_ == "conjugate"
    assert vote_accuracy(model.transform, X, y) > vote_accuracy(np.asarray, X, y) + 0.08


@pytest.mark.parametrize(("loss", "regularizer"), [("contrastive", "l21"), ("lmnn", "logdet")])
def test_a_value_and_a_gradient_are_enough_for_the_search(loss, regularizer):
    model = MetricLearner(loss, regularizer, selector="holdout", scale="common").fit(X, y)
    assert len(model.cv_results_["alpha"]) > 3
    assert vote_accuracy(model.transform, X, y) > vote_accuracy(np.asarray, X, y) + 0.08


@pytest.mark.parametrize(("loss", "kind"), [("ldml", "A"), ("contrastive", "C")])
def test_its_solver_passes_the_crosscheck(loss, kind):
    result = crosscheck(MetricLearner(loss, solver="conjugate"), X, y)
    assert (result.solver, result.kind, result.passed) == ("conjugate", kind, True)


def test_its_feature_map_is_saved_and_loaded_by_name(tmp_path, monkeypatch):
    model = MetricLearner(features={"name": "ranks", "n_quantiles": 9}, alpha=0.1).fit(X, y)
    assert model.feature_map_.quantiles.shape == (X.shape[1], 9)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").transform(X), model.transform(X))
    monkeypatch.delitem(installed().records["features"], "ranks")
    with pytest.raises(DataError, match="'ranks' is not registered: install the plugin"):
        load(tmp_path / "model.npz")
