"""What holds for every feature map."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from metricframe.kernel import DataError, FeatureData, SettingError
from metricframe.model.archive.packing import pack, unpack
from metricframe.preprocessing.feature_maps import (
    CurveMap,
    Linear,
    Transformer,
    create_feature_map,
    load_feature_map,
    serialize_feature_map,
)
from support.mixed import CATEGORICAL, mixed_table

X, REGRESSION_TARGETS = mixed_table(200)
LABELS = np.digitize(REGRESSION_TARGETS, [1, 2.5])


def fit_map(feature_map, *arguments):
    return feature_map.fit(FeatureData(*arguments))


SAVED = {
    name: partial(fit_map, create_feature_map(name)) for name in ("linear", "curves", "kernel")
}
FITS = SAVED | {"transformer": partial(fit_map, Transformer(PCA(3)))}
TARGETS = {"none": None, "classes": LABELS, "amounts": REGRESSION_TARGETS}


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_features_are_finite_and_the_same_row_by_row(fit, target):
    training = X.copy()
    fitted = fit(training, CATEGORICAL, target)
    new = np.vstack([mixed_table(1100, seed=1)[0], np.full(6, np.nan), np.full(6, 1e30)])
    features = fitted.transform(new)
    assert np.isfinite(features).all()
    assert features.shape[1] == len(fitted.sources)
    assert_allclose(fitted.transform(new[1050:1051]), features[1050:1051], atol=1e-9)
    assert_array_equal(training, X)
    with pytest.raises(DataError, match="5 columns, but the model expects 6"):
        fitted.transform(new[:, :5])


@pytest.mark.parametrize("fit", [SAVED["linear"], SAVED["curves"]])
def test_a_feature_moves_only_with_its_source(fit):
    fitted = fit(X, CATEGORICAL, LABELS)
    for column in range(4):
        changed = X.copy()
        changed[:, column] = X[::-1, column]
        moved = (fitted.transform(changed) != fitted.transform(X)).any(axis=0)
        assert set(fitted.sources[moved]) - {-1} == {column}


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("fit", [SAVED["linear"], SAVED["curves"]])
def test_an_integer_weight_equals_that_many_duplicates(fit, target):
    counts = np.random.default_rng(0).integers(4, size=len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    weighted = fit(X, CATEGORICAL, target, counts.astype(float))
    repeated = fit(X[rows], CATEGORICAL, None if target is None else target[rows])
    assert_allclose(weighted.transform(X), repeated.transform(X), atol=0.01)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("fit", SAVED.values(), ids=SAVED)
def test_a_loaded_map_gives_the_same_features(fit, target):
    fitted, stored = fit(X, CATEGORICAL, target), {}
    loaded = load_feature_map(
        unpack(pack(serialize_feature_map(fitted), "features", stored), stored)
    )
    assert_array_equal(loaded.transform(X), fitted.transform(X))


@pytest.mark.parametrize("fit", SAVED.values(), ids=SAVED)
def test_corruption_of_any_saved_array_is_detected(fit):
    stored = {}
    packed = pack(serialize_feature_map(fit(X, CATEGORICAL, LABELS)), "features", stored)
    for name, array in stored.items():
        for corrupted in array * np.nan, array[..., :-1]:
            with pytest.raises(ValueError, match="of its features"):
                load_feature_map(unpack(packed, stored | {name: corrupted}))


def test_loading_and_transforming_need_no_scikit_learn():
    maps = [serialize_feature_map(fit(X, CATEGORICAL, LABELS)) for fit in SAVED.values()]
    program = (
        "import pickle, sys; from metricframe.preprocessing.feature_maps "
        "import load_feature_map\n"
        "X, maps = pickle.load(sys.stdin.buffer)\n"
        "print([len(load_feature_map(data).transform(X)) for data in maps], "
        "'sklearn' in sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps((X, maps)), capture_output=True
    )
    assert run.stdout.strip() == b"[200, 200, 200] False"


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    arrays(float, (8, 3), elements=st.sampled_from([np.nan, 0, 1, 2, 3, 1e18])),
    arrays(int, 8, elements=st.integers(0, 3)),
    st.sampled_from([int, float]),
)
def test_any_tiny_table_gives_finite_curves(values, target, kind):
    values[:2, 0] = 0, 1
    fitted = CurveMap().fit(
        FeatureData(values, np.array([False, False, True]), target.astype(kind))
    )
    assert np.isfinite(load_feature_map(serialize_feature_map(fitted)).transform(values)).all()


def test_a_transformer_is_cloned_and_given_the_target():
    own = LinearDiscriminantAnalysis()
    encoded = fit_map(Linear(), X, CATEGORICAL).transform(X)
    fitted = fit_map(Transformer(own), X, CATEGORICAL, LABELS)
    assert not hasattr(own, "classes_")
    assert_allclose(fitted.transform(X), own.fit_transform(encoded, LABELS))
    with pytest.raises(DataError, match=r"LinearDiscriminantAnalysis cannot be saved.*pickle"):
        serialize_feature_map(fitted)
    with pytest.raises(SettingError, match="features is a list"):
        Transformer([]).validate()


@pytest.mark.parametrize(
    "transformer",
    [GaussianRandomProjection(2), StandardScaler(copy=False), KBinsDiscretizer(strategy="uniform")],
)
def test_random_in_place_and_sparse_transformers_are_deterministic(transformer):
    rows = X[:, :2].copy()
    fit = partial(fit_map, Transformer(transformer), rows, np.zeros(2, bool))
    assert_array_equal(fit().transform(rows), fit().transform(rows))
    assert_array_equal(rows, X[:, :2])
