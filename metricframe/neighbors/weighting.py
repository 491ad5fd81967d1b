"""The ways to weight a query's neighbors, and the targets that they average."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe.kernel import Indices, Matrix, Vector

MAX_COORDINATE = 1e15
"""Coordinates are clipped here, since float32 must hold the sum of their squares."""
CUTOFF_FACTOR, CUTOFF_OFFSET = 1 + 1e-5, 1e-30
"""They move a cutoff slightly outward, so that samples tied with it keep a weight."""


@dataclass(frozen=True, order=True)
class NearestWeighting:
    """Each of the nearest samples is weighted by its margin to the first sample left out."""

    n_neighbors: int
    radius: float = inf
    """Samples that are this much further than the nearest one are left out too."""

    def rescale(self, ratio: float) -> NearestWeighting:
        """Return the same weighting for an embedding that is `ratio` times as large."""
        return NearestWeighting(self.n_neighbors, self.radius * ratio)

    def compute_kernel(self, distances: Matrix) -> Matrix:
        """Weight the sorted distances to each query's `n_neighbors + 1` nearest samples."""
        cutoffs = np.minimum(distances[:, -1:], distances[:, :1] + self.radius)
        return (cutoffs * CUTOFF_FACTOR + CUTOFF_OFFSET - distances).clip(0)


@dataclass(frozen=True, order=True)
class GaussianWeighting:
    """Every sample is weighted by `exp(−distance² / bandwidth)`."""

    bandwidth: float

    def rescale(self, ratio: float) -> GaussianWeighting:
        return GaussianWeighting(self.bandwidth * ratio**2)

    def compute_kernel(self, distances: Matrix) -> Matrix:
        """Weight sorted distances, relative to each query's nearest sample."""
        return np.exp((distances[:, :1] ** 2 - distances**2) / self.bandwidth)


@dataclass(frozen=True, order=True)
class KrigingWeighting:
    """The weights of a Gaussian process on the nearest samples. It takes classes only."""

    n_neighbors: int
    exponent: float
    """Each class's total is raised to this power, since such totals are underconfident."""

    def rescale(self, ratio: float) -> KrigingWeighting:
        return self  # Its length scale is each query's own cutoff.


type Weighting = NearestWeighting | GaussianWeighting | KrigingWeighting


@dataclass(frozen=True, eq=False)
class WeightedTargets:
    """The target and the weight of each reference sample."""

    labels: Indices
    weights: Vector
    n_classes: int
    standardized: Vector | None = None
    """Regression targets, 2-D for several outputs. Each output then counts as a class."""
    center: Vector | float = 0.0
    scale: Vector | float = 1.0

    @classmethod
    def from_regression_targets(cls, y: NDArray[Any], weights: Vector) -> WeightedTargets:
        """Standardize `y`, so that it loses no precision in float32."""
        center = np.median(y, axis=0)
        deviations = np.abs(y - center)
        scale = np.median(deviations, axis=0)
        scale = np.where(scale > 0, scale, deviations.max(axis=0))
        scale = np.where(scale > 0, scale, 1)
        standardized = ((y - center) / scale).clip(-MAX_COORDINATE, MAX_COORDINATE)
        return cls(np.zeros(len(y), np.intp), weights, scale.size, standardized, center, scale)

    def restore_units(self, averages: Matrix) -> Matrix:
        """Convert averages of standardized targets to the targets' own units, by output."""
        return self.center + self.scale * averages.astype(float)

    @property
    def base_rates(self) -> Vector:
        """The fraction of the weight in each class."""
        return np.bincount(self.labels, self.weights, self.n_classes) / self.weights.sum()

    @property
    def values(self) -> Vector:
        """What each sample adds to its class's total, per unit of the kernel."""
        return self.weights if self.standardized is None else self.weights * self.standardized


def compute_squared_radius(embedding: Matrix) -> float:
    """Return the scale of an embedding: the median squared length of its centered rows."""
    lengths = np.einsum("ij,ij->i", embedding, embedding, dtype=float)
    return float(np.median(lengths) or lengths.mean() or 1)


def to_float32(embedding: Matrix) -> Matrix:
    """Convert to float32, clipping coordinates whose squares would overflow."""
    if max(embedding.max(initial=0), -embedding.min(initial=0)) > MAX_COORDINATE:
        embedding = embedding.clip(-MAX_COORDINATE, MAX_COORDINATE)
    return embedding.astype(np.float32, copy=False)


def smooth_probabilities(fractions: Matrix, smoothing: float, base_rates: Vector) -> Matrix:
    """Mix class fractions with the base rates."""
    probabilities = (1 - smoothing) * fractions + smoothing * base_rates
    return probabilities / probabilities.sum(axis=-1, keepdims=True)
