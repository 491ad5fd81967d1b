"""Atomic file writes, serialized across processes by a lock file."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from metricframe.kernel import SettingError

type PathLike = str | os.PathLike[str]


@contextmanager
def lock_output(path: PathLike) -> Iterator[None]:
    """Block other writers of `path`. Reentrant, so a read-modify-write can enclose `writing`."""
    from filelock import FileLock

    if _is_stream(Path(path)):
        yield
        return
    lock_path = _get_sibling_path(Path(path).resolve(), "lock")
    lock_path.parent.stat()  # filelock would create a missing directory.
    with FileLock(lock_path, is_singleton=True) as lock:
        try:
            yield
        finally:
            # A waiter that acquires the unlinked file retries. Windows unlinks it on release.
            if lock.lock_counter == 1:
                with suppress(OSError):
                    lock_path.unlink()


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only if the block exits without an exception."""
    if _is_stream(Path(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # Replace a symbolic link's target, not the link.
    temporary = _get_sibling_path(target, "part")
    try:
        with lock_output(target):
            temporary.unlink(missing_ok=True)  # Under the lock, it is from a killed process.
            try:
                with _create_like(temporary, target) as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                temporary.replace(target)
            finally:
                temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with writing(path) as file:
        file.write(text.encode())


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Raise `SettingError` if `path` is not writable or is one of `inputs`."""
    if _is_stream(Path(path)):
        return
    target = Path(path).resolve()
    for other in map(Path, filter(None, inputs)):
        if other.resolve() == target or (
            target.exists() and other.exists() and target.samefile(other)
        ):
            raise SettingError(f"Cannot write {path}: this command also uses that file.")
    if target.is_dir():
        raise SettingError(f"Cannot write {path}: it is a directory.")
    if target.exists() and not os.access(target, os.W_OK):
        raise SettingError(f"Cannot write {path}: it is read-only.")
    if not target.parent.is_dir():
        raise SettingError(f"Cannot write {path}: there is no directory {Path(path).parent}.")
    try:
        if target.exists():  # On Windows this fails while a spreadsheet has the file open.
            target.open("r+b").close()
        TemporaryFile(dir=target.parent).close()
    except OSError as error:
        advice = " Is it open in another program?" if target.exists() else ""
        raise SettingError(f"Cannot write {path}: {error.strerror}.{advice}") from error


@contextmanager
def _create_like(path: Path, template: Path) -> Iterator[BinaryIO]:
    """Create `path` with the permissions of `template`, if it exists, and never wider ones."""
    exists = template.exists()
    mode = stat.S_IMODE(template.stat().st_mode) if exists else 0o666
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        if exists:
            with suppress(OSError):  # Restore what the umask cleared. FAT has no chmod.
                path.chmod(mode)
        yield file


def _get_sibling_path(target: Path, extension: str) -> Path:
    """Return a hidden path of fixed length that is the same for every writer of `target`."""
    digest = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    return target.with_name(f".metricframe-{digest}.{extension}")


def _is_stream(path: Path) -> bool:
    """Devices and pipes, such as /dev/null, are written to and never replaced."""
    return path.is_char_device() or path.is_fifo()
