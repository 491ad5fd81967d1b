"""Dataclasses to and from dicts, lists, scalars and arrays, checked against their annotations.

A stored type name only selects among the already imported subclasses of the annotated class.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Literal, TypeAliasType, Union, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from metricframe.kernel import FittedFeatureMap
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.feature_maps import load_feature_map, serialize_feature_map

TYPE_KEY = "@type"
CODECS: dict[type, tuple[Any, Any]] = {
    Schema: (Schema.to_dict, Schema.from_dict),
    FittedFeatureMap: (serialize_feature_map, load_feature_map),
}
"""The classes that plugins extend, each with its own serializer and deserializer."""


def serialize(value: Any) -> Any:
    """Replace each dataclass and named tuple in `value` by a dict of its fields and type name."""
    for cls, (serialize_value, _) in CODECS.items():
        if isinstance(value, cls):
            return serialize_value(value)
    value_type: Any = type(value)
    if field_types := _get_field_types(value_type):
        state = {name: serialize(getattr(value, name)) for name in field_types}
        return {TYPE_KEY: type(value).__name__, **state}
    if isinstance(value, Mapping):
        return {key: serialize(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [serialize(item) for item in value]
    return value


def deserialize[T](state: Any, cls: type[T]) -> T:
    """Invert `serialize`. A value that does not match its annotation raises a `TypeError`."""
    return cast(T, _convert(state, cls, "model"))


def _convert(state: Any, annotation: Any, path: str) -> Any:
    while isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any or (origin is Literal and state in arguments):
        return state
    if origin is Union:
        return _convert_union(state, arguments, path)
    if origin in (NDArray, np.ndarray):
        if isinstance(state, np.ndarray) and _has_dtype(state, arguments):
            return state
    elif origin in (list, tuple, Sequence):
        if isinstance(state, list):
            is_fixed = origin is tuple and arguments[-1] is not ...
            types = arguments if is_fixed else arguments[:1] * len(state)
            items = [_convert(*pair, path) for pair in zip(state, types, strict=True)]
            return tuple(items) if origin is tuple else items
    elif origin in (dict, Mapping):
        if isinstance(state, dict):
            return {key: _convert(v, arguments[1], f"{path}.{key}") for key, v in state.items()}
    elif isinstance(state, dict):
        if origin in CODECS:
            return CODECS[origin][1](state)
        if (cls := _find_subclass(origin, state.get(TYPE_KEY))) is not None:
            return _construct(cls, state, path)
    elif type(state) is origin or (origin is float and type(state) is int):
        return state
    raise _make_type_error(state, path)


def _convert_union(state: Any, members: tuple[Any, ...], path: str) -> Any:
    if state is None and type(None) in members:
        return None
    *alternatives, last = (member for member in members if member is not type(None))
    for member in alternatives:
        try:
            return _convert(state, member, path)
        except TypeError:
            continue
    return _convert(state, last, path)


def _construct(cls: type, state: dict[str, Any], path: str) -> Any:
    field_types, arguments = _get_field_types(cls), {}
    for name in state.keys() - {TYPE_KEY}:
        if name not in field_types:
            raise ValueError(f"{path}.{name} is unknown to this version of metricframe")
        arguments[name] = _convert(state[name], field_types[name], f"{path}.{name}")
    instance = cls(**arguments)
    if hasattr(instance, "validate"):
        instance.validate()
    return instance


@cache
def _get_field_types(cls: Any) -> dict[str, Any]:
    """Return the annotation of each stored field, or nothing if `cls` is not a record."""
    if is_dataclass(cls):
        names = [field.name for field in fields(cls) if field.init]
    else:
        names = getattr(cls, "_fields", [])
    return {name: get_type_hints(cls)[name] for name in names}


def _find_subclass(base: Any, name: Any) -> type | None:
    def iterate_subclasses(cls: Any) -> Iterator[type]:
        yield cls
        for subclass in cls.__subclasses__():
            yield from iterate_subclasses(subclass)

    candidates = iterate_subclasses(base) if isinstance(base, type) else ()
    return next((cls for cls in candidates if cls.__name__ == name and _get_field_types(cls)), None)


def _has_dtype(array: NDArray[Any], arguments: tuple[Any, ...]) -> bool:
    scalar_type = arguments[-1] if arguments else Any
    if get_origin(scalar_type) is np.dtype:
        (scalar_type,) = get_args(scalar_type)
    return scalar_type is Any or np.issubdtype(array.dtype, get_origin(scalar_type) or scalar_type)


def _make_type_error(state: Any, path: str) -> TypeError:
    found = type(state).__name__
    if isinstance(state, np.ndarray):
        found = f"array of {state.dtype}"
    elif isinstance(state, dict):
        found = state.get(TYPE_KEY, found)
    return TypeError(f"{path} has an unexpected type or value ({found})")
