"""The files that a model's training rows came from, so that their values can be read again.

Each path is stored relative to the model file, so that a directory with both can be moved.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from metricframe.files.atomic import PathLike
from metricframe.model.fitted import FittedModel


def find_training_files(model: FittedModel, model_file: PathLike) -> list[str]:
    """Return the recorded files that still exist."""
    directory = Path(model_file).resolve().parent
    paths = (directory / name for name in model.columns.table.get("files", []))
    return [str(path) for path in paths if path.is_file()]


def record_files(model: FittedModel, files: Iterable[PathLike], model_file: PathLike) -> None:
    """Record `files` in a model from the command line, before it is saved as `model_file`."""
    directory, names = Path(model_file).resolve().parent, []
    for file in files:
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            names.append(Path(os.path.relpath(Path(file).resolve(), directory)).as_posix())
    if model.columns.table:
        model.columns.table["files"] = list(dict.fromkeys(names))
