"""A cache for solvers, which often evaluate one factor twice: its value, then its gradient."""

from collections.abc import Callable

from metricframe.kernel import Matrix


def _get_key(factor: Matrix) -> object:
    """Bytes are compared several times faster than arrays, and only up to the first difference."""
    return factor.shape, factor.tobytes()


class LastResult[Result]:
    """Keeps what was computed at the last factor."""

    def __init__(self) -> None:
        self._last: tuple[object, Result] | None = None

    def at(self, factor: Matrix) -> Result | None:
        """The kept result, if it is for this factor."""
        return self._last[1] if self._last and _get_key(factor) == self._last[0] else None

    def keep(self, factor: Matrix, result: Result) -> Result:
        """Keep this result in place of the last, and return it."""
        self._last = _get_key(factor), result
        return result

    def __call__(self, factor: Matrix, compute: Callable[[], Result]) -> Result:
        """The kept result if it is for this factor, and otherwise `compute()`."""
        known = self.at(factor)
        return self.keep(factor, compute()) if known is None else known
