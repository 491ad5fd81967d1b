"""Imputation of missing values."""

import numpy as np

from metricframe.kernel import Matrix, Vector


def compute_medians(X: Matrix) -> Vector:
    """Return each column's median, or 0 if it has no value."""
    if not np.isnan(X).any():
        return np.median(X, axis=0).astype(float)
    known = (column[~np.isnan(column)] for column in X.T)
    return np.array([np.median(values) if len(values) else 0.0 for values in known])
