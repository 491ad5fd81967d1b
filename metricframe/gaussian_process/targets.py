"""The power transform that takes regression targets to the scale of the latent function."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import expit

from metricframe.gaussian_process.inference import RowSource
from metricframe.gaussian_process.platt import fit_platt_scaling
from metricframe.kernel import Mask, Matrix, Vector
from metricframe.preprocessing.outliers import find_outlier_values

BULK_QUANTILES = 0.005, 0.995
"""Targets are clipped to these quantiles to estimate their skewness."""
MAX_SKEWNESS = {1.0: 0.5, 0.5: 2.0}
"""For each power, the skewness that may remain. Predictions are scored on the original scale,
where a stronger transform than needed costs accuracy."""
SCREENING_ROWS = 1000
"""The extreme targets, and the other targets, from which a ridge regression tells them apart."""
MIN_PREDICTED = 0.3
"""The leave-one-out prediction of being extreme from which a target counts as explained."""


@dataclass(frozen=True, eq=False)
class TargetTransform:
    """`((y + shift)^power − mean) / scale` for each output. Power 0 stands for the logarithm."""

    power: float
    shift: Vector
    mean: Vector
    scale: Vector
    mean_ratio: Vector
    """The mean of `y + shift` over the inverse transform of the latent mean."""

    @classmethod
    def fit(cls, y: Matrix, X: RowSource | None = None, power: float | None = None) -> Self:
        """Standardize the targets, ignoring extreme ones that the features `X` do not explain."""
        power = _choose_power(y) if power is None else power
        shift = np.zeros(y.shape[1])
        if power == 0:
            positive = np.where(y > 0, y, np.nan)
            shift = np.where(y.min(axis=0) > 0, 0, np.nanquantile(positive, 0.25, axis=0))
        raw = _raise_to(y + shift, power)
        is_extreme = find_outlier_values(raw).any(axis=1)
        if X is not None and is_extreme.any() and not is_extreme.all():
            raw = raw[~is_extreme | _find_predictable(X, is_extreme)]
        return cls(power, shift, *_compute_moments(raw), np.ones_like(shift))

    def apply(self, y: Matrix) -> Matrix:
        """From targets to latent values."""
        return (_raise_to(y + self.shift, self.power) - self.mean) / self.scale

    def invert(self, latent: Matrix) -> Matrix:
        """From latent values to targets."""
        raw = latent * self.scale + self.mean
        if self.power != 1:
            raw = raw.clip(0) ** (1 / self.power) if self.power else np.exp(raw)
        return raw - self.shift

    def compute_mean(self, latent: Matrix) -> Matrix:
        """The expected targets at these latent means."""
        return (self.invert(latent) + self.shift) * self.mean_ratio - self.shift

    def calibrate_mean(self, latent: Matrix, held_out: Matrix, weights: Vector) -> Self:
        """Set `mean_ratio` so that `held_out` predictions of `latent` keep the targets' mean."""
        observed, predicted = (weights @ (self.invert(z) + self.shift) for z in (latent, held_out))
        if self.power == 1 or not (observed * predicted > 0).all():
            return self
        return replace(self, mean_ratio=observed / predicted)


@dataclass(frozen=True, eq=False)
class IndicatorTransform(TargetTransform):
    """For tag indicators. They share a scale, and a tag's probability is logistic in its latent."""

    logistic: Matrix = field(default_factory=lambda: np.zeros((2, 1)))
    """The slope and the intercept of each tag's logit."""

    @classmethod
    def fit(cls, y: Matrix, X: RowSource | None = None, power: float | None = None) -> Self:
        rates, ones = y.mean(axis=0), np.ones(y.shape[1])
        return cls(1.0, 0 * ones, rates, (np.mean(rates * (1 - rates)) or 1) ** 0.5 * ones, ones)

    def compute_mean(self, latent: Matrix) -> Matrix:
        return expit((self.invert(latent) * self.logistic[0] + self.logistic[1]).clip(-30, 30))

    def calibrate_mean(self, latent: Matrix, held_out: Matrix, weights: Vector) -> Self:
        indicators = self.invert(latent) > 0.5
        return replace(self, logistic=fit_platt_scaling(self.invert(held_out), indicators, weights))


def _raise_to(values: Matrix, power: float) -> Matrix:
    if power == 1:
        return values
    positive = np.maximum(values, np.finfo(float).tiny)
    return positive**power if power else np.log(positive)


def _compute_moments(values: Matrix) -> tuple[Vector, Vector]:
    """Each column's mean and standard deviation, which is 1 for a constant column."""
    unit = np.abs(values).max(axis=0).clip(np.finfo(float).tiny)  # So that no square overflows.
    scale = (values / unit).std(axis=0) * unit
    return values.mean(axis=0), np.where(scale > 0, scale, 1)


def _choose_power(y: Matrix) -> float:
    """The mildest transform that leaves nonnegative targets with a moderate skewness."""
    if y.min() < 0 or not y.any(axis=0).all():
        return 1.0
    bulk = y.clip(*np.quantile(y, BULK_QUANTILES, axis=0, method="nearest"))
    for power, limit in MAX_SKEWNESS.items():
        raw = _raise_to(bulk, power)
        mean, scale = _compute_moments(raw)
        if np.mean(((raw - mean) / scale) ** 3) <= limit:
            return power
    return 0.0


def _find_predictable(X: RowSource, is_extreme: Mask) -> Mask:
    """The extreme rows that a ridge regression on the other rows' features expects to be so."""
    sides = np.flatnonzero(is_extreme), np.flatnonzero(~is_extreme)
    rows = np.concatenate([side[:: 1 + len(side) // SCREENING_ROWS] for side in sides])
    features, targets = np.c_[X[rows], np.ones(len(rows))], is_extreme[rows]
    gram = features.T @ features
    ridge = gram.diagonal() / 10 + 1e-9 * np.trace(gram)
    influence = np.linalg.solve(gram + np.diag(ridge), features.T)
    leverages = np.vecdot(features, influence.T)
    predicted = (features @ (influence @ targets) - leverages * targets) / (1 - leverages)
    is_predictable = np.zeros(len(is_extreme), bool)
    is_predictable[rows] = predicted > MIN_PREDICTED + targets.mean()
    return is_predictable
