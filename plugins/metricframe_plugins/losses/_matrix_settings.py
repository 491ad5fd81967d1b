"""Checks for a setting that is a matrix on the user's own columns."""

from typing import Any

import numpy as np

from metricframe.kernel import Data, DataError, Matrix, SettingError


def as_matrix(name: str, value: Any) -> Matrix:
    """The setting as an array. It may also be a list of rows, as a config or a model holds it."""
    message = f"{name} must be a string, or a matrix of finite numbers in rows of equal length."
    try:
        matrix = np.asarray(value, dtype=float)
    except TypeError, ValueError:
        raise SettingError(message) from None
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise SettingError(message)
    return matrix


def column_map(name: str, data: Data) -> Matrix:
    """The linear map from the user's columns, without which such a matrix has no meaning."""
    if data.column_map is None:
        raise DataError(f'A matrix as {name} applies to the input columns: set features="linear".')
    return data.column_map


def check_width(name: str, matrix: Matrix, column_map: Matrix) -> None:
    """Require a column for each of the user's."""
    given, needed = matrix.shape[1], column_map.shape[1]
    if given != needed:
        raise SettingError(f"{name} has {given} columns, but the data has {needed}.")
