"""Files whose features have no names: NumPy's and libsvm's."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from metricframe.files.arrays import read_npy, read_npz
from metricframe.files.inputs import MEMORY_PER_BYTE, check_fits, check_input
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError


def read_numpy(path: Path, reading: Reading) -> Table:
    """The matrix of a .npy or .npz file, and any arrays beside it that have a value a row."""
    arrays = read_npz(path) if path.suffix.lower() == ".npz" else {"X": read_npy(path)}
    matrices = [array for array in arrays.values() if array.ndim == 2]
    X = arrays.get("X", matrices[0] if len(matrices) == 1 else None)
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        held = ", ".join(f"{name} {array.shape} {array.dtype}" for name, array in arrays.items())
        raise DataError(f"{path} should hold one matrix of numbers, rows by columns, not: {held}.")
    beside = [
        as_column(name, array)
        for name, array in arrays.items()
        if array is not X and array.shape in ((len(X),), (len(X), 1))
    ]
    return Table(str(path), pl.DataFrame(beside), np.arange(len(X)), X)


def read_libsvm(path: Path, reading: Reading) -> Table:
    """A sparse matrix in which feature i is column i, and its labels as "y"."""
    from sklearn.datasets import load_svmlight_file

    check_fits(path, MEMORY_PER_BYTE * check_input(path))
    try:
        X, y = load_svmlight_file(path, zero_based=True)
    except (OverflowError, ValueError) as error:
        raise DataError(f"{path} cannot be read as libsvm: {error}") from error
    return Table(str(path), as_column("y", y).to_frame(), np.arange(len(y)), X)


def as_column(name: str, array: NDArray[Any]) -> pl.Series:
    """One value a row, as text."""
    return pl.Series(name, np.ravel(array).astype(str))
