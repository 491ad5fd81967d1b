"""From held-out scores of tags to their probabilities (Platt, 1999), with a pooled prior."""

import numpy as np
from scipy.special import expit

from metricframe.kernel import Mask, Matrix, Vector

MAX_VALUES = 2_000_000
"""With more rows times tags, evenly spaced rows are used."""
NEWTON_STEPS = 12
PIVOT = 0.4
"""The score at which a tag's logit is tied to the pooled one: near the decision boundary."""
POOLED_PRECISIONS, TAG_PRECISIONS = np.array([0.01, 0.01]), np.array([0.03, 0.2])
"""The prior precisions of the slope and of the logit at `PIVOT`."""


def fit_platt_scaling(scores: Matrix, indicators: Mask, weights: Vector) -> Matrix:
    """Return the slope and the intercept of each tag's logit, with shape `(2, tags)`.

    `scores` are least-squares estimates of `indicators`. A rare tag stays near the fit to all tags.
    """
    rows = slice(None, None, 1 + scores.size // MAX_VALUES)
    scores, indicators = scores[rows] - PIVOT, indicators[rows]
    weights = np.broadcast_to(weights[rows, None] / weights.mean(), scores.shape)
    flattened = scores.reshape(-1, 1), indicators.reshape(-1, 1), weights.reshape(-1, 1)
    pooled = _fit_logistic(*flattened, np.array([4.0, 0.0]), POOLED_PRECISIONS)[0]
    slopes, logits = _fit_logistic(scores, indicators, weights, pooled, TAG_PRECISIONS).T
    return np.array([slopes, logits - PIVOT * slopes])


def _fit_logistic(
    scores: Matrix, indicators: Mask, weights: Matrix, prior: Vector, precisions: Vector
) -> Matrix:
    """The posterior mode of each column's slope and intercept, by damped Newton steps."""
    coefficients = np.tile(prior, (scores.shape[1], 1))
    for _ in range(NEWTON_STEPS):
        probabilities = expit(scores * coefficients[:, 0] + coefficients[:, 1])
        residuals = weights * (indicators - probabilities)
        curvatures = weights * probabilities * (1 - probabilities)
        gradient = np.c_[(residuals * scores).sum(axis=0), residuals.sum(axis=0)]
        gradient -= precisions * (coefficients - prior)
        moments = np.array([(curvatures * scores**power).sum(axis=0) for power in (2, 1, 0)])
        hessian = moments[[[0, 1], [1, 2]]].T + np.diag(precisions)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        # Far from the mode the curvature is small, and a full step would overshoot.
        coefficients += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 3)
    return coefficients
