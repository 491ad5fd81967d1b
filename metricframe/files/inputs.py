"""The checks and the decoding that precede every reader."""

from pathlib import Path

from metricframe._memory import check_memory
from metricframe.files.atomic import PathLike
from metricframe.kernel import DataError, SettingError

# Only these are detected reliably in a table that is mostly numbers.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
MEMORY_PER_BYTE = 4
"""Peak memory for each byte of text: as bytes, as text, and twice more in the parser."""
MEMORY_ADVICE = "Save the numbers as a .npy file, which stays on disk, or use fewer rows."


def check_input(path: PathLike, may_be_empty: bool = False) -> int:
    """Return the size in bytes of a file, which must exist."""
    file = Path(path)
    if not file.is_file():
        raise DataError(f"{path}: {'not a regular file' if file.exists() else 'no such file'}.")
    if not (size := file.stat().st_size) and not may_be_empty:
        raise DataError(f"{path} is empty.")
    return size


def check_fits(path: PathLike, needed: float, advice: str = MEMORY_ADVICE) -> None:
    """Reject a file that needs more bytes of memory than are free."""
    check_memory(needed, f"Reading {path}", advice)


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """Return the text of a data file, and any notice about its encoding."""
    check_fits(path, MEMORY_PER_BYTE * check_input(path))
    chosen = encoding or detect_encoding(path)
    try:
        text = path.read_text(chosen).removeprefix("\ufeff")
    except LookupError:
        raise SettingError(f"Unknown encoding {encoding!r}. Examples: cp1251, cp932.") from None
    except UnicodeError:
        raise DataError(f"{path} is not {chosen} text. Name its encoding: --encoding.") from None
    if encoding or chosen.startswith("utf") or text.isascii():
        return text, []
    return text, [f"{path} was read as Windows-1252; if names look wrong, give --encoding."]


def detect_encoding(path: PathLike) -> str:
    """Return the encoding of a text file."""
    import chardet

    data = Path(path).read_bytes()
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise DataError(f"{path} is not a text file.")
    return found.lower()
