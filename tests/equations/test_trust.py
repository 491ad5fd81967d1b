import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from metricframe.label_noise.labels import LabeledRows, compute_posterior, pool_predictions
from metricframe.label_noise.predictors import create_discriminant_predictor
from metricframe.label_noise.rates import estimate_noise
from metricframe.label_noise.regression import audit_targets
from metricframe.label_noise.review import recalibrate, select_rows
from metricframe.label_noise.ridge import LeaveOneOutRidge


def simulate(shift, rates, row_count=20_000, seed=0):
    """Two balanced Gaussian classes: the class probabilities, the classes, and flipped labels."""
    generator = np.random.default_rng(seed)
    truth = generator.integers(2, size=row_count)
    probabilities = expit(shift * (generator.normal(size=row_count) + shift * (truth - 0.5)))
    labels = truth ^ (generator.random(row_count) < np.array(rates)[truth])
    return np.c_[1 - probabilities, probabilities], truth, labels


def assert_calibrated(probabilities, outcomes, tolerance):
    for low in 0, 0.25, 0.5, 0.75:
        rows = (low < probabilities) & (probabilities <= low + 0.25)
        assert outcomes[rows].mean() == pytest.approx(probabilities[rows].mean(), abs=tolerance)


# --8<-- [start:posterior]
def test_trust_is_the_fraction_of_such_labels_that_are_correct():
    classes, truth, labels = simulate(shift=2, rates=(0.2, 0.1))
    indices = np.arange(len(labels))
    rows = LabeledRows(labels, counts=np.ones(len(labels)), groups=indices, duplicates=indices)
    posterior = compute_posterior(classes, np.array([[0.8, 0.2], [0.1, 0.9]]), rows)
    assert_calibrated(posterior[indices, labels], labels == truth, tolerance=0.03)


# --8<-- [end:posterior]


# --8<-- [start:floor]
@pytest.mark.parametrize(
    ("shift", "rates", "expected"),
    [
        (1, (0, 0), 0),  # Overlap alone.
        (4, (0.1, 0.1), 0.1),
        (4, (0.3, 0.3), 0.3),
        (4, (0.2, 0), 0),  # A floor in one class may be a base rate.
    ],
)
def test_the_rate_is_the_floor_that_the_classes_share(shift, rates, expected):
    classes, truth, labels = simulate(shift, rates, row_count=4000)
    probabilities, errors, (lower, upper) = estimate_noise(classes, labels, np.ones(4000))
    assert probabilities @ errors[:, 0, 1] == pytest.approx(expected, abs=0.025)
    assert lower <= np.mean(labels != truth) <= upper


@pytest.mark.parametrize("class_count", [5, 10, 50])
def test_weak_features_are_not_taken_for_label_errors(class_count):
    generator = np.random.default_rng(0)
    for shift in 0.4, 0.8, 1.3:
        y = generator.integers(class_count, size=2000)
        scores = generator.normal(size=(2000, class_count)) + shift * np.eye(class_count)[y]
        estimate = estimate_noise(softmax(shift * scores, axis=1), y, np.ones(2000))
        assert estimate.probabilities[1] < 0.5


def test_the_upper_bound_without_errors_is_that_of_a_binomial_test():
    labels = np.arange(200) % 2
    upper = estimate_noise(np.eye(2)[labels], labels, np.ones(200)).interval[1]
    assert upper == pytest.approx(binomtest(0, 200).proportion_ci(0.975).high)


# --8<-- [end:floor]


# --8<-- [start:pooling]
def test_pooling_sharpens_an_underconfident_predictor_and_ignores_a_random_one():
    classes, _, labels = simulate(shift=2, rates=(0.1, 0.1))
    underconfident = np.log(classes) / 2
    predictions = np.array([underconfident, np.random.default_rng(1).permutation(underconfident)])
    transitions = np.array([[0.9, 0.1], [0.1, 0.9]])
    pooled = pool_predictions(predictions, labels, np.ones(len(labels)), transitions)
    assert pooled == pytest.approx(classes, abs=0.03)


def test_pooling_sharpens_only_the_contrast_that_is_underconfident():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 2)) @ [[1, -1, 0], [-1, -1, 2]]
    expected = softmax(logits, axis=1)
    labels = random.multinomial(1, expected).argmax(axis=1)
    logits[:, 2] = (logits[:, 2] + logits[:, :2].mean(axis=1)) / 2
    predictions = np.log(softmax(logits, axis=1))[None]
    pooled = pool_predictions(predictions, labels, np.ones(len(labels)), np.eye(3))
    assert pooled == pytest.approx(expected, abs=0.03)


# --8<-- [end:pooling]


# --8<-- [start:ridge]
def test_the_discriminant_predictor_is_linear_discriminant_analysis():
    y, indices = np.arange(600) % 3, np.arange(600)
    X = np.random.default_rng(0).normal(size=(600, 4)) + np.eye(4)[y]
    rows = LabeledRows(y, np.ones(600), indices, indices)
    (actual,) = create_discriminant_predictor([(X, indices[:60])], rows)(rows.counts)
    expected = LinearDiscriminantAnalysis("lsqr").fit(X[60:], y[60:]).predict_proba(X[:60])
    assert actual[:60] == pytest.approx(expected, abs=0.002)


def test_a_ridge_prediction_is_that_of_the_regression_without_the_row():
    X, y = np.random.default_rng(0).normal(size=(30, 8)), np.arange(30) % 2
    actual = LeaveOneOutRidge(X, y, groups=np.arange(30)).fit(np.ones(30), ridge=0.5)[1][:, 0]
    penalty, expected = 0.5 * 30 * X.var(axis=0).mean(), []
    for row in range(30):
        A, t = np.delete(X, row, axis=0), np.delete(y, row)
        centered = A - A.mean(axis=0)
        coefficients = np.linalg.solve(centered.T @ centered + penalty * np.eye(8), centered.T @ t)
        expected.append((X[row] - A.mean(axis=0)) @ coefficients)
    assert abs(np.corrcoef(actual, expected)[0, 1]) == pytest.approx(1)


# --8<-- [end:ridge]


# --8<-- [start:verified]
def test_verified_labels_correct_a_rate_that_was_underestimated():
    generator, rates, coverage = np.random.default_rng(0), [], []
    for _ in range(20):
        y = generator.integers(2, size=2000)
        log_odds = generator.normal(-2, 2, size=2000)
        is_error = generator.random(2000) < expit(log_odds)
        trust = expit(4 - log_odds)  # The odds of an error are 55 times too low.
        is_verified = np.isin(np.arange(2000), select_rows(trust, expected_rate=0.2, count=100))
        errors, (lower, upper) = recalibrate(trust, y, np.ones(2000), is_verified, is_error)
        rates.append(errors.mean() - is_error.mean())
        coverage.append(lower <= is_error.mean() <= upper)
    assert np.mean(rates) == pytest.approx(0, abs=0.015)
    assert np.mean(coverage) >= 0.85


@pytest.mark.parametrize("count", [1, 7, 150, 299, 300, 400])
def test_the_review_sample_has_distinct_rows_in_order_of_trust(count):
    trust = np.r_[expit(np.random.default_rng(count).normal(5, 6, size=250)), np.ones(45), [0] * 5]
    rows = select_rows(trust, expected_rate=0.05, count=count)
    assert len(set(rows)) == len(rows) == min(count, 300)
    assert (np.diff(trust[rows]) >= 0).all()


def test_the_review_sample_follows_the_square_root_of_the_error_probability():
    trust = np.repeat([0.64, 0.96], 1000)
    assert np.sum(select_rows(trust, expected_rate=0.2, count=100) < 1000) == 75


def test_verifying_every_row_gives_the_exact_rate():
    is_error, trust = np.arange(50) < 10, expit(logit(0.9) + np.linspace(-1, 1, 50))
    result = recalibrate(trust, np.arange(50) % 2, np.ones(50), np.ones(50, bool), is_error)
    assert result.interval == pytest.approx((0.2, 0.2))


# --8<-- [end:verified]


# --8<-- [start:regression]
def test_gross_errors_are_flagged_though_the_noise_grows_with_the_target():
    generator = np.random.default_rng(0)
    predicted = generator.uniform(1, 20, size=4000)
    y = predicted * (1 + 0.05 * generator.normal(size=4000))
    y[:40] *= 3
    trust, expected = audit_targets(y, predicted)
    assert np.flatnonzero(trust < 0.5).tolist() == list(range(40))
    is_covered = ((expected[:, 1] <= y) & (y <= expected[:, 2]))[40:]
    for rows in predicted[40:] < 5, predicted[40:] > 15:
        assert is_covered[rows].mean() == pytest.approx(0.95, abs=0.03)


def test_heavy_tails_are_not_flagged():
    generator = np.random.default_rng(0)
    predicted = 10 * generator.normal(size=4000)
    y = predicted + generator.standard_t(2, 4000)
    assert np.mean(audit_targets(y, predicted).trust < 0.5) < 0.002


# --8<-- [end:regression]
