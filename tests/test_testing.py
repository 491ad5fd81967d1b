from dataclasses import dataclass, replace

import numpy as np
import pytest

from metricframe import testing
from metricframe.kernel import (
    Loss,
    PluginError,
    Selection,
    Selector,
    SettingError,
    installed,
)
from metricframe_plugins.losses.lmnn import LMNN
from metricframe_plugins.losses.pairs.ldml import LDML
from metricframe_plugins.regularizers.fantope import Fantope
from metricframe_plugins.regularizers.frobenius import Frobenius
from metricframe_plugins.regularizers.l1 import L1
from support.methods import PUSHES
from support.problems import Idler

REGISTERED = [(kind, name) for kind, names in installed().records.items() for name in names]


@pytest.mark.parametrize(("kind", "spec"), REGISTERED + [("loss", p) for p in PUSHES.values()])
def test_every_registered_component_keeps_its_contract(kind, spec):
    assert getattr(testing, f"check_{kind}")(spec) is None


def altered(base, **changes):
    """An instance of a picklable subclass that has these faults."""
    globals()["Altered"] = type("Altered", (base,), {"__module__": __name__, **changes})
    return globals()["Altered"]()


@pytest.mark.parametrize(
    ("base", "fault", "words"),
    [
        (Frobenius, {"value_and_gradient": lambda _, M: (np.vdot(M, M), M)}, "finite differences"),
        (Frobenius, {"value_and_gradient": lambda _, M: (0, np.triu(M))}, "not symmetric"),
        (Frobenius, {"prox": lambda _, V, step: V}, "leaves the cone"),
        (Frobenius, {"lower_bound": lambda _, c, G, weight: c}, "not a lower bound"),
        (Frobenius, {"cvxpy_form": L1.cvxpy_form}, "cvxpy_form disagrees"),
        (Frobenius, {"top_alpha": lambda _, reference: 0.0}, "top_alpha must be positive"),
        (L1, {"prox": lambda self, V, step: L1.prox(self, V, 2 * step)}, "not the minimiser"),
        (L1, {"fits_in_span": True}, "rotated"),
        (Fantope, {"convex": True}, "below a tangent"),
        (Fantope, {"majorise": lambda _, factor: Frobenius()}, "does not touch"),
    ],
)
def test_a_faulty_regularizer_is_caught(base, fault, words):
    with pytest.raises(AssertionError, match=words):
        testing.check_regularizer(altered(base, **fault))


@dataclass
class Scribbler(Loss):
    def bind(self, data):
        data.X[0] = 0
        return Frobenius()


@dataclass
class Leaker(Selector):
    def select(self, search):
        rows, path = np.arange(len(search.strata)), search.paths[-1]
        scores = search.score(path, [(rows[::2], rows[1::2])])
        return Selection(path[scores.argmax()], dict(zip(path, scores, strict=True)))


@pytest.mark.parametrize(
    ("component", "words"),
    [(Scribbler(), "changed the rows"), (Idler(), "and cvxpy"), (Leaker(), "both sides")],
)
def test_a_faulty_component_of_another_kind_is_caught(component, words):
    with pytest.raises(AssertionError, match=words):
        getattr(testing, f"check_{component.kind}")(component)


class Unweighted(LDML):
    def bind(self, data):
        return super().bind(replace(data, weights=None))


class SquaredWeights(LDML):
    def bind(self, data):
        return super().bind(
            data if data.weights is None else replace(data, weights=data.weights**2)
        )


class ShuffledWeights(LMNN):
    def bind(self, data):
        return super().bind(
            data if data.weights is None else replace(data, weights=data.weights[::-1])
        )


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (Unweighted, "change nothing"),
        (SquaredWeights, "two duplicates"),
        (ShuffledWeights, "reordered"),
    ],
)
def test_a_loss_that_misuses_weights_is_caught(loss, words):
    with pytest.raises(AssertionError, match=words):
        testing.check_loss(loss())


def test_a_loss_need_not_take_weights(monkeypatch):
    monkeypatch.setattr(Unweighted, "takes_weights", False)
    assert testing.check_loss(Unweighted()) is None


@pytest.mark.parametrize(
    ("words", "hint"), [(("pair",), "Did you mean 'pairs'"), ("pairs", "tuple")]
)
def test_a_wrong_supervision_is_reported_on_loading(words, hint, monkeypatch):
    monkeypatch.setattr(LDML, "supervision", words)
    with pytest.raises(PluginError, match=f"'ldml'.*{hint}"):
        installed().load("loss", "ldml")
    with pytest.raises(SettingError, match=hint):
        installed().create("loss", LDML())
