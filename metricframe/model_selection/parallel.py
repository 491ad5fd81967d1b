"""Running independent jobs through joblib: on threads, or on the back end that the user chose."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from metricframe.geometry.threads import in_threads, use_threads

Run = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]


@contextmanager
def workers(common: Any) -> Iterator[Run]:
    """Gives `run(function, jobs)`, which is `[function(common, *job) for job in jobs]`.

    Under a Dask back end, `common` is sent to each worker once, however often `run` is called.
    """
    local = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    handle = scatter(common)

    def run(function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        if local:
            return in_threads(lambda job: function(common, *job), jobs)
        parallel = Parallel(configured_workers() or threads, batch_size=1)
        return parallel(delayed(_on_one_thread)(function, handle, *job) for job in jobs)

    with use_threads() as threads:
        yield run


def configured_workers() -> int | None:
    """The `n_jobs` of an enclosing `joblib.parallel_config`, if it gives one."""
    return get_active_backend()[1]


def _on_one_thread(function: Callable[..., Any], common: Any, *job: Any) -> Any:
    with use_threads(1):
        return function(gather(common), *job)


def scatter(value: Any) -> Any:
    """A handle to pass as a task's own argument; the task calls `gather` on it.

    On a Dask cluster each worker gets the value once. Left to itself, joblib would put the only
    copy on one worker, and every task would be cancelled if that worker died. Made by a task, the
    value stays with the scheduler, which can make it again.
    """
    backend, _ = get_active_backend()
    client = getattr(backend, "client", None)
    return value if client is None else client.submit(_OpaqueValue(value), pure=False)


def gather(argument: Any) -> Any:
    """The value behind a handle from `scatter`."""
    # A cluster that is down to one thread leaves joblib to run tasks here, with nothing fetched.
    return argument.result() if hasattr(argument, "client") else argument


class _OpaqueValue:
    """Keeps Dask from searching the value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value
