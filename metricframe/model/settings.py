"""The kinds of estimator, and their parameters as serializable data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from metricframe.kernel import Component, installed

ESTIMATOR_NAMES = {
    "learner": "MetricLearner",
    "classifier": "MetricClassifier",
    "regressor": "MetricRegressor",
    "pairs": "PairLearner",
    "ranking": "RankingLearner",
}


def serialize_setting(value: Any) -> Any:
    """Convert a component to its name and options, and any other object to "<its type>"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Component):
        return serialize_setting({"name": installed().name_of(value), **value.get_params()})
    if isinstance(value, Mapping):
        return {str(key): serialize_setting(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [serialize_setting(item) for item in value]
    # A repr could contain the user's data or a memory address.
    return f"<{getattr(value, '__qualname__', type(value).__name__)}>"
