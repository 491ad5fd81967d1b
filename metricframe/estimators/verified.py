"""Validating `verified_labels`, and applying them to `y`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metricframe._text import listed
from metricframe.kernel import DataError, Indices
from metricframe.tasks.targets import encode_labels


class Corrections(NamedTuple):
    """The labels to fit, and the rows in which a person confirmed or replaced them."""

    y: Any
    rows: Indices
    original_labels: NDArray[Any]
    """Of `rows`, as they were in the given `y`."""

    def encode_original_labels(self, classes: NDArray[Any]) -> Indices:
        """Return the index of each in `classes`, or -1 if the corrections removed its class."""
        indices = {label: index for index, label in enumerate(classes.tolist())}
        return np.array([indices.get(label, -1) for label in self.original_labels.tolist()], int)


def apply_verified_labels(y: Any, verified_labels: Any) -> Corrections:
    """Replace the labels of `y` where `verified_labels` is not missing. `y` is not modified."""
    if verified_labels is None or y is None:
        return Corrections(y, np.empty(0, np.intp), np.empty(0))
    verified = np.asarray(verified_labels, dtype=object)
    if verified.shape != np.shape(y)[:1]:
        raise DataError(
            f"verified_labels has shape {verified.shape}, but y has shape {np.shape(y)}. Give one "
            "entry per row: the confirmed label, or None."
        )
    classes, labels = encode_labels(y, len(verified))
    indices = {label: index for index, label in enumerate(classes.tolist())}
    rows = np.flatnonzero([not _is_missing(label) for label in verified])
    original_labels, labels = classes[labels[rows]], labels.copy()
    for row in rows:
        if verified[row] not in indices:
            raise DataError(
                f"verified_labels[{row}] is {verified[row]!r}, which is not one of the classes of "
                f"y: {listed(list(map(repr, indices)))}. Use None for a row that was not verified."
            )
        labels[row] = indices[verified[row]]
    return Corrections(classes[labels], rows, original_labels)


def _is_missing(label: Any) -> bool:
    """Whether `label` is `None`, NaN or pandas' NA, whose comparisons return itself."""
    is_equal = label == label
    return label is None or not isinstance(is_equal, bool | np.bool_) or not is_equal
