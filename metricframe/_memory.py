"""Memory checks that reject a job before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from metricframe.kernel import DataError

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
CGROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}
"""For version 2 and version 1: the file with the limit, and the lines of memory.stat that count
against it. Pages of files, memory maps included, do not: the system drops them when it must."""
MIN_CHECKED_BYTES = 1 << 28
"""Smaller allocations are not worth the time of reading the free memory."""
RUNTIME_ADDRESS_SPACE = 2e9
"""The bytes that polars, LLVM, BLAS and their threads map for even the smallest job."""
MAX_WIDTH = 4096
"""The most columns that a metric is solved on."""
SOLVER_MATRIX_COUNT = 60
"""Matrices of the metric's size that a solve, and the path around it, hold at once."""


def get_available_memory() -> float:
    """Return the bytes of memory that are available, within any container's limit."""
    return max(0, min([psutil.virtual_memory().available, *_get_cgroup_headroom()]))


def _get_cgroup_headroom() -> Iterator[int]:
    """Yield the bytes left under the limits of this process's control group and its parents."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in CGROUP_FILES:
            continue
        limit_file, counted = CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for directory in (CGROUP_ROOT / controller / level for level in (own, *own.parents)):
            with suppress(OSError, ValueError):  # Hidden from a container, or with no limit.
                usage = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                used = sum(int(usage.get(name, 0)) for name in counted)
                yield int((directory / limit_file).read_text()) - used


def check_memory(byte_count: float, subject: str, advice: str) -> None:
    """Raise `DataError` if `byte_count` bytes are not available."""
    _check_address_space(byte_count, subject, advice)
    if byte_count > MIN_CHECKED_BYTES and byte_count > (free := get_available_memory()):
        raise DataError(
            f"{subject} needs about {byte_count / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB "
            f"is free. {advice}"
        )


def _check_address_space(byte_count: float, subject: str, advice: str) -> None:
    """At the limit of `ulimit -v`, native libraries abort the process instead of raising."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return
    process = psutil.Process()
    if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return
    if (total := byte_count + max(process.memory_info().vms, RUNTIME_ADDRESS_SPACE)) > limit:
        raise DataError(
            f"{subject} needs about {total / 1e9:.2f} GB of virtual memory, and the address-space "
            f"limit is {limit / 1e9:.2f} GB. Raise the limit with ulimit -v. "
            + (advice if limit > RUNTIME_ADDRESS_SPACE else "")
        )


def check_size(
    rows: int, columns: int, max_dim: int | None, in_span: bool, is_sparse: bool = False
) -> None:
    """Raise `DataError` if a fit of this shape exceeds `MAX_WIDTH` or the available memory."""
    width = min(columns, max_dim or columns, rows if in_span else columns)
    if width > MAX_WIDTH:
        raise DataError(
            f"A metric on {width} columns exceeds the limit of {MAX_WIDTH}. "
            "Set max_dim to 'auto', or to a smaller number."
        )
    solve_bytes = 8 * (SOLVER_MATRIX_COUNT * width**2 + 8 * rows * width)
    check_memory(solve_bytes, f"Fitting {rows} rows on {width} columns", "Set a smaller max_dim.")
    if is_sparse and max_dim:  # They are reduced without a dense copy.
        return
    scaling_bytes = 8 * (3 * rows * columns + 3 * min(rows, columns) ** 2)
    advice = "Leave alpha='auto', which fits on a sample of the rows, or pass fewer columns."
    check_memory(scaling_bytes, f"Scaling {rows} rows of {columns} columns", advice)
