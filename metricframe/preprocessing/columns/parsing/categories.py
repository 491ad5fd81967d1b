"""Normalizing categories and labels, and merging their spelling variants."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from metricframe._text import counted, listed
from metricframe.preprocessing.columns.parsing.missing import (
    BLANK,
    MISSING_QUANTITY,
    NULL_MARKERS,
)
from metricframe.preprocessing.columns.raw import RawFrame

MAX_VARIANT_FRACTION = 0.1
"""A variant in more than one row, and in more than this fraction of a category, is no typo."""
MAX_PYTHON_LENGTH = 500
"""Up to this many values, a Python loop is faster than a polars expression."""
INTEGER = r"0|-?[1-9]\d{0,17}"
DECIMAL = r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?"


def normalize_category(text: str) -> str:
    """Remove differences in formatting alone: " a" becomes "a", and "1.0" becomes "1"."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if re.fullmatch(r"-?\d{1,15}\.\d+([eE][-+]?\d\d?)?", text) and float(text).is_integer():
        return str(int(float(text)))
    if moment := re.fullmatch(r"(\d{4}-\d\d-\d\d)(?: 00:00:00|( [\d:]{8}))(?:\.0+)?", text):
        return moment[1] + (moment[2] or "")
    return text


def fold_case(category: str) -> str:
    """Return the key shared by variants that differ in case, character width or a final dot."""
    return unicodedata.normalize("NFKC", category).casefold().rstrip(".") or category


def parse_categories(
    frame: RawFrame, name: str, spellings: str | None = None, strict: bool = True
) -> pl.Series:
    """Return a column with each category in its most frequent spelling, and null where missing.

    Args:
        frame: The frame that holds the column.
        name: The column's name.
        spellings: Whether to "merge" or "keep" two frequent variants.
        strict: Whether two frequent variants are an error if `spellings` is `None`.
    """
    strings = frame.get_strings(name)
    counts: dict[str, int] = dict(strings.drop_nulls().value_counts().iter_rows())
    normalized = {text: normalize_category(text) for text in sorted(counts)}
    missing = _find_missing(frame, name, set(normalized.values()), spellings)
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    for text, category in normalized.items():
        if category not in missing:
            variants[category if spellings == "keep" else fold_case(category)][text] = counts[text]

    mapping: dict[str, str] = {}
    merged = []
    for group in variants.values():
        totals: Counter[str] = Counter()
        for text, count in group.items():
            totals[normalized[text]] += count
        (category, count), *others = totals.most_common()
        is_ambiguous = others and others[0][1] > max(1, MAX_VARIANT_FRACTION * totals.total())
        if is_ambiguous and not spellings:
            if strict:
                raise frame.make_column_error(
                    name,
                    f"has both {category!r} ({count} rows) and {others[0][0]!r} ({others[0][1]} "
                    "rows). Pass --spellings merge if they are equal, or else --spellings keep.",
                )
            mapping |= {text: normalized[text] for text in group}
            continue
        mapping |= dict.fromkeys(group, category)
        rare = group.most_common()[1:]
        merged += [f"{text!r} as {category!r} ({counted(n, 'row')})" for text, n in rare]
    if merged:
        frame.notices.append(f"In column {name!r}, read {listed(merged)}.")
    return map_strings(strings, mapping.get, pl.String)


def map_strings(strings: pl.Series, function: Callable[[str], Any], dtype: Any) -> pl.Series:
    """Apply `function` once to each distinct non-null string."""
    if len(strings) <= MAX_PYTHON_LENGTH:
        texts = strings.to_list()
        results = {text: function(text) for text in set(texts) - {None}}
        return pl.Series("value", list(map(results.get, texts)), dtype)
    distinct = strings.unique().drop_nulls()
    indices = strings.cast(pl.Enum(distinct)).to_physical()
    return pl.Series("value", list(map(function, distinct)), dtype).gather(indices)


def make_category_matcher(categories: Sequence[str]) -> Callable[[str], str | None]:
    """Return a function from a new value to its known category, its normalized self, or `None`.

    The match ignores case, whitespace, and the leading zeros that a code loses as a number.
    """

    def get_key(text: str) -> str:
        return re.sub(r"^0+(?=\d+$)", "", fold_case(text))

    known = {category: category for category in categories if category}
    normalized = {normalize_category(category): category for category in known}
    by_key = {get_key(text): category for text, category in normalized.items()}

    def match(text: str) -> str | None:
        if category := known.get(text.strip()):
            return category
        text = normalize_category(text)
        category = normalized.get(text) or by_key.get(get_key(text))
        return category or (None if re.fullmatch(MISSING_QUANTITY, text) else text)

    return match


def _find_missing(frame: RawFrame, name: str, values: set[str], spellings: str | None) -> set[str]:
    """Return the values that denote null. "NA" does if a numeric column has it too."""
    blanks = {value for value in values if re.fullmatch(BLANK, value)}
    markers = {value for value in values if re.fullmatch(NULL_MARKERS, value)}
    if all(re.fullmatch(INTEGER, value) for value in values - blanks - markers):
        return blanks | markers
    for marker in sorted(markers) if spellings != "keep" else ():
        if any(_occurs_among_numbers(marker, other) for other in frame.data):
            blanks.add(marker)
            outcome = "is read as missing, as it is in a numeric column"
        else:
            outcome = "is read as a category; clear those values if they are missing"
        frame.notices.append(f"{marker!r} in column {name!r} {outcome}.")
    return blanks


def _occurs_among_numbers(marker: str, column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    strings = column.alias("value").str.strip_chars()
    if not (strings == marker).any():
        return False
    others = strings.filter(~strings.str.contains(MISSING_QUANTITY))
    return len(others) > 0 and others.str.contains(f"^({INTEGER}|{DECIMAL})$").all()
