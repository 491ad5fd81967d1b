import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from metricframe.kernel import FeatureData
from metricframe.preprocessing.feature_maps import Kernel

NUMBERS = np.zeros(2, dtype=bool)


# --8<-- [start:kernel]
def test_dot_products_are_the_kernel_when_every_row_is_a_landmark():
    X = np.random.default_rng(0).normal(size=(40, 2)) * [1, 1000]
    distances = pdist(X / X.std(axis=0))
    kernel = np.exp(-(squareform(distances) ** 2) / (2 * (0.3 * np.median(distances)) ** 2))
    features = Kernel(width=0.3).fit(FeatureData(X, NUMBERS)).transform(X)
    assert features @ features.T == pytest.approx(kernel, abs=1e-6)
    # --8<-- [end:kernel]


# --8<-- [start:rings]
def test_one_direction_separates_two_rings():
    X, y = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    features = Kernel().fit(FeatureData(X[:300], NUMBERS)).transform(X)
    direction = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1).fit(
        features[:300], y[:300]
    )
    along = features[300:] @ direction.coef_[0]
    assert along[y[300:] == 0].max() < along[y[300:] == 1].min()
    # --8<-- [end:rings]
