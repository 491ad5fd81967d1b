"""The equations of the guide to several outputs, and of the isotropic loss."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal
from sklearn.metrics import f1_score, r2_score

from metricframe.gaussian_process.platt import fit_platt_scaling
from metricframe.kernel import Amounts
from metricframe.metrics.regression import estimate_r2
from metricframe.metrics.tags import count_tag_outcomes, estimate_micro_f1
from metricframe_plugins.losses.isotropic import Isotropic
from metricframe_plugins.losses.mlkr import MLKR

generator = np.random.default_rng(0)
X = generator.normal(size=(80, 3))
Y = np.c_[np.sin(2 * X[:, 0]), np.cos(X[:, 1]) + X[:, 2]] + 0.3 * generator.normal(size=(80, 2))
STANDARDIZED = (Y - Y.mean(axis=0)) / Y.std(axis=0)


# --8<-- [start:evidence]
def test_the_length_scale_maximizes_the_evidence():
    state = Isotropic().bind(Amounts(X, Y)).fitted_state(np.eye(3))
    first, second, third = state["signal_variances"]
    linear = (X - X.mean(axis=0)) * state["additive_scales"]

    def compute_evidence(inverse_length_scale):
        r = inverse_length_scale * cdist(X, X)
        K = (first + second * (1 + r) + third * (1 + r + r**2 / 3)) * np.exp(-r)
        K += linear @ linear.T + 1 + state["noise_variance"] * np.eye(80)
        return multivariate_normal(cov=K).logpdf(STANDARDIZED.T).sum()

    factors = [0.5, 0.7, 1, 1.4, 2]
    evidences = [compute_evidence(factor * state["inverse_length_scale"]) for factor in factors]
    assert factors[np.argmax(evidences)] == 1


# --8<-- [end:evidence]


# --8<-- [start:mlkr]
@pytest.mark.parametrize("error", ["squared", "huber"])
def test_mlkr_averages_over_outputs_and_has_the_right_gradient(error):
    term, factor = MLKR(error).bind(Amounts(X, Y)), generator.normal(size=(3, 3))
    if error == "squared":
        logits = -cdist(X @ factor.T, X @ factor.T, "sqeuclidean") - 1e9 * np.eye(80)
        mean_error = np.mean((softmax(logits, axis=1) @ STANDARDIZED - STANDARDIZED) ** 2)
        assert term.value(factor) == pytest.approx(np.log(mean_error + 1e-4) / 2, abs=1e-5)
    M, step = factor.T @ factor + np.eye(3), 1e-3 * np.array([[1, 2, 0], [2, -1, 1], [0, 1, 3]])
    high, low = (term.value_and_gradient(M + sign * step)[0] for sign in (1, -1))
    assert np.vdot(term.value_and_gradient(M)[1], step) == pytest.approx((high - low) / 2, rel=1e-2)


# --8<-- [end:mlkr]


# --8<-- [start:tags]
def test_platt_scaling_recovers_each_tag_s_logit():
    scores, expected = generator.random((4000, 3)), np.array([[8, 12, 5], [-4, -3, -4]])
    indicators = generator.random(scores.shape) < expit(scores * expected[0] + expected[1])
    assert fit_platt_scaling(scores, indicators, np.ones(4000)) == pytest.approx(expected, rel=0.15)


def test_pooled_scores_equal_scikit_learn_s():
    predictions, weights, peers = 0.7 * Y + 0.1, generator.random(80), np.arange(80)
    r2, _, by_output = estimate_r2(predictions, Y, weights, peers)
    expected = r2_score(Y, predictions, sample_weight=weights, multioutput="raw_values")
    assert (r2, *by_output) == pytest.approx((expected.mean(), *expected))
    f1 = estimate_micro_f1(*count_tag_outcomes(predictions, Y > 0), weights, peers)[0]
    assert f1 == pytest.approx(
        f1_score(Y > 0, predictions > 0.5, average="micro", sample_weight=weights)
    )


# --8<-- [end:tags]
