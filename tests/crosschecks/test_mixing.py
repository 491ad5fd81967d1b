"""A change of method is a change of one word."""

import json

import numpy as np
import pytest

from metricframe import MetricLearner, from_config
from metricframe.kernel import IncompatibleError
from support.methods import LOSS_FORMS, REGULARIZER_FORMS, junk_rows, vote_accuracy

X, y = junk_rows(90)
EUCLIDEAN = vote_accuracy(np.asarray, X, y)


def table(header, settings):
    return "\n".join([header, *(f"{key} = {json.dumps(value)}" for key, value in settings.items())])


@pytest.mark.parametrize("regularizer", REGULARIZER_FORMS)
@pytest.mark.parametrize("loss", LOSS_FORMS)
def test_each_pairing_from_a_config_clearly_beats_euclidean(loss, regularizer, tmp_path):
    # One scale for all columns, so that the metric alone has to discount the junk.
    common = {"scale": "common", "robust": False, "selector": "holdout"}
    parts = [table("[[regularizer]]", part) for part in REGULARIZER_FORMS[regularizer]]
    config = tmp_path / "run.toml"
    config.write_text("\n".join([table("", common), table("[loss]", LOSS_FORMS[loss]), *parts]))
    model = from_config(config)
    in_python = MetricLearner(LOSS_FORMS[loss], REGULARIZER_FORMS[regularizer], **common)
    assert model.get_params() == in_python.get_params()
    assert vote_accuracy(model.fit(X, y).transform, X, y) > EUCLIDEAN + 0.08
    assert model.converged_


@pytest.mark.parametrize(
    ("loss", "regularizer", "solver", "words"),
    [
        ("nca", "trace", "cvxpy", "loss is not convex.*Solvers that can: lbfgs, proximal"),
        ("lmnn", "gmd", "lbfgs", "convex bounds.*Solvers that can: em"),
        ("lmnn", "gmd", "subgradient", "inner='subgradient'.*Solvers that can: em"),
        ("itml", "fantope", "cvxpy", "inner='cvxpy'.*Solvers that can: em, proximal, subgradient"),
        ("lmnn", ["fantope", "l1"], "proximal", "Solvers that can: em"),
        ("lmnn", "frobenius", "em", "no term needs.*Solvers that can: lbfgs"),
        ("nca", "gmd", {"name": "em", "inner": "cvxpy"}, "inner solver, the loss is not convex"),
    ],
)
def test_a_solver_refuses_before_the_data_is_looked_at(loss, regularizer, solver, words):
    with pytest.raises(IncompatibleError, match=words):
        MetricLearner(loss, regularizer, solver=solver).fit(None, None)
