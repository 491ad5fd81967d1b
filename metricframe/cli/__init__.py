"""The command line. A command imports what it needs when it runs, so that start-up is quick."""

import errno
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from metricframe.cli.commands import apply, audit, compare, edit, fit, match, plugins
from metricframe.cli.console import print_note

DEBUG = "METRICFRAME_DEBUG"
OBJECTS_PER_COLLECTION = 200_000
"""Imports make many objects and no garbage. Python's default, 700, has it search them often."""


class Program(click.Group):
    """click's group of commands, with two defaults overridden."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in workflow order, not alphabetically."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:  # click would take it for Ctrl-D.
            raise RuntimeError(f"Unexpected end of file ({error}).") from error


@click.group(
    cls=Program,
    commands=[
        fit.fit,
        apply.transform,
        apply.predict,
        apply.neighbors,
        match.match,
        audit.audit,
        edit.add,
        edit.remove,
        apply.export,
        compare.compare,
        compare.crosscheck,
        plugins.plugins,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with: metricframe fit DATA --target COLUMN",
)
@click.version_option(package_name="metricframe", message="%(prog)s %(version)s")
def program() -> None:
    """Learn a distance between the rows of a table from labels that may contain errors."""


def start() -> NoReturn:
    """`main`, as a process of its own, which can spare itself most garbage collection."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    try:
        main()
    finally:
        gc.freeze()  # Or the interpreter would search every object once more as it ends.


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command, and end any failure with one line on standard error."""
    arguments = sys.argv[1:] if arguments is None else arguments
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # No command opens a window, and a notebook passes on a backend that may not be installed.
    os.environ["MPLBACKEND"] = "agg"
    # SIGTERM unwinds as Ctrl-C does, which removes any half-written file.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_note(str(message), "warning")
            # The commands have matched the columns before scikit-learn sees them.
            warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
            status = program.main(arguments or ["--help"], "metricframe", standalone_mode=False)
            sys.stdout.flush()
    except click.Abort:
        _exit_with_error("Interrupted.", 130)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "metricframe"
        _exit_with_error(f"{error.format_message()} See '{command} --help'.", 2)
    except Exception as error:
        if os.environ.get(DEBUG):
            raise
        _exit_with_error(_describe_error(error), 1)
    finally:
        signal.signal(signal.SIGTERM, previous)
    sys.exit(status)


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno != errno.ENOMEM:
        cause = f"{error.strerror or error}."
        return f"{error.filename}: {cause}" if error.filename else cause
    if isinstance(error, MemoryError | OSError):
        return "Out of memory. Use fewer rows or columns, or a smaller max_dim."
    if isinstance(error, ValueError):
        return str(error)
    return f"{type(error).__name__}: {error} (Set {DEBUG}=1 for the traceback.)"


def _exit_with_error(message: str, status: int) -> NoReturn:
    for line in filter(str.strip, message.split("\n")):  # One line per invalid column.
        print_note(line, "error")
    sys.exit(status)
