"""A lock that admits any number of queries, or one edit."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Lock
from typing import Self


class ReadWriteLock:
    """It is not reentrant. A waiting writer blocks new readers, so it cannot starve."""

    def __init__(self) -> None:
        self._entry, self._readers_left, self._reader_count = Lock(), Condition(), 0

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """A copy or a pickle is a new, released lock."""
        return type(self), ()

    @contextmanager
    def acquire_read(self) -> Iterator[None]:
        with self._entry, self._readers_left:
            self._reader_count += 1
        try:
            yield
        finally:
            with self._readers_left:
                self._reader_count -= 1
                self._readers_left.notify_all()

    @contextmanager
    def acquire_write(self) -> Iterator[None]:
        with self._entry:
            with self._readers_left:
                self._readers_left.wait_for(lambda: not self._reader_count)
            yield
