"""`features="kernel"`: the Nyström approximation of a Gaussian kernel."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from metricframe.kernel import (
    MIXED,
    DataError,
    FeatureData,
    FeatureMap,
    FittedFeatureMap,
    Indices,
    Matrix,
    Vector,
    check_number,
)
from metricframe.preprocessing.feature_maps.base import select_weighted_rows, transform_in_blocks
from metricframe.preprocessing.feature_maps.encoder import Linear, TableEncoder
from metricframe.preprocessing.scaling import Scaler
from metricframe.preprocessing.serialization import State, read_array

WIDTHS = (0.5, 0.25, 1.0)
"""The candidates for `width=None`."""
LANDMARK_COUNT = 200
"""Each landmark is one feature, and a solver step is cubic in the feature count."""
MEDIAN_SAMPLE_SIZE = 300
"""The 45,000 pairs of these rows estimate the median distance to within a few percent."""


@dataclass(frozen=True, eq=False)
class KernelFeatures(FittedFeatureMap):
    """Similarities to the landmarks, whitened so that dot products approximate the kernel."""

    name = "kernel"
    encoder: TableEncoder
    mean: Vector
    factors: Vector
    """They standardize the encoder's features and divide by the bandwidth."""
    landmarks: Matrix
    whitener: Matrix

    @property
    def sources(self) -> Indices:  # type: ignore[override]
        return np.full(len(self.landmarks), MIXED)

    def transform(self, X: Matrix) -> Matrix:
        landmark_squares = np.square(self.landmarks).sum(axis=1)

        def transform_block(rows: Matrix) -> Matrix:
            scaled = (self.encoder.transform(rows) - self.mean) * self.factors
            squares = np.square(scaled).sum(axis=1, keepdims=True) + landmark_squares
            squared_distances = (squares - 2 * scaled @ self.landmarks.T).clip(0)
            return np.exp(-squared_distances / 2) @ self.whitener.T

        return transform_in_blocks(transform_block, X, len(self.landmarks))

    @classmethod
    def from_dict(cls, state: State) -> Self:
        encoder = TableEncoder.from_dict(state["encoder"])
        width = len(encoder.sources)
        landmarks = read_array(state, "landmarks", float, None, width)
        return cls(
            encoder,
            read_array(state, "mean", float, width),
            read_array(state, "factors", float, width),
            landmarks,
            read_array(state, "whitener", float, len(landmarks), len(landmarks)),
        )


@dataclass
class Kernel(FeatureMap):
    """Nyström features of a Gaussian kernel.

    Args:
        width: The bandwidth, as a multiple of the median distance between rows. `None` searches.
    """

    fitted_type = KernelFeatures
    scale = "common"
    width: float | None = None

    def validate(self) -> None:
        if self.width is not None:
            check_number("width", self.width, ends="()")

    def list_candidates(self) -> list[Self]:
        return [self] if self.width else [replace(self, width=width) for width in WIDTHS]

    def estimate_width(self, data: FeatureData) -> int:
        return min(LANDMARK_COUNT, len(data.X))

    def fit(self, data: FeatureData) -> KernelFeatures:
        from scipy.spatial.distance import pdist
        from sklearn.kernel_approximation import Nystroem

        X, _, _ = select_weighted_rows(data)
        encoder = Linear().fit(FeatureData(X, data.categorical))
        encoded = encoder.transform(X)
        scaler = Scaler.fit(encoded, "standard", drop_outliers=True)
        factors = np.where(encoder.indicators, 1, scaler.factors)
        standardized = (encoded - scaler.mean) * factors

        sample = np.random.default_rng(data.seed).permutation(len(X))[:MEDIAN_SAMPLE_SIZE]
        distances = pdist(standardized[sample])
        if not distances.any():
            raise DataError("Nearly all rows are equal, so the kernel's bandwidth is undefined.")
        bandwidth = (self.width or WIDTHS[0]) * np.median(distances[distances > 0])
        # scikit-learn accepts only 32-bit seeds.
        count, seed = min(LANDMARK_COUNT, len(X)), data.seed % 2**32
        nystroem = Nystroem(gamma=0.5, n_components=count, random_state=seed)
        nystroem.fit(standardized / bandwidth)
        return KernelFeatures(
            encoder, scaler.mean, factors / bandwidth, nystroem.components_, nystroem.normalization_
        )
