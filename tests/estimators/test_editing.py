"""`add` and `remove`, against the rows that should then be there."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.utils.class_weight import compute_sample_weight

import metricframe
from metricframe import MetricClassifier, MetricRegressor
from metricframe.kernel import DataError
from metricframe.model.archive.serialization import serialize

FAST_SETTINGS = {"alpha": 1, "scale": "standard", "trust": "all", "n_neighbors": 3}
LABELS = np.array(["aardvark", "bee", "cat", "dog", "hippopotamus"])


def make_rows(random, n_rows, classes, discrete=False):
    y = random.choice(classes, n_rows)
    X = random.normal(size=(n_rows, 3)) + 2 * y[:, None]
    return (X / 3).round() if discrete else X, LABELS[y]


def save_to_bytes(model, path):
    model.save(path / "model.npz")
    return (path / "model.npz").read_bytes()


@pytest.mark.parametrize("class_weight", [None, "balanced", {"bee": 3, "cat": 1, "dog": 0.5}])
@pytest.mark.parametrize("discrete", [False, True])
def test_random_edits_leave_the_expected_reference_set(class_weight, discrete, tmp_path):
    random = np.random.default_rng(0)
    X, y = make_rows(random, 60, [1, 2], discrete)
    X, y = np.r_[X, X[:9], X[:4]], np.r_[y, y[:9], y[:4]]
    model = MetricClassifier(**FAST_SETTINGS, class_weight=class_weight).fit(X, y)
    components, is_present = model.components_.copy(), np.ones(len(X), bool)
    for step in range(30):
        if step % 2:
            more, labels = make_rows(random, 4, range(5), discrete)
            model.add(more, labels)
            X, y, is_present = np.r_[X, more], np.r_[y, labels], np.r_[is_present, [True] * 4]
        else:
            rows = random.choice(np.flatnonzero(is_present), 6, replace=False)
            model.remove(rows)
            is_present[rows] = False
        if step % 7 == 0:
            save_to_bytes(model, tmp_path)
            model = metricframe.load(tmp_path / "model.npz") if step % 2 else deepcopy(model)

        reference_set = model.model_.reference_set
        samples, embedded = model.row_voters_[is_present], model.transform(X[is_present])
        weights = compute_sample_weight(
            None if class_weight != "balanced" else "balanced", y[is_present]
        )
        if isinstance(class_weight, dict):
            weights = np.array([class_weight.get(label, 1) for label in y[is_present]], float)
        classes, labels = np.unique(y[is_present], return_inverse=True)
        assert model.classes_.tolist() == classes.tolist()
        assert is_present[reference_set.first_rows].all()
        np.testing.assert_array_equal(reference_set.targets[samples], labels)
        np.testing.assert_allclose(model.embedding_[samples], embedded, atol=1e-5)
        np.testing.assert_allclose(reference_set.weights, np.bincount(samples, weights))
        np.testing.assert_allclose(model.base_rates_, np.bincount(labels, weights) / weights.sum())
        distances, found = model.kneighbors(X, 1)
        brute = cdist(model.transform(X), model.transform(X))
        np.testing.assert_allclose(distances[:, 0], brute[:, is_present].min(axis=1), atol=1e-5)
        np.testing.assert_allclose(distances[:, 0], brute[range(len(X)), found[:, 0]], atol=1e-5)
    np.testing.assert_array_equal(model.components_, components)


@pytest.fixture
def fitted_on_frame():
    X, y = make_rows(np.random.default_rng(0), 90, [1, 2, 4])
    frame = pd.DataFrame(X, index=[f"person-{number:02}" for number in range(90)])
    return MetricClassifier(**FAST_SETTINGS).fit(frame, y), frame, y


def test_a_new_class_is_predicted_and_a_removed_one_never(fitted_on_frame):
    model, frame, y = fitted_on_frame
    model.add(frame[:9].rename(index=str.upper) - 20, ["aardvark"] * 9)
    assert set(model.predict(frame[:9] - 20.1)) == {"aardvark"}
    assert model.kneighbors(frame[:1] - 20, 1, False).item() == 90
    assert model.kneighbors(frame[:1] - 20, 1, False, names=True).item() == "PERSON-00"
    model.remove(frame.index[y == "hippopotamus"], names=True)
    assert model.classes_.tolist() == ["aardvark", "bee", "cat"]
    assert model.predict_proba(frame).shape == (90, 3)


def test_a_removed_row_is_gone_from_the_file_and_from_a_pickle(fitted_on_frame, tmp_path):
    model, frame, y = fitted_on_frame
    rows = np.flatnonzero(y == "hippopotamus")
    traces = [model.embedding_[rows[0]].tobytes(), model.embedding_[rows[-1]].tobytes()]
    traces += [word.encode("utf-32-le") for word in ("hippopotamus", frame.index[rows[0]])]
    assert all(trace in save_to_bytes(model, tmp_path) for trace in traces)
    model.remove(rows)
    assert not any(
        trace in save_to_bytes(model, tmp_path) + pickle.dumps(model) for trace in traces
    )
    assert np.isnan(model.label_trust_[rows]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model, X: model.add(X[:2], ["new"]), "but there are 2 rows"),
        (lambda model, X: model.add(X[:2], [1, 2]), "labels such as 1"),
        (lambda model, X: model.add(X[:2], ["new", None]), "missing"),
        (lambda model, X: model.add(X[:2] * np.inf, ["new"] * 2), "infinite"),
        (lambda model, X: model.add(X[:2], ["new"] * 2, [1, -1]), ">= 0"),
        (lambda model, X: model.add(X[:2], ["new"] * 2, names=["one"]), "names has shape"),
        (lambda model, X: model.remove([1, 90]), "no row 90"),
        (lambda model, X: model.remove([1, -1]), "no row -1"),
        (lambda model, X: model.remove([1, 0]), "Row 0 has been removed"),
        (lambda model, X: model.remove([True, False]), "integers"),
        (lambda model, X: model.remove(["person-01"]), "names=True"),
        (lambda model, X: model.remove(["person-01", "x"], names=True), "No row is named 'x'"),
        (lambda model, X: model.remove(range(1, 90)), "every row"),
    ],
)
def test_bad_input_changes_nothing(fitted_on_frame, change, message):
    model, frame, _ = fitted_on_frame
    before = deepcopy(model.remove(0))
    with pytest.raises(DataError, match=message):
        change(model, frame)
    np.testing.assert_equal(serialize(model.model_), serialize(before.model_))


def test_edits_reuse_the_buffer(fitted_on_frame):
    model, frame, y = fitted_on_frame
    buffers = [model.add(frame[:1], y[:1]).remove(row).embedding_.base for row in range(40)]
    assert len({id(buffer) for buffer in buffers}) == 1


def test_the_regressor_predicts_from_the_current_rows():
    X = np.random.default_rng(0).normal(size=(80, 3))
    model = MetricRegressor(**FAST_SETTINGS).fit(X, X[:, 0])
    before = model.predict(X + 9)
    model.add(X[:5] + 9, np.full(5, 77.0))
    np.testing.assert_allclose(model.predict(X + 9), 77, rtol=1e-5)
    np.testing.assert_allclose(model.remove(range(80, 85)).predict(X + 9), before)
