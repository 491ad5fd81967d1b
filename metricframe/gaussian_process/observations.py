"""Training targets on the latent scale, with their likelihood as a function of one parameter."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from metricframe.gaussian_process.evidence import BatchCovariance, BatchGradient
from metricframe.gaussian_process.inference import RowSource
from metricframe.gaussian_process.likelihoods import GaussianLikelihood, Moments, SoftmaxLikelihood
from metricframe.gaussian_process.matern import Matern
from metricframe.gaussian_process.targets import IndicatorTransform, TargetTransform
from metricframe.kernel import Amounts, Indices, Labels, Matrix, Vector

INITIAL_VARIANCES = np.array([0.1, 0.6, 0.3])
"""Those of the three Matérn kernels, as fractions of the squared `amplitude`."""
INITIAL_NOISE, MIN_NOISE = 0.2, 1e-4
"""Variances, as fractions of the target's."""
INITIAL_FLIP_LOGIT = -2.0


@dataclass(frozen=True, eq=False)
class _Observations:
    targets: Matrix
    weights: Vector

    amplitude: ClassVar[float]
    """The typical standard deviation of the latent function."""

    def build_kernel(self, log_variances: Vector) -> Matern:
        """The kernel whose variances are the initial ones times `exp(log_variances)`."""
        return Matern(self.amplitude**2 * INITIAL_VARIANCES * np.exp(log_variances))


@dataclass(frozen=True, eq=False)
class RegressionTargets(_Observations):
    """The parameter is the logarithm of the noise variance over its initial value."""

    transform: TargetTransform

    amplitude = 1.0

    @classmethod
    def encode(cls, y: Matrix, weights: Vector, X: RowSource, state: Mapping[str, Any]) -> Self:
        """Transform `y` as the fit with this `state` did, or else as suits `y` and the rows `X`."""
        is_indicator, y = y.ndim == 2 and y.dtype.kind != "f", y.reshape(len(weights), -1)
        transform: TargetTransform
        if is_indicator:
            transform = IndicatorTransform.fit(y, X)
        elif "target_power" in state:
            transform = TargetTransform(state["target_power"], *state["target_transform"])
        else:
            transform = TargetTransform.fit(y, X)
        return cls(transform.apply(y), weights, transform)

    def build_likelihood(self, parameter: float) -> GaussianLikelihood:
        """The likelihood at this value of the parameter."""
        noise = MIN_NOISE + INITIAL_NOISE * float(np.exp(parameter))
        return GaussianLikelihood(noise, not isinstance(self.transform, IndicatorTransform))

    def differentiate(self, parameter: float, rows: Indices, gradient: BatchGradient) -> float:
        """The derivative of a batch's value in the parameter."""
        return INITIAL_NOISE * np.exp(parameter) * float(gradient.noise @ (1 / self.weights[rows]))

    def describe(self, parameter: float) -> dict[str, Any]:
        """The likelihood's entries in a fitted state."""
        power, *vectors = astuple(self.transform)[:5]
        noise = self.build_likelihood(parameter).noise
        return {
            "noise_variance": noise,
            "target_power": power,
            "target_transform": np.array(vectors),
        }


@dataclass(frozen=True, eq=False)
class ClassTargets(_Observations):
    """The parameter is the logit of the flip rate, less its initial value."""

    offsets: Vector

    amplitude = 1.5

    @classmethod
    def encode(cls, labels: Indices, weights: Vector, class_count: int) -> Self:
        """One-hot targets, and the log class frequencies as the prior mean."""
        targets = np.zeros((len(labels), max(2, class_count)), np.float32)
        targets[np.arange(len(labels)), labels] = 1
        return cls(targets, weights, np.log(weights @ targets + 0.5))

    def build_likelihood(self, parameter: float) -> SoftmaxLikelihood:
        """The likelihood at this value of the parameter."""
        flip_rate = 1 / (1 + np.exp(-INITIAL_FLIP_LOGIT - parameter))
        return SoftmaxLikelihood(self.offsets, float(flip_rate))

    def differentiate(self, parameter: float, rows: Indices, gradient: BatchGradient) -> float:
        """At a fixed point of EP, it is that of the labels' log probability under the cavities."""
        likelihood = self.build_likelihood(parameter)
        clean = likelihood.predict_clean(gradient.cavity)[0]
        observed = likelihood.add_flips(clean)
        derivatives = np.vecdot((1 / clean.shape[1] - clean) / observed, self.targets[rows])
        rate = likelihood.flip_rate
        return -rate * (1 - rate) * float(np.mean(self.weights[rows] * derivatives))

    def describe(self, parameter: float) -> dict[str, Any]:
        """The likelihood's entries in a fitted state."""
        return {"flip_rate": self.build_likelihood(parameter).flip_rate}


type Observations = RegressionTargets | ClassTargets


def encode_observations(
    data: Labels | Amounts, state: Mapping[str, Any] | None = None
) -> Observations:
    """Return the targets of a loss's `data`. `state` is as for `RegressionTargets.encode`."""
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    if isinstance(data, Labels):
        classes, labels = np.unique(data.y, return_inverse=True)
        return ClassTargets.encode(labels, weights, len(classes))
    return RegressionTargets.encode(data.y, weights, data.X, state or {})


def differentiate_batch(
    covariance: BatchCovariance,
    observations: Observations,
    parameter: float,
    rows: Indices,
    cavity: Moments,
) -> tuple[BatchGradient, float]:
    """Run EP on a batch from `cavity`. Returns its gradient, and that in the `parameter`."""
    likelihood = observations.build_likelihood(parameter)
    observed = observations.targets[rows], observations.weights[rows]
    sites, cavity = covariance.propagate(likelihood, *observed, cavity, likelihood.sweep_count)
    gradient = covariance.differentiate(sites, likelihood.count_outputs(observed[0], cavity))
    normalizer = likelihood.compute_normalizer(*observed, sites, gradient.cavity)
    gradient = gradient._replace(value=gradient.value + normalizer)
    gradient = gradient._replace(cavity=sites.include_duplicates(gradient.cavity, observed[1]))
    return gradient, observations.differentiate(parameter, rows, gradient)
