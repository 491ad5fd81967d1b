"""Warnings that point at the user's line, at any depth of the call stack."""

import os
import warnings
from pathlib import Path

PACKAGE_DIRECTORY = f"{Path(__file__).parent}{os.sep}"
"""With a trailing separator, so that it is no prefix of a sibling package."""


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Emit a warning from the first frame outside the package."""
    warnings.warn(message, category, skip_file_prefixes=(PACKAGE_DIRECTORY,))
