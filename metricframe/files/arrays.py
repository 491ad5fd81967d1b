"""Reading untrusted .npy and .npz files."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from metricframe.files.atomic import PathLike
from metricframe.files.inputs import check_fits, check_input
from metricframe.kernel import DataError, MetricFrameError

CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, TokenError, ValueError)


def read_npy(path: PathLike) -> NDArray[Any]:
    """Return the array of a .npy file as a read-only memory map."""
    size = check_input(path)
    with _report_corruption(path, ".npy"), open(path, "rb") as file:
        _check_header(file, size, str(path))
        return np.load(path, mmap_mode="r")


def read_npz(path: PathLike, max_expansion: float = np.inf) -> dict[str, NDArray[Any]]:
    """Return the arrays of an .npz file, which may unpack to `max_expansion` times its size."""
    size = check_input(path)
    with _report_corruption(path, ".npz"), zipfile.ZipFile(path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > max_expansion * size:
            raise DataError(f"{path} declares an implausible size: {unpacked:,} bytes in {size:,}.")
        check_fits(path, unpacked)
        arrays = {}
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            with archive.open(entry) as file:
                _check_header(file, entry.file_size, f"{path}: the array {name!r}")
                file.seek(0)
                arrays[name] = npy.read_array(file, allow_pickle=False)
        return arrays


def _check_header(file: IO[bytes], size: int, label: str) -> None:
    """Compare the declared size with the actual one, since NumPy allocates what is declared."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise DataError(
            f"{label} holds a pickle, which could run code and is never loaded. "
            "Save text with .astype(str)."
        )
    declared, actual = prod(shape) * max(dtype.itemsize, 1), size - file.tell()
    if declared > actual:
        raise DataError(
            f"{label} is truncated or declares an implausible size: "
            f"its shape {shape} needs {declared:,} bytes, and it has {actual:,}."
        )


@contextmanager
def _report_corruption(path: PathLike, kind: str) -> Iterator[None]:
    try:
        yield
    except MetricFrameError:
        raise
    except CORRUPTION_ERRORS as error:
        raise DataError(f"{path} is truncated, damaged or not a {kind} file ({error}).") from error
