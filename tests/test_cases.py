"""Inputs that break this kind of software, under default settings, for each loss on labels."""

from functools import cache
from math import inf

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from metricframe import MetricClassifier, MetricLearner
from support.labelled import accuracy, base

X, y = base()
pytestmark = [
    pytest.mark.parametrize("loss", ["lmnn", "itml", "nca"]),
    pytest.mark.filterwarnings("error"),
]


@cache
def floor(loss):
    """The base fit's accuracy, less sampling noise."""
    reached = accuracy(MetricLearner(loss).fit(X, y), X, y)
    assert reached > 0.85
    return reached - 0.04


def assert_sound(model):
    assert np.isfinite(model.components_).all()
    assert np.isfinite(model.objective_)
    assert model.feature_importances_.sum() == pytest.approx(1)


CHANGES = {
    "tiny": lambda X: X * 1e-6,
    "huge": lambda X: X * 1e6,
    "offset": lambda X: X + 1e9,
    "mixed units": lambda X: X * np.logspace(-6, 6, 6),
    "mixed, a useful one largest": lambda X: X * np.logspace(6, -6, 6),
    "a constant column": lambda X: np.c_[X, np.full(len(X), 0.1)],
    "a sum of two columns": lambda X: np.c_[X, X[:, 0] + X[:, 2]],
}


@pytest.mark.parametrize("change", CHANGES)
def test_units_and_redundant_columns_do_not_matter(loss, change):
    changed = CHANGES[change](X)
    model = MetricLearner(loss).fit(changed, y)
    assert accuracy(model, changed, y, CHANGES[change]) > floor(loss)
    assert (model.feature_importances_[-1] == 0) == (change == "a constant column")


def test_every_container_and_type_gives_the_float64_result(loss):
    whole = np.round(X * 8 + 128).clip(0, 255)
    frozen = whole.copy()
    frozen.flags.writeable = False
    forms = [whole.astype(dtype) for dtype in (np.uint8, np.int64, np.float32)]
    forms += [pd.DataFrame(whole), pl.DataFrame(whole), csr_array(whole), frozen]
    learner = MetricLearner(loss, selector="holdout")
    expected = learner.fit(whole.copy(), y).get_mahalanobis_matrix()
    for form in [*forms, np.asfortranarray(whole), whole]:
        assert learner.fit(form, y).get_mahalanobis_matrix() == pytest.approx(expected, rel=1e-6)
    assert np.array_equal(whole, frozen)
    assert np.array_equal(*(learner.fit(f, y).components_ for f in (X > 0, (X > 0) * 1.0)))


@pytest.mark.parametrize("column", [0, 4])
def test_one_wild_cell_does_not_matter(loss, column):
    wild = X.copy()
    wild[5, column] = 1e4
    assert accuracy(MetricLearner(loss).fit(wild, y), wild, y) > floor(loss)


@pytest.mark.parametrize("robust", [True, False])
def test_copies_of_a_row_are_never_on_both_sides(loss, robust):
    model = MetricLearner(loss, robust=robust).fit(X.repeat(4, axis=0), y.repeat(4))
    assert model.validation_["euclidean_accuracy"] < 0.92
    assert len(model.label_trust_) == 360
    assert not robust or accuracy(model, X, y) > floor(loss)


def test_equal_rows_with_different_labels_are_counted(loss):
    model = MetricLearner(loss).fit(np.r_[X, X[:3]], np.r_[y, (y[:3] + 1) % 3])
    assert_sound(model)
    assert model.n_conflicts_ == 6


def test_very_wide_and_very_narrow_rows_fit(loss):
    wide = np.c_[X[:30], np.random.default_rng(0).normal(size=(30, 194))]
    assert_sound(MetricLearner(loss, selector="holdout").fit(wide, y[:30]))
    assert_sound(MetricLearner(loss).fit(X[:, :1], y))


def test_labels_may_be_text_negative_or_sorted(loss):
    order = np.argsort(y)
    for names in np.array(["b", "a", "c"]), np.array([-1, 2, 1]):
        model = MetricLearner(loss).fit(X[order], names[y[order]])
        assert model.classes_.tolist() == sorted(names)
        assert accuracy(model, X, y) > floor(loss)


def test_classes_of_one_two_and_three_rows_leave_the_rest_alone(loss):
    extra = base(6, seed=5)[0] + np.array([0, 6, 0, 0, 0, 0])
    model = MetricLearner(loss).fit(np.r_[X, extra], np.r_[y, 3, 4, 4, 5, 5, 5])
    assert accuracy(model, X, y) > floor(loss)
    assert model.label_trust_[90:93].min() >= 0.5


@pytest.mark.parametrize("labels", [[0, 0, 1], [0, 1, 0, 1]])
def test_fewer_rows_than_folds_fit(loss, labels):
    model = MetricClassifier(loss).fit(X[: len(labels)], labels)
    assert_sound(model)
    assert set(model.predict(X)) <= {0, 1}


def test_trust_does_not_wipe_out_rare_classes(loss):
    many, labels = base(570)
    kept = (labels == 0) | (np.arange(570) < 15)
    model = MetricClassifier(loss).fit(many[kept], labels[kept])
    for rare in 1, 2:
        assert np.sum(model.label_trust_[labels[kept] == rare] >= 0.5) >= 3
        assert np.mean(model.predict(many[labels == rare]) == rare) > 0.2


def spoilt(value):
    changed = X.copy()
    changed[7, 2] = value
    return changed


@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [
        (X, y * 0, "only one class"),
        (X, np.arange(90), "its own class"),
        (X * 0 + 0.1, y, "Every column is constant"),
        (X, X[:, 0], "continuous"),
        (X, np.c_[y, y], "MultiOutputClassifier|Losses that can"),
        (spoilt(inf), y, "row 7, column 2"),
        (pd.DataFrame(spoilt(-inf), columns=list("abcdef")), y, "row 7, column 'c'.*infinite"),
        (X, np.where(np.arange(90) == 4, None, y.astype(str)), "missing.*row 4"),
        (X, y[1:], "90 rows"),
        (X[:0], y[:0], "0 sample"),
    ],
)
def test_nothing_to_learn_is_refused_with_its_cause(loss, rows, labels, cause):
    with pytest.raises(ValueError, match=cause):
        MetricLearner(loss).fit(rows, labels)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"loss": {"name": "lmnn", "mu": 5}}, r"mu must be a number in \(0, 1\]"),
        ({"loss": {"name": "lmnn", "n_neighbours": 5}}, "Did you mean 'n_neighbors'"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": [1, float("nan")]}, "alpha must be"),
        ({"regularizer": "frobenious"}, "Did you mean 'frobenius'"),
        ({"scale": "standart"}, "Did you mean 'standard'"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"max_iter": inf}, "max_iter must be"),
        ({"regularizer": "gmd", "solver": "lbfgs"}, "Solvers that can: em"),
    ],
)
def test_bad_settings_are_refused_before_the_data_is_looked_at(loss, settings, cause):
    with pytest.raises(ValueError, match=cause):
        MetricLearner(**{"loss": loss, **settings}).fit(None, None)


def test_infinity_works_where_it_has_a_meaning(loss):
    model = MetricLearner(loss, alpha=inf, max_dim=inf, scale="none").fit(X, y)
    assert model.get_mahalanobis_matrix() == pytest.approx(np.eye(6))


def test_stopping_early_is_reported(loss):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not MetricLearner(loss, alpha=1e-3, max_iter=2).fit(X, y).converged_


@pytest.mark.parametrize("alpha", ["auto", 0, 1])
def test_classes_with_no_impostors_fit_normally(loss, alpha):
    apart = X + 1000 * y[:, None]
    model = MetricClassifier(loss, alpha=alpha).fit(apart, y)
    assert model.converged_
    assert model.score(apart + 1, y) == 1


def test_importances_are_free_of_units(loss):
    wine, cultivars = load_wine(return_X_y=True)
    raw, scaled = (
        MetricLearner(loss, scale="standard", selector="holdout").fit(rows, cultivars)
        for rows in (wine, wine / wine.std(axis=0))
    )
    assert raw.feature_importances_ == pytest.approx(scaled.feature_importances_, abs=0.02)
    assert raw.feature_importances_[12] >= np.median(raw.feature_importances_)  # proline
