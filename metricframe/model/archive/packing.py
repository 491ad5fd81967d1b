"""Nested dicts, lists and scalars as strict JSON, with their arrays stored separately by name."""

from collections.abc import Mapping
from math import isfinite, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metricframe._memory import check_memory
from metricframe.kernel import DataError

MIN_SPARSE_WIDTH, MAX_SPARSE_DENSITY = 1 << 14, 0.8
"""An array this wide, with under this fraction of nonzero columns, is stored without the others."""
ARRAY_NAMES = {
    "model.embedding_map.mean": "mean_",
    "model.embedding_map.components": "components_",
    "model.reference_set.index.vectors": "embedding_",
}
"""An array is named by its path, except for these, which are documented."""

Arrays = dict[str, NDArray[Any]]


def pack(value: Any, name: str, arrays: Arrays) -> Any:
    """Convert `value` to strict JSON, and move its arrays into `arrays`."""
    name = ARRAY_NAMES.get(name, name)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return {"$objects": pack(value.tolist(), name, arrays)}
    if isinstance(value, np.ndarray) and (used := _find_nonzero_columns(value)) is not None:
        parts = {"width": value.shape[-1], "used": used, "values": value[..., used]}
        return {"$columns": pack(parts, name, arrays)}
    if isinstance(value, np.ndarray):
        name += f"~{len(arrays)}" if name in arrays else ""
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, float) and not isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [pack(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        packed = {key: pack(item, f"{name}.{key}", arrays) for key, item in value.items()}
        # A user's column may itself be called "$array".
        return {"$dict": packed} if any(key.startswith("$") for key in value) else packed
    raise DataError(f"Cannot save {name}: a {type(value).__name__} is not serializable.")


def unpack(value: Any, arrays: Arrays) -> Any:
    """Invert `pack`."""
    match value:
        case {"$array": name}:
            return arrays[name]
        case {"$columns": parts}:
            return _restore_zero_columns(**unpack(parts, arrays))
        case {"$objects": items}:
            return np.array(unpack(items, arrays), dtype=object)
        case {"$float": text}:
            return float(text)
        case {"$dict": items} | (dict() as items):
            return {key: unpack(item, arrays) for key, item in items.items()}
        case list():
            return [unpack(item, arrays) for item in value]
    return value


def _find_nonzero_columns(array: NDArray[Any]) -> NDArray[Any] | None:
    """Return the nonzero columns, if `array` is wide and sparse enough to store only those."""
    if array.dtype.kind != "f" or array.ndim not in (1, 2) or array.shape[-1] < MIN_SPARSE_WIDTH:
        return None
    used = np.flatnonzero(np.atleast_2d(array).any(axis=0))
    return used if len(used) < MAX_SPARSE_DENSITY * array.shape[-1] else None


def _restore_zero_columns(width: int, used: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    shape = (*values.shape[:-1], width)
    check_memory(values.itemsize * prod(shape), "The model", "Load it with more free memory.")
    array = np.zeros(shape, values.dtype, order="F")
    array[..., used] = values
    return array
