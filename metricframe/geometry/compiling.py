"""Compilation with numba, which is imported on the first call of a compiled function."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any

# Sums may be reordered, so that they vectorise; infinities keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


class _VerifiedCacheFile:
    """Wraps numba's cache file, so that a damaged, stale or unwritable entry is a cache miss.

    numba writes its index before the machine code, and reuses file names. After a failed or
    concurrent write, the index can name other code. Each entry therefore stores its own key.
    """

    def __init__(self, file: Any) -> None:
        self.file = file
        self.version = file._version, file._source_stamp, _hash_geometry_sources()

    def load(self, key: Any) -> Any:
        try:
            entry = self.file.load(key)
            return entry[2] if entry and entry[:2] == (self.version, key) else None
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save(self, key: Any, code: Any) -> None:
        with suppress(Exception):
            self.file.save(key, (self.version, key, code))

    def flush(self) -> None:
        self.file.flush()


@cache
def _hash_geometry_sources() -> bytes:
    """numba tracks a function's own file, but not the functions of this package that it inlines."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class compiled:
    """Decorates a free function on arrays. It runs without the GIL, and is cached on disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        update_wrapper(self, function)

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        import metricframe.geometry._simd_llvm  # noqa: F401  (registers the vector types)

        jit: Any = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(self.function)
        if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            with suppress(RuntimeError):  # With no writable directory, compile once per process.
                jit.enable_caching()
                jit._cache._cache_file = _VerifiedCacheFile(jit._cache._cache_file)
        return jit

    @property
    def _numba_type_(self) -> Any:
        """Lets one compiled function call another."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)
