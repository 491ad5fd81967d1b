"""The flagged samples and the label error rate of a fitted model."""

from typing import Any

import numpy as np

from metricframe.kernel import Indices
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.model.fitted import FittedModel


def get_noise_rate(model: FittedModel) -> float | None:
    """Return the estimated label error rate, or `None` if the columns have too little signal."""
    return model.audit.noise_rate if model.audit.has_signal else None


def find_flagged(model: FittedModel, y: Any) -> Indices:
    """Return the flagged indices into `trust.ravel()`, in ascending order of trust.

    A label is flagged only if another one is more probable.
    """
    trust = model.audit.trust.ravel()
    is_flagged = trust < TRUST_THRESHOLD
    if model.audit.suggested_labels is not None:
        is_flagged &= np.ravel(model.audit.suggested_labels != y)
    return np.flatnonzero(is_flagged)[trust[is_flagged].argsort(kind="stable")]
