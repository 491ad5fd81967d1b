"""Checks for a component's `validate` method."""

from math import inf
from numbers import Integral, Real

from metricframe.kernel.errors import SettingError, unknown


def check_number(
    name: str, value: object, low: float = 0, high: float = inf, ends: str = "[)"
) -> None:
    """Require a number in an interval; `ends` holds its brackets, so "(]" is low < value ≤ high."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise SettingError(f"{name} must be a number in {interval}, not {value!r}.")


def check_integer(name: str, value: object, low: int = 1) -> None:
    """Require an integer of at least `low`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        raise SettingError(f"{name} must be an integer of at least {low}, not {value!r}.")


def check_choice(name: str, value: object, *choices: str) -> None:
    """Require one of a few strings."""
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)
