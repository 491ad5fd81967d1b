"""A file's values under their column names, before type inference."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from shlex import quote
from typing import Any, ClassVar, Self

from metricframe._text import listed
from metricframe.files.inputs import check_fits
from metricframe.kernel import DataError, Mask, unknown
from metricframe.preprocessing.columns.raw import ParseOptions, RawFrame

MAX_LISTED_NAMES = 20
"""An error lists the columns only up to this many."""
INDEX = "(index)"
"""The name given to an unnamed first column, which is how pandas and R write row labels."""
UNNAMED = {"", "Unnamed: 0"}


@dataclass(frozen=True, kw_only=True)
class Reading(ParseOptions):
    """The options for reading a file. `None` infers the value."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None


@dataclass(frozen=True, eq=False)
class Table(RawFrame):
    """The contents of a file: strings, unless the format is typed.

    Rows are numbered as a spreadsheet shows them, or from 0 in binary formats.
    """

    REMEDIES: ClassVar[dict[str, str]] = {
        "decimal": "Pass --decimal point or --decimal comma.",
        "dates": "Pass --dates dmy or --dates mdy.",
        "categorical": "pass --categorical {name}",
        "drop": "Pass --drop {name}.",
    }

    matrix: Any = None
    """The unnamed features of a NumPy or libsvm file. Its other arrays are in `data`."""
    index: tuple[str, ...] = ()
    """The columns that the file itself marks as row labels."""
    reading: Reading = field(default=Reading(), kw_only=True)

    def get_remedy(self, kind: str, name: str) -> str:
        return super().get_remedy(kind, quote(name))

    def find_column(self, name: str) -> str:
        """Return the column that `name` refers to, or raise."""
        if (found := self.match([name])[0]) is None:
            problem = str(unknown("column", name, self.data.columns))
            if self.data.width > MAX_LISTED_NAMES:
                problem = problem.partition(" Choose from: ")[0]
            raise DataError(f"{self.source}: {problem}{self.suggest_option()}")
        return found

    def suggest_option(self) -> str:
        """Return a sentence on the option that may help if a column is not found, if any."""
        if self.data.width == 1 and self.reading.separator and self.source != "X":
            return " If it has several columns, pass --separator."
        is_numbered = sum(map(is_number, self.data.columns)) > self.data.width / 2
        if is_numbered and self.reading.header is None:
            return " If its first row is data, pass --no-header."
        return ""

    def match(self, names: Sequence[str]) -> list[str | None]:
        """For each name, return that column, or the only one that differs in case or spacing."""
        present, requested = set(self.data.columns), set(names)
        others = [column for column in self.data.columns if column not in requested]
        counts = Counter(map(_fold_name, others))
        by_key = {
            _fold_name(column): column for column in others if counts[_fold_name(column)] == 1
        }
        return [name if name in present else by_key.pop(_fold_name(name), None) for name in names]

    def filter_rows(self, rows: Mask) -> Self:
        """Return the table with only these rows."""
        matrix = self.matrix
        if matrix is not None:
            advice = "Remove its unlabeled rows, so that it is not copied."
            check_fits(self.source, matrix.size * matrix.dtype.itemsize, advice)
            matrix = matrix[rows]
        numbers = None if self.numbers is None else self.numbers.filter(rows)
        data = self.data.filter(rows)
        return replace(self, data=data, rows=self.rows[rows], matrix=matrix, numbers=numbers)


def normalize_column_names(source: str, written: Sequence[str]) -> list[str]:
    """Normalize a file's column names, which must be distinct."""
    names = [unicodedata.normalize("NFC", " ".join(name.split())) for name in written]
    names = [INDEX if name in UNNAMED else name for name in names]
    # polars would read these as patterns.
    names = [f"[{name}]" if re.fullmatch(r"\*|\^.*\$", name) else name for name in names]
    counts = Counter(names).items()
    if repeated := [f"{count} columns are named {name!r}" for name, count in counts if count > 1]:
        raise DataError(f"{source}: {listed(repeated)}.")
    return names


def is_number(name: str) -> bool:
    """Whether a column name has the syntax of a number."""
    return bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name.strip()))


def _fold_name(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())
