"""Formatting of messages and tables."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def aligned(lines: Sequence[Sequence[str]], right: Sequence[bool]) -> list[list[str]]:
    """A table's cells, padded to their column's width. `right` marks the columns of numbers."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if is_right else str.ljust for is_right in right]
    return [
        [pad(cell, width) for cell, pad, width in zip(line, pads, widths, strict=True)]
        for line in lines
    ]
