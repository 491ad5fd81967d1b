"""Validating the labels, regression targets and groups that users pass to `fit` and `add`."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from metricframe._text import listed
from metricframe._warnings import warn_user
from metricframe.kernel import DataError, Indices, Mask, Vector

MAX_ORDINAL_CLASS_COUNT = 20
"""Up to this many integers, such as grades, work as classes even if they are quantities."""
SMOOTHNESS_Z_SCORE = 4
"""Unordered class sizes reach this lag-1 autocorrelation with probability 1 in 30,000."""
SINGLETON_FRACTION = 1 / 3
"""Over this fraction of a quantity's values occur once, until rows outnumber them threefold."""
MULTI_LABEL_ERROR = "{} has several values for a row (multi-label), but only one is expected here."
NON_INTEGER_ERRORS = {
    "y": "Unknown label type: y is continuous ({}). Give classes, or use MetricRegressor.",
    "groups": "groups has non-integer values ({}). Pass weights as sample_weight=.",
}
REGRESSION_ADVICE = "For a regression target, use MetricRegressor or --regress."


def encode_labels(y: Any, row_count: int) -> tuple[NDArray[Any], Indices]:
    """Return the classes, of which there must be two or more, and each row's class index."""
    classes, labels = encode_values("y", _to_column(y), row_count)
    if len(classes) == 1:
        raise DataError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    is_numeric = classes.dtype.kind in "iuf"
    if is_numeric and resembles_regression_target(classes, np.bincount(labels)):
        if len(classes) == row_count:
            raise DataError(f"Every number in y would be its own class. {REGRESSION_ADVICE}")
        message = (
            f"The {len(classes):,} numbers in y look like a quantity, but each is treated as a "
            f"class. {REGRESSION_ADVICE}"
        )
        warn_user(message)
    if is_numeric and len(classes) > 2 and classes[:2].tolist() == [-1, 0]:
        message = "-1 in y is treated as a class. If it marks unlabeled rows, leave those out."
        warn_user(message)
    return classes, labels


def check_added_labels(classes: NDArray[Any], y: Any, row_count: int) -> NDArray[Any]:
    """Return the labels `y` in the type of a model's `classes`."""
    found, labels = encode_values("y", _to_column(y), row_count)
    known, given = classes.tolist()[0], found.tolist()[0]
    if type(known) is not type(given) and not all(isinstance(x, Real) for x in (known, given)):
        raise DataError(f"y has labels such as {given!r}, but the model's are such as {known!r}.")
    if classes.dtype.kind in "iu" and found.dtype.kind == "f":
        found = found.astype(int)
    return found[labels]


def resembles_regression_target(classes: NDArray[Any], sizes: Indices) -> bool:
    """Return whether integers often occur once, or have a smooth histogram, unlike class codes."""
    # Classes numbered consecutively from 0 or 1, of which a split may have lost a tenth.
    is_consecutive = classes[0] in (0, 1) and len(classes) > 0.9 * classes[-1]
    if len(classes) <= MAX_ORDINAL_CLASS_COUNT or is_consecutive:
        return False
    is_smooth = has_smooth_histogram(sizes)
    return bool(np.mean(sizes == 1) > SINGLETON_FRACTION or (is_smooth and sizes.min() == 1))


def has_smooth_histogram(sizes: Indices) -> bool:
    """Return whether adjacent values have similar counts, as a quantity's do."""
    centered = sizes - sizes.mean()
    # For n unordered classes, the autocorrelation has a standard deviation of 1 / √n.
    limit = SMOOTHNESS_Z_SCORE * (centered @ centered) / np.sqrt(len(sizes))
    return bool(centered[1:] @ centered[:-1] > limit)


def describe_singleton_classes(classes: NDArray[Any], labels: Indices) -> list[str]:
    """Return a note on the classes of one row, which may be typos, unless most classes are so."""
    singletons = classes[np.bincount(labels, minlength=len(classes)) == 1].tolist()
    if 0 < len(singletons) < len(classes) / 2:
        return [f"Only one row has the label {listed([repr(label) for label in singletons])}."]
    return []


def read_numeric_column(y: Any, row_count: int) -> Vector:
    """Return one regression target for each row."""
    y = _to_column(y)
    _check_not_missing("y", y, row_count)
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"y must be numeric ({error}). For classes, use MetricClassifier."
        ) from error


def encode_groups(groups: Any, row_count: int) -> Indices | None:
    """Return each row's group index, if there are groups."""
    return None if groups is None else encode_values("groups", groups, row_count)[1]


def encode_values(name: str, values: Any, row_count: int) -> tuple[NDArray[Any], Indices]:
    """Return the unique values of "y" or "groups", and each row's index among them."""
    values = _to_array(values)
    _check_not_missing(name, values, row_count)
    if values.dtype.kind == "O":
        values = _infer_dtype(name, values)
    if values.dtype.kind == "f":
        for row in np.flatnonzero(values % 1)[:1]:
            raise DataError(NON_INTEGER_ERRORS[name].format(f"{values[row]} in row {row}"))
    return np.unique(values, return_inverse=True)


def _to_column(y: Any) -> NDArray[Any]:
    if y is None:
        raise DataError("Fitting requires y to be passed, but the target y is None.")
    if issparse(y) or (y := _to_array(y)).shape[1:] not in ((), (1,)):
        raise DataError(MULTI_LABEL_ERROR.format("y"))
    from sklearn.utils.validation import column_or_1d  # Commands that predict never import it.

    return column_or_1d(y, warn=True)


def _check_not_missing(name: str, values: NDArray[Any], row_count: int) -> None:
    if values.shape != (row_count,):
        raise DataError(f"{name} has shape {values.shape}, but there are {row_count} rows.")
    for row in np.flatnonzero(_find_missing(values))[:1]:
        raise DataError(f"{name} is missing, NaN or infinite in row {row}; leave that row out.")


def _to_array(values: Any) -> NDArray[Any]:
    """Convert a list without coercion: NumPy would turn a NaN among strings into "nan"."""
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    items = np.array(values, dtype=object)
    return items.astype(str) if all(isinstance(item, str) for item in items.flat) else items


def _find_missing(values: NDArray[Any]) -> Mask:
    if values.dtype.kind == "O":  # Matched by name, since pandas may not be installed.
        nulls = ("None", "nan", "inf", "-inf", "<NA>", "NaT")
        return np.array([not isinstance(item, str) and str(item) in nulls for item in values])
    return ~np.isfinite(values) if values.dtype.kind in "fmM" else np.zeros(len(values), bool)


def _infer_dtype(name: str, objects: NDArray[Any]) -> NDArray[Any]:
    """Convert an object array to a numeric one, unless it holds strings."""
    string_count = sum(isinstance(item, str) for item in objects)
    if string_count == len(objects):
        return objects
    if any(np.iterable(item) and not isinstance(item, str | bytes) for item in objects):
        raise DataError(MULTI_LABEL_ERROR.format(name))
    if string_count:
        raise DataError(f"{name} mixes strings and numbers; use one type.")
    values = np.array(objects.tolist())
    if values.dtype.kind == "O" and name == "y":  # A model saves its classes, but not its groups.
        raise DataError("Unknown label type: y holds objects; give strings or integers.")
    return values
