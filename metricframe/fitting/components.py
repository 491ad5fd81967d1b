"""From the `loss`, `regularizer` and `solver` parameters to components."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from metricframe.kernel import (
    Loss,
    Regularizer,
    SettingError,
    Solver,
    check_number,
    choose_solver,
    installed,
    probe,
)

type Options = tuple[tuple[str, Any], ...]
"""A value for each option under search, with a name such as "loss__mu"."""

MAX_COMBINATIONS = 1000
"""Each combination is validated before the fit starts, and more would be a mistake."""


@dataclass(frozen=True, eq=False)
class Components:
    """A loss, its regularizers with their weights, and a solver that accepts them."""

    loss: Loss
    regularizers: tuple[tuple[float, Regularizer], ...]
    solver: Solver

    @property
    def fits_in_span(self) -> bool:
        return self.loss.fits_in_span and all(r.fits_in_span for _, r in self.regularizers)

    @property
    def selects_columns(self) -> bool:
        return self.loss.selects_columns or any(r.selects_columns for _, r in self.regularizers)

    @property
    def needs_pilot(self) -> bool:
        return any(r.needs_pilot for _, r in self.regularizers)


def list_options(loss: Any, regularizer: Any) -> tuple[Options, ...]:
    """Each combination of the options that were given as lists."""
    axes = {
        f"{owner}__{option}": values
        for owner, spec in {"loss": loss, **_name_regularizers(regularizer)}.items()
        for option, values in _get_listed_options(spec).items()
    }
    if not 0 < prod(map(len, axes.values())) <= MAX_COMBINATIONS:
        listed = ", ".join(axes)
        raise SettingError(f"{listed} must give 1 to {MAX_COMBINATIONS} combinations to try.")
    return tuple(tuple(zip(axes, values, strict=True)) for values in product(*axes.values()))


def create_components(loss: Any, regularizer: Any, solver: Any, options: Options) -> Components:
    """The components with these values for their listed options."""
    chosen_loss = installed().create("loss", _apply_options(loss, "loss", options))
    penalties = tuple(
        _create_regularizer(_apply_options(spec, owner, options))
        for owner, spec in _name_regularizers(regularizer).items()
    )
    toy_problem = probe(chosen_loss, [penalty for _, penalty in penalties])
    return Components(chosen_loss, penalties, choose_solver(solver, toy_problem))


def with_option(spec: Any, option: str, value: Any) -> Any:
    """A component's spec with one option changed. In a list, `option` starts with an index."""
    if isinstance(spec, str | Mapping):
        return {**({"name": spec} if isinstance(spec, str) else spec), option: value}
    index, _, inner = option.partition("__")
    if isinstance(spec, list) and index.isdigit() and int(index) < len(spec):
        return [with_option(s, inner, value) if i == int(index) else s for i, s in enumerate(spec)]
    if not hasattr(spec, "set_params"):
        raise SettingError(f"{spec!r} has no option {option!r}.")
    return spec.set_params(**{option: value})


def _name_regularizers(regularizer: Any) -> dict[str, Any]:
    """Each regularizer's spec, under the name that `set_params` knows it by."""
    if isinstance(regularizer, list | tuple):
        return {f"regularizer__{index}": spec for index, spec in enumerate(regularizer)}
    return {} if regularizer in (None, "none") else {"regularizer": regularizer}


def _get_listed_options(spec: Any) -> dict[str, list[Any]]:
    if isinstance(spec, Loss | Regularizer):
        spec = spec.get_params()
    if not isinstance(spec, Mapping):
        return {}
    return {
        option: list(values)
        for option, values in spec.items()
        if option != "name"
        and (isinstance(values, list | range) or getattr(values, "ndim", 0) == 1)
        and not any(isinstance(value, list) for value in values)  # That is a matrix.
    }


def _apply_options(spec: Any, owner: str, options: Options) -> Any:
    """One component's spec, with a single value in place of each of its lists."""
    own = {}
    for name, value in options:
        prefix, _, option = name.rpartition("__")
        if prefix == owner:
            own[option] = value
    if isinstance(spec, Mapping):
        return {**spec, **own}
    return type(spec)(**{**spec.get_params(), **own}) if own else spec


def _create_regularizer(spec: Any) -> tuple[float, Regularizer]:
    """A regularizer's weight in the sum, and the regularizer."""
    weight = 1.0
    if isinstance(spec, Mapping):
        spec = dict(spec)
        weight = spec.pop("weight", weight)
        check_number("weight", weight, ends="()")
    return float(weight), installed().create("regularizer", spec)
