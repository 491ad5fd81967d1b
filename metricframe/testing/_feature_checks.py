"""The contract check for feature maps."""

from typing import Any

import numpy as np

from metricframe.kernel import MIXED, FeatureData
from metricframe.model.archive.packing import pack, unpack
from metricframe.testing._component_checks import _checked_settings
from metricframe.testing._term_checks import require


def check_features(spec: Any) -> None:
    """Check a feature map on categories and missing values, with each kind of target."""
    feature_map = _checked_settings("features", spec)
    generator = np.random.default_rng(0)
    X = np.c_[generator.normal(size=(60, 2)), generator.integers(3, size=60)]
    targets = None, (X[:, 0] > 0).astype(int), X[:, 0] ** 2
    X[::7, 1:] = np.nan
    for target in targets:
        rows = X.copy()
        fitted = feature_map.fit(FeatureData(rows, np.array([False, False, True]), target))
        features = fitted.transform(rows)
        require(np.array_equal(rows, X, equal_nan=True), "the map modified X")
        require(type(fitted) is feature_map.fitted_type, "fit did not return its fitted_type")
        require(bool(np.isfinite(features).all()), "the features are not finite")
        require(features.shape == (len(X), len(fitted.sources)), "sources has the wrong length")
        require(np.allclose(fitted.transform(X[:1]), features[:1]), "rows are not independent")
        changed = (fitted.transform(np.c_[X[::-1, 0], X[:, 1:]]) != features).any(axis=0)
        require(set(fitted.sources[changed]) <= {0, MIXED}, "sources names the wrong columns")
        arrays: dict[str, Any] = {}
        loaded = fitted.from_dict(unpack(pack(fitted.to_dict(), "features", arrays), arrays))
        require(np.array_equal(loaded.transform(X), features), "from_dict does not invert to_dict")
