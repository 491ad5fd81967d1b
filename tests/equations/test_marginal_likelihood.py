import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from metricframe.gaussian_process import (
    BatchCovariance,
    GaussianLikelihood,
    Matern,
    Moments,
    SoftmaxLikelihood,
)
from metricframe.kernel import Amounts, Labels
from metricframe_plugins.losses.marginal_likelihood import MarginalLikelihood
from support.labelled import random_metric
from support.pairs import numeric_gradient

generator = np.random.default_rng(0)
X = generator.normal(size=(40, 3))
y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * generator.normal(size=40)


# --8<-- [start:value]
def test_the_value_is_scikit_learns_log_marginal_likelihood():
    variances, noise = np.array([0.2, 0.7, 0.4]), 0.1
    reference = kernels.DotProduct(sigma_0=1)
    for variance, nu in zip(variances, (0.5, 1.5, 2.5), strict=True):
        reference += variance * kernels.Matern(length_scale=np.sqrt(2 * nu), nu=nu)
    process = GaussianProcessRegressor(reference, alpha=noise, optimizer=None).fit(X, y)

    likelihood, targets = GaussianLikelihood(noise), y[:, None]
    sites = likelihood.compute_sites(targets, np.ones(40), likelihood.get_prior_cavity(targets))
    value = BatchCovariance(Matern(variances), X, X).differentiate(sites, 1).value
    expected = -process.log_marginal_likelihood_value_ / 40
    assert value + np.log(2 * np.pi) / 2 == pytest.approx(expected, abs=5e-3)


# --8<-- [end:value]


# --8<-- [start:gradient]
@pytest.mark.parametrize("data", [Amounts(X, y), Labels(X, np.digitize(y, [-0.5, 0.5]))])
def test_the_gradient_in_the_metric_matches_finite_differences(data):
    loss, M = MarginalLikelihood().bind(data), random_metric(3)
    assert loss.value_and_gradient(M)[1] == pytest.approx(numeric_gradient(loss, M), abs=1e-5)


# --8<-- [end:gradient]


# --8<-- [start:parameters]
def test_the_gradient_in_every_parameter_matches_finite_differences():
    weights, sources, groups = np.linspace(0.5, 1.5, 40), np.array([0, 0, 1]), np.array([0, 1, 0])
    data = Amounts(X, y, weights=weights, sources=sources, feature_groups=groups)
    loss = MarginalLikelihood().bind(data)
    run = loss.start_run(loss.start())
    point = run.initial + 0.2 * np.random.default_rng(1).normal(size=len(run.initial))
    expected = [
        (run.estimate_gradient(point + step, 0)[0] - run.estimate_gradient(point - step, 0)[0])
        / 0.02
        for step in 0.01 * np.eye(len(point))
    ]
    assert run.estimate_gradient(point, 0)[1] == pytest.approx(expected, abs=1e-3)


# --8<-- [end:parameters]


# --8<-- [start:classes]
@pytest.mark.parametrize(("mean", "variance"), [(0, 1), (1.5, 0.3), (-1, 2), (0.5, 6)])
def test_a_class_site_gives_the_mean_that_quadrature_gives(mean, variance):
    latent = np.linspace(-20, 20, 4001)
    cavity = norm.pdf(latent, mean, np.sqrt(variance))
    tilted = cavity * (0.9 * expit(np.sqrt(2) * latent) + 0.1 / 2)

    likelihood = SoftmaxLikelihood(offsets=np.zeros(2), flip_rate=0.1)
    moments = Moments(np.array([[mean]]), np.array([[variance]]))
    probability = likelihood.add_flips(likelihood.predict_clean(moments)[0])[0, 1]
    assert probability == pytest.approx(tilted.sum() / cavity.sum(), abs=0.015)

    value, noise = likelihood.compute_sites(np.array([[0, 1]]), np.ones(1), moments)
    posterior_mean = (mean / variance + value / noise) / (1 / variance + 1 / noise)
    expected = latent @ tilted / tilted.sum()
    assert posterior_mean.item() == pytest.approx(expected, abs=0.05 * np.sqrt(variance))


# --8<-- [end:classes]


# --8<-- [start:outliers]
def test_an_outlier_has_less_influence_the_further_out_it_lies():
    targets, cavity = np.array([[3.0], [30], [300]]), Moments(np.zeros((3, 1)), np.zeros((3, 1)))
    values, noise = GaussianLikelihood(noise=1).compute_sites(targets, np.ones(3), cavity)
    assert (values / noise).ravel() == pytest.approx([3, 16 / 30, 16 / 300])


# --8<-- [end:outliers]
