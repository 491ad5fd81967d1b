"""The probability that each class label is correct, by Bayes' rule on held-out predictions."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, logsumexp, softmax

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.label_noise.rates import estimate_noise
from metricframe.metrics.confidence import effective_count
from metricframe.model_selection.sampling import ranks_in_class

SMOOTHING = 0.002
"""The fraction of each prediction that comes from the base rates, to keep its logarithm finite."""
PRIOR_PRECISIONS, SMOOTHING_LOGIT = (15.0, 4.0, 0.2), -4.0
"""The precisions of the priors on the exponents, intercepts and smoothing, and the last's mean."""
MAX_MIXED_CLASSES = 16
"""The mixing matrix has a parameter per pair of classes. Past this, its prior holds it near 0."""
MIN_SIGNAL = 4.0
"""The z-score of the agreement between predictions and labels below which no rate is estimated."""
MIN_RATE = 1e-4
"""The error rate without signal. It is not 0, so that the labels are still ranked."""
RELABELING_LOG_ODDS = 0.2
"""The prior log-odds that duplicates are one entity, per label error that is expected among them.
Noisy labels are often collected repeatedly, and confident predictions fit both hypotheses."""
PROTECTED_COUNT = 2
"""The labels of each class that are never flagged, so that no rare class is removed entirely."""


class LabeledRows(NamedTuple):
    """Rows whose labels are to be audited."""

    y: Indices
    """Class indices, with none skipped."""
    counts: Vector
    """The number of rows that each stands for."""
    groups: Indices
    """Rows of one group are excluded from each other's predictions."""
    duplicates: Indices
    """Rows with equal features have equal numbers."""

    @property
    def class_count(self) -> int:
        return int(self.y.max()) + 1

    @property
    def base_rates(self) -> Vector:
        return np.bincount(self.y, self.counts) / self.counts.sum()

    @property
    def effective_counts(self) -> Vector:
        """`counts`, scaled to sum to the effective sample size, which uneven weights reduce."""
        return self.counts / self.counts.sum() * effective_count(self.counts)


class LabelAudit(NamedTuple):
    """The result for one batch of rows."""

    trust: Vector
    alternatives: Indices
    """The most probable class of a flagged row, and the most probable other class of the rest."""
    interval: tuple[float, float]
    has_signal: bool


def audit_labels(
    predictions: Matrix, rows: LabeledRows, may_have_signal: bool = True
) -> LabelAudit:
    """`predictions` holds held-out probabilities by predictor, row and class.

    `may_have_signal` is false if other evidence shows that they agree with the labels by chance.
    """
    y, own, weights = rows.y, (np.arange(len(rows.y)), rows.y), rows.effective_counts
    log_predictions = np.log((1 - SMOOTHING) * predictions + SMOOTHING * rows.base_rates)
    consensus = softmax(log_predictions.mean(axis=0), axis=1)
    probabilities, errors, interval = estimate_noise(consensus, y, weights)
    has_signal = may_have_signal and detect_signal(predictions, rows)
    if not has_signal:
        probabilities, interval = np.ones(1), (0.0, interval[1])
        errors = create_uniform_errors(MIN_RATE, rows.class_count)[None]
    posterior = np.zeros(consensus.shape)
    for probability, transitions in zip(probabilities, map(add_diagonal, errors), strict=True):
        classes = (consensus + rows.base_rates) / 2
        if has_signal:
            classes = pool_predictions(log_predictions, y, weights, transitions)
        posterior += probability * compute_posterior(classes, transitions, rows)
    trust = protect_classes(posterior[own].clip(max=1), y)
    posterior[own] = np.where(trust < TRUST_THRESHOLD, trust, -1)
    return LabelAudit(trust, posterior.argmax(axis=1), interval, has_signal)


def create_uniform_errors(rate: float, class_count: int) -> Matrix:
    """By true class and label, the probability of an error that is spread uniformly."""
    return (1 - np.eye(class_count)) * rate / (class_count - 1)


def add_diagonal(errors: Matrix) -> Matrix:
    """The transition matrix that has these probabilities off its diagonal."""
    return errors + np.diag(1 - errors.sum(axis=1))


def compute_posterior(classes: Matrix, transitions: Matrix, rows: LabeledRows) -> Matrix:
    """Bayes' rule for each row's true class, from its prior `classes` and its label.

    Duplicates may be one entity that was labeled several times, or independent rows with equal
    features. The result averages over both hypotheses.
    """
    tiny = np.finfo(float).tiny
    posterior = (classes * transitions.T[rows.y]).clip(tiny)
    posterior /= posterior.sum(axis=1, keepdims=True)
    _, entities, sizes = np.unique(rows.duplicates, return_inverse=True, return_counts=True)
    if sizes.max() == 1:
        return posterior
    multiples = rows.counts / rows.counts.min()
    repeated = np.flatnonzero(np.bincount(entities, multiples)[entities] > 1)
    _, first, entities = np.unique(entities[repeated], return_index=True, return_inverse=True)
    classes, y, multiples = classes[repeated], rows.y[repeated], multiples[repeated]
    log_likelihoods = np.log(transitions.T.clip(tiny))[y]
    log_classes = np.log((classes / classes.sum(axis=1, keepdims=True)).clip(tiny))

    def sum_by_entity(multiples: Vector) -> Matrix:
        return csr_array((multiples, (entities, np.arange(len(entities))))) @ log_likelihoods

    log_odds = logsumexp(log_classes[first] + sum_by_entity(multiples), axis=1).sum()
    log_odds -= multiples @ logsumexp(log_classes + log_likelihoods, axis=1)
    log_odds += RELABELING_LOG_ODDS * (1 - transitions.diagonal()[y]).sum()
    # A repeated label may be a copy, so an entity's most frequent label counts only once.
    largest = np.zeros(len(first))
    np.maximum.at(largest, entities, multiples)
    shared = softmax(log_classes[first] + sum_by_entity(multiples / largest[entities]), axis=1)
    posterior[repeated] += expit(log_odds) * (shared[entities] - posterior[repeated])
    return posterior


def pool_predictions(
    log_predictions: Matrix, y: Indices, weights: Vector, transitions: Matrix
) -> Matrix:
    """The probability of each true class: a product of powers of the predictions, smoothed.

    The exponents, a factor per class, a mixing matrix and the smoothing toward the base rates
    maximize the likelihood of the labels under `transitions`. The mixing matrix sharpens the
    contrast between classes that are seldom confused, and softens it between those that overlap.
    """
    count, _, class_count = log_predictions.shape
    base_rates = np.bincount(y, weights) / weights.sum()
    lifts = (log_predictions - np.log(base_rates)).astype(np.float32)
    likelihoods = transitions.T[y].astype(np.float32)
    base_marginals = likelihoods @ base_rates
    mixed_count = class_count if class_count <= MAX_MIXED_CLASSES else 0
    centering = np.eye(mixed_count, class_count, dtype=np.float32) - 1 / class_count
    contrasts = lifts.mean(axis=0) @ centering.T
    # The parameters are the exponents, intercepts, mixing matrix and logit of the smoothing.
    sizes = [count, class_count, centering.size, 1]
    start = np.repeat([2 / count, 0, 0, SMOOTHING_LOGIT], sizes)
    start[count : count + class_count] = np.log(base_rates)
    precisions = np.repeat(np.insert(PRIOR_PRECISIONS, 2, class_count**2), sizes)

    def remove_scaling(mixing: Matrix) -> Matrix:
        """Project out the component that scales all contrasts alike, as the exponents do."""
        return mixing - centering * np.vdot(centering, mixing) / (class_count - 1)

    def compute_product(parameters: Vector) -> Matrix:
        parts = np.split(parameters[:-1].astype(np.float32), np.cumsum(sizes[:2]))
        exponents, intercepts, mixing = parts
        logits = np.tensordot(exponents, lifts, 1)
        if mixed_count:
            logits += contrasts @ remove_scaling(mixing.reshape(centering.shape))
        return softmax(logits + intercepts, axis=1)

    def compute_loss(parameters: Vector) -> tuple[float, Vector]:
        product, smoothing = compute_product(parameters), expit(parameters[-1])
        unsmoothed = np.vecdot(product, likelihoods)
        marginals = (1 - smoothing) * unsmoothed + smoothing * base_marginals
        factors = (1 - smoothing) * weights / marginals
        derivatives = product * (unsmoothed[:, None] - likelihoods)
        derivatives *= factors[:, None].astype(np.float32)
        gradient = np.r_[
            np.tensordot(lifts, derivatives, 2),
            derivatives.sum(axis=0),
            remove_scaling(contrasts.T @ derivatives).ravel(),
            smoothing * factors @ (unsmoothed - base_marginals),
        ]
        penalty = precisions * (parameters - start)
        return penalty @ (parameters - start) / 2 - weights @ np.log(marginals), penalty + gradient

    # In float32 the loss has about five significant digits.
    bounds = [(0, None)] * count + [(-30, 30)] * (len(start) - count)
    best = minimize(compute_loss, start, jac=True, bounds=bounds, options={"ftol": 1e-5}).x
    return expit(-best[-1]) * compute_product(best) + expit(best[-1]) * base_rates


def detect_signal(predictions: Matrix, rows: LabeledRows) -> bool:
    """Whether the mean prediction favors the given labels significantly over permuted ones."""
    probabilities, y, weights = predictions.mean(axis=0), rows.y, rows.effective_counts
    base_rates = rows.base_rates
    centered = probabilities - np.average(probabilities, axis=0, weights=weights)
    expected = centered @ base_rates
    variances = np.square(centered) @ base_rates - np.square(expected)
    excess = weights @ (centered[np.arange(len(y)), y] - expected)
    return bool(excess > MIN_SIGNAL * np.sqrt(abs(np.square(weights) @ variances) + 1e-12))


def protect_classes(trust: Vector, y: Indices) -> Vector:
    """Raise the `PROTECTED_COUNT` most trusted labels of each class to `TRUST_THRESHOLD`."""
    is_protected = ranks_in_class(y, -trust) < PROTECTED_COUNT
    return np.where(is_protected, trust.clip(TRUST_THRESHOLD), trust)
