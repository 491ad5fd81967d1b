"""Screening: a quick estimate of trust for the fit itself.

It attributes most prediction errors to the labels, since validation decides whether to use it.
"""

import numpy as np

from metricframe.kernel import Matrix, Vector
from metricframe.label_noise.labels import (
    LabeledRows,
    add_diagonal,
    compute_posterior,
    create_uniform_errors,
    protect_classes,
)
from metricframe.label_noise.predictors import HeldOutPredictor

MIN_WEIGHT = 0.02
"""The relative weight of a neighbor with no trust, whose label may still be correct."""
LABEL_ERROR_FRACTION = 0.85
"""The fraction of the prediction errors that is attributed to the labels."""
MIN_RATE, MIN_REFINEMENT_RATE, MAX_RATE = 0.02, 0.15, 0.6
"""The bounds on that prediction error rate. The audit flags more, since it drops no row."""
FIRST_FRACTION = 0.15
"""The weight of the first predictions, which rank the rows that refinement makes all certain."""
SMOOTHING = 0.01
"""The probability that is spread uniformly, so that no class is ruled out."""


def compute_neighbor_weights(trust: Vector | None, counts: Vector) -> Vector:
    """The weight of each row as a neighbor, from its trust and the rows that it stands for."""
    return counts * (1.0 if trust is None else trust.clip(MIN_WEIGHT))


def screen_labels(predict: HeldOutPredictor, rows: LabeledRows) -> Vector:
    """Return the trust in each label."""
    trust = _compute_trust(np.array(predict(rows.counts)), rows)
    return _compute_trust(np.array(predict(compute_neighbor_weights(trust, rows.counts))), rows)


def refine_predictions(predictions: Matrix, predict: HeldOutPredictor, rows: LabeledRows) -> Matrix:
    """Predict again without the flagged labels, so that errors do not confirm each other."""
    trust = _compute_trust(predictions, rows, MIN_REFINEMENT_RATE)
    refined = np.array(predict(rows.counts * np.square(trust).clip(MIN_WEIGHT / 2)))
    return refined + FIRST_FRACTION * (predictions - refined)


def _compute_trust(predictions: Matrix, rows: LabeledRows, min_rate: float = MIN_RATE) -> Vector:
    probabilities = predictions.mean(axis=0)
    error_rate = np.average(probabilities.argmax(axis=1) != rows.y, weights=rows.counts)
    rate = LABEL_ERROR_FRACTION * float(np.clip(error_rate, min_rate, MAX_RATE))
    transitions = add_diagonal(create_uniform_errors(rate, rows.class_count))
    classes = np.square(probabilities + SMOOTHING / rows.class_count)
    posterior = compute_posterior(classes, transitions, rows)
    return protect_classes(posterior[np.arange(len(rows.y)), rows.y], rows.y)
