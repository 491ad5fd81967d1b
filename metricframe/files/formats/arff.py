"""Weka's and OpenML's ARFF."""

import re
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from metricframe.files.formats.grid import BYTES_PER_VALUE
from metricframe.files.inputs import check_fits, read_text
from metricframe.files.tables import Reading, Table, normalize_column_names
from metricframe.kernel import DataError

INTEGER_DECLARATION = re.compile(r"^( *@attribute\s.*\s)integer[ \t]*$", re.I | re.M)
"""In Weka `integer` is a synonym of `numeric`, but liac-arff would truncate the values."""
VALUES_PER_BATCH = 1 << 20
"""The number of values that exist as Python objects at one time."""


def read_arff(path: Path, reading: Reading) -> Table:
    """Read the attributes of a file, with the types that it declares."""
    import arff

    text, notices = read_text(path, reading.encoding)
    lines = INTEGER_DECLARATION.sub(r"\1numeric", text).split("\n")
    decoder = arff.ArffDecoder()
    try:
        content = decoder.decode(lines, return_type=arff.DENSE_GEN)
        names, types = zip(*content["attributes"], strict=True)
    except arff.ArffException as error:
        raise _convert_error(path, error, error.line) from error
    except ValueError as error:
        raise DataError(f"{path} cannot be read as ARFF: a declaration is malformed.") from error
    schema = dict(
        zip(normalize_column_names(str(path), names), map(_get_dtype, types), strict=True)
    )
    # Sparse rows are expanded, so the file's size does not bound the memory.
    row_count = len(lines) - decoder._current_line
    advice = "If it is sparse, save it as .libsvm, which stays sparse."
    check_fits(path, BYTES_PER_VALUE * row_count * len(schema), advice)
    batches = batched(content["data"], 1 + VALUES_PER_BATCH // len(schema), strict=False)
    try:
        frames = [pl.DataFrame(batch, schema, orient="row") for batch in batches]
    except arff.ArffException as error:
        raise _convert_error(path, error, decoder._current_line) from error
    data = pl.concat(frames or [pl.DataFrame(schema=schema)])
    return Table(str(path), data, np.arange(data.height), reading=reading, notices=notices)


def _convert_error(path: Path, error: Any, line_number: int) -> DataError:
    cause = error.message.replace("%d", str(line_number))  # Its str() fails on a value with "%".
    return DataError(f"{path} cannot be read as ARFF: {cause}")


def _get_dtype(attribute_type: str | list[str]) -> Any:
    if isinstance(attribute_type, list):
        return pl.Categorical
    return pl.String if attribute_type == "STRING" else pl.Float64
