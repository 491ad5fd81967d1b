"""The errors that metricframe raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class MetricFrameError(ValueError):
    """A problem that the user can fix; the message names its cause."""


class SettingError(MetricFrameError):
    """A setting is unknown or out of range."""


class DataError(MetricFrameError):
    """The data cannot be read, or nothing can be learned from it."""


class IncompatibleError(MetricFrameError):
    """The chosen components cannot work together."""


class PluginError(MetricFrameError):
    """A plugin is installed but could not be loaded."""


def unknown(what: str, name: object, valid: Iterable[str]) -> SettingError:
    """The error for a name that is not among `valid`, pointing to the nearest one."""
    names = sorted(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    return SettingError(f"Unknown {what} {name!r}.{hint} {choices}")
