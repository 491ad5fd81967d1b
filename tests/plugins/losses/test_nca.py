import numpy as np
import pytest
from sklearn.datasets import load_digits

from metricframe_plugins.losses import nca
from support.labelled import one_solve


def test_a_narrow_fit_is_as_good_as_one_on_every_pair():
    X, y = (part[:600] for part in load_digits(return_X_y=True))
    rough, exact = (
        one_solve(loss="nca", n_components=2, tol=tol).fit(X, y) for tol in (3e-3, 9e-5)
    )
    assert rough.objective_ == pytest.approx(exact.objective_, abs=0.05)


def test_restart_escapes_a_saturated_softmax(monkeypatch):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(300, 6))
    y = X[:, 0] * X[:, 1] + 0.3 * generator.normal(size=300) > 0
    objective = one_solve(loss="nca").fit(X, y).objective_
    monkeypatch.setattr(nca, "RESTART_SCALE", None)
    assert objective < one_solve(loss="nca").fit(X, y).objective_ - 0.02
