"""Helpers for matrices that may be sparse."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from metricframe.kernel import Matrix


def to_dense(X: Any) -> Matrix:
    """Return `X` as an array. A dense one is not copied."""
    return X.toarray() if issparse(X) else np.asarray(X)
