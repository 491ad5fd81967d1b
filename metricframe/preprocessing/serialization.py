"""Validation of the arrays that a model file stores for its encoders and feature map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe.kernel import Indices

type State = Mapping[str, Any]
"""Nested dicts, lists, strings, numbers and arrays: what a model file can store."""


def read_array(state: State, key: str, dtype: type, *shape: int | None) -> NDArray[Any]:
    """Return `state[key]` if it is finite, with this dtype kind and shape. `None` is any length."""
    array = np.asarray(state[key])
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if not has_shape or array.dtype.kind != np.dtype(dtype).kind or not np.isfinite(array).all():
        raise ValueError(f"the {key} of its features are not finite, or of the wrong shape or type")
    return array


def read_indices(state: State, key: str, limit: int, length: int | None = None) -> Indices:
    """Return `state[key]` if it holds integers in `range(limit)`."""
    indices = read_array(state, key, int, length)
    if ((indices < 0) | (indices >= limit)).any():
        raise ValueError(f"the {key} of its features are out of range")
    return indices
