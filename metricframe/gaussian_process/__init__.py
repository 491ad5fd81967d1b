"""Gaussian processes on an embedding: the kernel, likelihoods and posteriors that plugins share."""

from metricframe.gaussian_process.evidence import BatchCovariance, BatchGradient
from metricframe.gaussian_process.fit import GaussianProcessFit, fit_gaussian_process
from metricframe.gaussian_process.isotropic import IsotropicFit, fit_isotropic
from metricframe.gaussian_process.likelihoods import (
    GaussianLikelihood,
    Moments,
    Sites,
    SoftmaxLikelihood,
)
from metricframe.gaussian_process.matern import Matern
from metricframe.gaussian_process.observations import (
    ClassTargets,
    RegressionTargets,
    differentiate_batch,
    encode_observations,
)
from metricframe.gaussian_process.process import GaussianProcess

__all__ = [
    "BatchCovariance",
    "BatchGradient",
    "ClassTargets",
    "GaussianLikelihood",
    "GaussianProcess",
    "GaussianProcessFit",
    "IsotropicFit",
    "Matern",
    "Moments",
    "RegressionTargets",
    "Sites",
    "SoftmaxLikelihood",
    "differentiate_batch",
    "encode_observations",
    "fit_gaussian_process",
    "fit_isotropic",
]
