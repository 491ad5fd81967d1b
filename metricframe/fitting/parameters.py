"""Validating an estimator's parameters, and turning them into a `FitConfig`."""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from metricframe.fitting.config import FitConfig
from metricframe.fitting.initialization import Start
from metricframe.fitting.methods import create_methods, is_default
from metricframe.fitting.search.presets import DEFAULT_SELECTOR, PREDICTORS
from metricframe.kernel import (
    IncompatibleError,
    Loss,
    Selector,
    SettingError,
    Stopping,
    check_choice,
    check_integer,
    check_number,
    installed,
)
from metricframe.model_selection.splitters import SklearnSplitter
from metricframe.preprocessing.scaling import SCALES
from metricframe.tasks.convert import is_convertible


def read_parameters(given: Mapping[str, Any], supervision: str, seed: int) -> FitConfig:
    """Validate an estimator's parameters for this kind of supervision, before any work."""
    given = {name: value for name, value in given.items() if not name.endswith("_")}
    check_choice("scale", given["scale"], "auto", *SCALES)
    check_choice("trust", given["trust"], "auto", "all", "tame", "vetted")
    check_choice("predictor", given.get("predictor", "auto"), "auto", *PREDICTORS)
    check_number("tol", given["tol"], 0, 1, "()")
    check_integer("max_iter", given["max_iter"])
    if given["n_components"] is not None:
        check_integer("n_components", given["n_components"])
    if not isinstance(given["time_column"], str | None):
        check_integer("time_column", given["time_column"], low=0)
    alphas, normalize = _read_alphas(given["alpha"]), _read_flag("normalize", given["normalize"])
    methods = create_methods(given, supervision)
    components = [*methods.values()][-1].components
    _check_supervision(components.loss, supervision)
    # The pair and tuple learners have a default of their own, and "kfold" overrules it.
    default_selector = DEFAULT_SELECTOR if supervision in ("labels", "amounts") else "auto"
    has_default_selector = is_default("selector", given["selector"], default_selector)
    return FitConfig(
        parameters=given,
        methods=methods,
        alphas=(0.0,) if given["regularizer"] in (None, "none", [], ()) else alphas,
        selector=None if has_default_selector else _create_selector(given["selector"]),
        scale=None if given["scale"] == "auto" else given["scale"],
        trust=None if given["trust"] == "auto" else given["trust"],
        max_dim=_read_max_dim(given["max_dim"], given["n_components"] or 0, components.loss),
        max_dim_is_auto=given["max_dim"] == "auto",
        n_components=given["n_components"],
        normalize=normalize,
        init=None if given["init"] is None else Start.of(given["init"]),
        robust=_read_flag("robust", given["robust"]),
        stopping=Stopping(float(given["tol"]), int(given["max_iter"])),
        seed=seed,
    )


def _read_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def _read_max_dim(max_dim: Any, n_components: int, loss: Loss) -> int | None:
    if max_dim == "auto":
        return max(loss.max_dim, n_components)
    if max_dim in (None, inf, "inf"):
        return None
    check_integer("max_dim", max_dim)
    if n_components > max_dim:
        raise SettingError(f"n_components cannot exceed max_dim, which is {max_dim}.")
    return int(max_dim)


def _read_alphas(alpha: Any) -> tuple[float, ...] | None:
    if isinstance(alpha, str):
        check_choice("alpha", alpha, "auto")
        return None
    values = list(alpha) if np.iterable(alpha) else [alpha]
    if not values:
        raise SettingError("alpha is an empty list; give at least one value, or 'auto'.")
    for value in values:
        check_number("alpha", value, 0, inf, "[]")
    return tuple(sorted(set(map(float, values)), reverse=True))


def _create_selector(spec: Any) -> Selector:
    if hasattr(spec, "get_n_splits") and not isinstance(spec, Selector):
        return SklearnSplitter(spec)
    selector: Selector = installed().create("selector", spec)
    return selector


def _check_supervision(loss: Loss, supervision: str) -> None:
    supervision = "pairs" if supervision == "matches" else supervision
    if is_convertible(supervision, loss.supervision):
        return
    losses = installed().classes("loss")
    able = [name for name, cls in losses.items() if is_convertible(supervision, cls.supervision)]
    raise IncompatibleError(
        f"The {installed().name_of(loss)} loss learns from {' or '.join(loss.supervision)}, "
        f"not from {supervision}. Losses that can: {', '.join(able)}."
    )
