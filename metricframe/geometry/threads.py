"""A thread pool that does not oversubscribe the cores.

Work is partitioned identically and summed in the same order for any thread count, and BLAS runs on
one thread inside each task, so results do not depend on the thread count.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock, local
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_thread = local()


class _ProcessWideLimit:
    """Limits the process-wide BLAS libraries to one thread, from first entry to last exit."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.caller_count = 0
        self.thread_budget = 1
        self.limiter: Any = None

    def __enter__(self) -> int:
        """Return this caller's part of the threads that BLAS was allowed."""
        with self.lock:
            if not self.caller_count:
                self.thread_budget = _get_blas_thread_count()
                self.limiter = _select_blas(is_thread_local=False).limit(limits=1)
                # Only the controlling thread can set the count, and another thread may exit last.
                OpenBLASController.clear_controlling_thread()
            self.caller_count += 1
            return max(1, self.thread_budget // self.caller_count)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.caller_count -= 1
            if not self.caller_count:
                self.limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


_process_wide_limit = _ProcessWideLimit()


@cache
def _find_blas() -> Any:
    import scipy.linalg  # noqa: F401  (it loads a second BLAS, which must be found too)

    return ThreadpoolController().select(user_api="blas")


@cache
def _select_blas(is_thread_local: bool) -> Any:
    """MKL, and any BLAS built on OpenMP, keep one thread count for each calling thread."""
    paths = [
        info["filepath"]
        for info in _find_blas().info()
        if is_thread_local
        == (info["internal_api"] == "mkl" or info.get("threading_layer") == "openmp")
    ]
    return _find_blas().select(filepath=paths)


def _get_blas_thread_count() -> int:
    """Fall back to `OMP_NUM_THREADS` where threadpoolctl finds no BLAS, as with Accelerate."""
    if counts := [library.num_threads for library in _find_blas().lib_controllers]:
        return max(counts)
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]  # One per nesting level.
    return int(setting) if setting.isdecimal() else _count_cores()


def _count_cores() -> int:
    from joblib import cpu_count  # Unlike `os.cpu_count`, it respects a container's quota.

    return cpu_count()


@cache
def _get_pool(size: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits a pool but not its threads.
    return ThreadPoolExecutor(size, "metricframe", _initialize_worker)


def _initialize_worker() -> None:
    """Set the thread-local limits, which a new thread does not inherit."""
    _thread.count = 1
    _select_blas(is_thread_local=True).limit(limits=1)
    ThreadpoolController().select(user_api="openmp").limit(limits=1)


@contextmanager
def use_threads(count: int | None = None) -> Iterator[int]:
    """Let `in_threads` use `count` threads: by default the enclosing count, or else BLAS's.

    BLAS's count is the one that `OMP_NUM_THREADS`, threadpoolctl and joblib's workers all set.
    As with `n_jobs`, -1 is every core of this machine, and -2 all but one.
    """
    if count is not None and count < 0:
        count = max(1, _count_cores() + 1 + count)
    outer_count = getattr(_thread, "count", None)
    with _process_wide_limit as default_count, _select_blas(is_thread_local=True).limit(limits=1):
        _thread.count = count or outer_count or default_count
        try:
            yield _thread.count
        finally:
            _thread.count = outer_count


def stream[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`map(function, items)`, on the threads that `use_threads` allows."""
    count = getattr(_thread, "count", None) or 1
    if count == 1 or len(items) < 2:
        return map(function, items)
    return _get_pool(count, os.getpid()).map(function, items)


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """All of `stream`, as a list."""
    return list(stream(function, items))


def chunks(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
