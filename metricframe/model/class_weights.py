"""The `class_weight` parameter, with scikit-learn's semantics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe._text import listed
from metricframe.kernel import SettingError, Vector

type ClassWeight = Mapping[Any, float] | str | None


def compute_class_weights(
    class_weight: ClassWeight, classes: NDArray[Any], class_counts: Vector
) -> Vector:
    """Return the weight of each class. `class_counts` is the total sample weight of each."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        return np.nan_to_num(_look_up_weights(class_weight, classes), nan=1.0)
    mean_count = class_counts.sum() / np.count_nonzero(class_counts)
    return mean_count / np.where(class_counts > 0, class_counts, np.inf)


def check_class_weight_keys(class_weight: ClassWeight, classes: NDArray[Any]) -> None:
    """Reject a dict that both names an unknown class and omits a known one."""
    if not isinstance(class_weight, Mapping):
        return
    found_count = np.count_nonzero(~np.isnan(_look_up_weights(class_weight, classes)))
    if found_count < min(len(class_weight), len(classes)):
        keys, labels = (listed(list(map(repr, each))) for each in (class_weight, classes.tolist()))
        raise SettingError(f"class_weight names {keys}, but the classes are {labels}.")


def _look_up_weights(class_weight: Mapping[Any, float], classes: NDArray[Any]) -> Vector:
    # The keys of a config or a model file are strings, whatever the type of the labels.
    by_name = {str(label): weight for label, weight in class_weight.items()}
    weights = [class_weight.get(label, by_name.get(str(label))) for label in classes.tolist()]
    return np.array(weights, float)
