"""Writing a table of results to a file or to standard output."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import click
import polars as pl

from metricframe._text import aligned, counted
from metricframe.cli.console import escape_text, print_json, print_note
from metricframe.files.atomic import check_output
from metricframe.files.output import get_writer, write_table

MAX_ALIGNED_ROWS = 1000
"""A terminal gets a table of up to this many rows in aligned columns, and a longer one as CSV."""


def check_table(out: str | None, inputs: Iterable[str | None]) -> None:
    """Reject, before any work, a path to which a table cannot be written."""
    if out is not None:
        check_output(out, inputs)
        get_writer(out)


def show_table(
    out: str | None, keys: Mapping[str, Any], columns: Mapping[str, Any], as_json: bool
) -> None:
    """Write the user's own `keys`, and then our `columns`, to a file or to standard output."""
    table = {f"{name}_" if name in columns else name: values for name, values in keys.items()}
    table |= columns
    rows = len(next(iter(table.values())))
    if out is None and not as_json and sys.stdout.isatty() and rows <= MAX_ALIGNED_ROWS:
        _print_aligned(table)
    else:
        write_table(out, table, as_json)
    if out is not None:
        confirm_output(out, rows, as_json)


def confirm_output(out: str, rows: int, as_json: bool) -> None:
    """Report that a file was written."""
    if as_json:
        print_json({"out": out, "rows": rows})
    else:
        print_note(f"Wrote {counted(rows, 'row')} to {out}.")


def _print_aligned(table: Mapping[str, Any]) -> None:
    frame = pl.DataFrame(dict(table), strict=False)
    lines = [
        list(map(escape_text, table)),
        *(list(map(_format_value, row)) for row in frame.iter_rows()),
    ]
    numeric = [dtype.is_numeric() for dtype in frame.dtypes]
    for number, values in enumerate(aligned(lines, numeric)):
        click.secho("  ".join(values).rstrip(), bold=number == 0)


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if isinstance(value, float) else escape_text(value)
