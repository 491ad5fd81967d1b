"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Any

import click

CLEAR_LINE = "\r\x1b[K"
COLORS = {"note": "cyan", "warning": "yellow", "error": "red"}
MIN_VISIBLE_FRACTION = 0.005
"""A smaller fraction would be printed as 0%."""


def print_note(message: str, level: str = "note") -> None:
    """Print one line on standard error."""
    line = f"{click.style(level + ':', fg=COLORS[level])} {escape_text(message)}"
    click.echo((CLEAR_LINE if is_terminal() else "") + line, err=True)  # Over any progress bar.


def print_notes(messages: Iterable[str]) -> None:
    """Print a line for each message."""
    for message in messages:
        print_note(message)


@contextmanager
def show_activity(activity: str) -> Iterator[None]:
    """Show `activity` on a terminal until the block exits."""
    if is_terminal():
        click.echo(f"{escape_text(activity)}...", err=True, nl=False)
    try:
        yield
    finally:
        if is_terminal():
            click.echo(CLEAR_LINE, err=True, nl=False)


def escape_text(text: object) -> str:
    """Return `text` on one line, with control characters escaped."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(str(text).split()))


def describe_fractions(fractions: Iterable[tuple[Any, float]]) -> str:
    """Format columns with their fractions of a distance: "age 61%, plan 39%"."""
    visible = ((name, value) for name, value in fractions if value >= MIN_VISIBLE_FRACTION)
    return ", ".join(f"{name} {value:.0%}" for name, value in visible)


def is_terminal() -> bool:
    """Return whether standard error is a terminal, on which progress is shown."""
    return sys.stderr.isatty()


def print_json(value: Any) -> None:
    """Print strict JSON, in which infinity is "inf" and NaN is null."""
    click.echo(json.dumps(_to_json_value(value), indent=2))


def _to_json_value(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float) and not isfinite(value):
        return str(value) if value == value else None
    return value if isinstance(value, bool | int | float | None) else str(value)
