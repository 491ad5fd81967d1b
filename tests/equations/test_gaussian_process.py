import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from metricframe.gaussian_process import Matern, Sites
from metricframe.gaussian_process.inference import BlockCovariance, Layout
from metricframe.gaussian_process.partition import Partition
from metricframe.gaussian_process.posterior import Posterior
from metricframe.gaussian_process.targets import TargetTransform
from metricframe.predictors.intervals import Forecast, IntervalModel

generator = np.random.default_rng(0)
Z, queries = generator.normal(size=(2, 120, 3)).astype(np.float32)
y = np.sin(2 * Z[:, :1]) + Z[:, 1:2] + 0.2 * generator.normal(size=(120, 1))
KERNEL, SITES = Matern(np.array([0, 1.0, 0])), Sites(y, np.full((120, 1), 0.05))


def make_covariance(block_size, inducing_count, additive=None):
    partition, blocks = Partition.fit(Z, block_size, np.random.default_rng(0))
    layout = Layout(partition, blocks, np.arange(inducing_count))
    return BlockCovariance(KERNEL, Z, layout, additive)


def predict_latent(covariance):
    posterior = Posterior.from_inference(covariance, SITES, covariance.infer(SITES))
    return posterior.predict(Z.__getitem__, queries, len(covariance.layout.blocks) == 1)


# --8<-- [start:exact]
def test_one_block_gives_scikit_learns_posterior():
    reference = kernels.Matern(length_scale=np.sqrt(3), nu=1.5)
    process = GaussianProcessRegressor(reference, alpha=0.05, optimizer=None).fit(Z, y)
    mean, deviation = process.predict(queries, return_std=True)
    latent = predict_latent(make_covariance(block_size=120, inducing_count=0))
    assert latent.mean[:, 0] == pytest.approx(mean, abs=2e-3)
    assert latent.variance[:, 0] == pytest.approx(deviation**2, abs=2e-3)


# --8<-- [end:exact]


# --8<-- [start:blocks]
def test_blocks_and_inducing_rows_together_come_closest_to_the_exact_mean():
    exact = predict_latent(make_covariance(120, 0)).mean

    def measure_error(block_size, inducing_count):
        return np.std(predict_latent(make_covariance(block_size, inducing_count)).mean - exact)

    assert measure_error(30, 30) < 0.8 * min(measure_error(30, 0), measure_error(2, 30))


# --8<-- [end:blocks]


# --8<-- [start:held-out]
@pytest.mark.parametrize("group_count", [120, 40, 3])
def test_held_out_moments_are_those_of_conditioning_on_the_other_groups(group_count):
    covariance, peers = make_covariance(30, 10, additive=Z), np.arange(120) % group_count
    K, features = np.zeros((120, 120)), np.zeros((120, 13))
    for block, rows in enumerate(covariance.layout.blocks):
        features[rows], K[np.ix_(rows, rows)] = covariance.get_prior(block)
    K += features @ features.T

    mean, variance = covariance.infer(SITES, peers=peers).held_out
    for row in range(0, 120, 17):
        others = peers != peers[row]
        gain = np.linalg.solve(K[others][:, others] + 0.05 * np.eye(others.sum()), K[others, row])
        assert mean[row] == pytest.approx(gain @ y[others], abs=5e-3)
        assert variance[row] == pytest.approx(K[row, row] - gain @ K[others, row], abs=2e-3)


# --8<-- [end:held-out]


# --8<-- [start:mean]
def test_the_inverse_transform_preserves_the_mean_of_lognormal_targets():
    log_median, noise = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    targets = np.exp(log_median + noise)
    transform = TargetTransform.fit(targets, log_median, power=0.0)
    latent = transform.apply(np.exp(log_median))
    transform = transform.calibrate_mean(transform.apply(targets), latent, np.ones(20_000))
    assert transform.compute_mean(latent) == pytest.approx(np.exp(log_median + 0.5), rel=0.05)


# --8<-- [end:mean]


# --8<-- [start:intervals]
def test_intervals_cover_both_the_quiet_and_the_noisy_region():
    generator = np.random.default_rng(0)
    rows, new_rows = generator.uniform(-1, 1, size=(2, 2000, 1))
    residuals, new_residuals = np.exp([rows[:, 0], new_rows[:, 0]]) * generator.normal(
        size=(2, 2000)
    )
    model = IntervalModel.fit(Forecast(rows, np.zeros(2000)), residuals, np.ones(2000))
    lower, upper = model.predict(Forecast(new_rows, np.zeros(2000)), coverage=0.9).T
    is_covered = (lower < new_residuals) & (new_residuals < upper)
    for region in new_rows[:, 0] < -0.5, new_rows[:, 0] > 0.5:
        assert is_covered[region].mean() == pytest.approx(0.9, abs=0.04)


# --8<-- [end:intervals]
