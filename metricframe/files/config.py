"""The TOML config of a run, whose keys are the estimator's parameters."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import metricframe
from metricframe.files.atomic import PathLike
from metricframe.files.inputs import check_fits, check_input, detect_encoding
from metricframe.kernel import MetricFrameError, SettingError, check_choice, unknown
from metricframe.model.settings import ESTIMATOR_NAMES

NULLABLE = ("regularizer", "n_components", "max_dim", "n_jobs", "random_state")
"""TOML has no null, so these take "none" for `None`."""


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the contents of a TOML file."""
    check_fits(path, 20 * check_input(path, may_be_empty=True), "Check that it is the config file.")
    try:
        text = Path(path).read_text(detect_encoding(path)).removeprefix("\ufeff")
        return tomllib.loads(text)
    except UnicodeError:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        lines = enumerate(text.split("\n"), start=1)
        shown = "".join(f": {line[:80]!r}" for n, line in lines if f"(at line {n}," in str(error))
        raise SettingError(f"{path} is not valid TOML. {error}{shown}") from None


@contextmanager
def prefix_errors(source: PathLike | None, key: str | None = None) -> Iterator[None]:
    """Prefix any `MetricFrameError` that is raised inside with the file and the key."""
    try:
        yield
    except MetricFrameError as error:
        location = ", ".join(map(str, filter(None, [source, key and f"key {key!r}"])))
        if not location:
            raise
        raise type(error)(f"{location}: {error}") from None


def from_config(config: PathLike | Mapping[str, Any], default: str = "learner") -> Any:
    """An unfitted estimator, with its settings checked, from a TOML file or a mapping.

    Args:
        config: The estimator's parameters. "none" stands for `None`.
        default: The kind of estimator, unless the key `estimator` names one or another key belongs
            to one alone: "learner", "classifier", "regressor", "pairs" or "ranking".
    """
    source = None if isinstance(config, Mapping) else config
    settings = dict(config if isinstance(config, Mapping) else read_toml(config))
    settings |= {key: None for key in NULLABLE if settings.get(key) == "none"}
    kinds = [settings.pop("estimator")] if "estimator" in settings else [default, *ESTIMATOR_NAMES]
    with prefix_errors(source, "estimator"):
        check_choice("estimator", kinds[0], *ESTIMATOR_NAMES)
    cls = next(
        (cls for cls in map(_get_class, kinds) if settings.keys() <= cls().get_params().keys()),
        _get_class(kinds[0]),
    )
    valid = [*cls().get_params(), "estimator"]
    if unknown_keys := [name for name in settings if name not in valid]:
        with prefix_errors(source):
            raise unknown("key", unknown_keys[0], valid)
    if found := _find_invalid_key(cls, settings):
        key, error = found
        with prefix_errors(source, key):
            raise type(error)(f"{error}{_suggest_fix(key, settings[key], valid)}")
    return cls(**settings)


def to_toml(estimator: Any) -> str:
    """Return the config from which `from_config` builds the same estimator."""
    import tomli_w

    settings = {"estimator": estimator.kind, **estimator.serialize_settings()}
    del settings["verbose"]
    settings |= {key: "none" for key in NULLABLE if settings[key] is None}
    return tomli_w.dumps(_drop_nulls(settings))


def _get_class(kind: str) -> Any:
    return getattr(metricframe, ESTIMATOR_NAMES[kind])


def _find_invalid_key(cls: Any, settings: Mapping[str, Any]) -> tuple[str, MetricFrameError] | None:
    """Return the first invalid key, found by removing keys until the others validate."""
    keys = sorted(settings, key=lambda key: key == "solver")  # A solver depends on all other keys.
    found = None
    while keys:
        try:
            cls(**{key: settings[key] for key in keys}).check_settings()
        except MetricFrameError as error:
            found = keys.pop(), error
        else:
            break
    return found


def _suggest_fix(key: str, value: Any, keys: list[str]) -> str:
    """Return advice on two common TOML mistakes: quoted literals and misplaced keys."""
    if isinstance(value, str) and re.fullmatch(r"[-+\d.e]*\d|inf|true|false", value):
        return f" Write it without quotes: {key} = {value}"
    if isinstance(value, dict) and (misplaced := [option for option in value if option in keys]):
        return f" If {misplaced[0]} is a setting of the estimator, put its line above [{key}]."
    return ""


def _drop_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_drop_nulls(item) for item in value if item is not None]
    return value
