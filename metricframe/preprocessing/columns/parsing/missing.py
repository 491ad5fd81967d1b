"""Regular expressions for the strings that denote a missing value."""

import polars as pl

BLANK = r"#(N/A|NV|[A-Z/0]+[!?])|"
"""A spreadsheet error or the empty string. These are missing in any column."""
NULL_MARKERS = r"(?i:n/?a|n\.a\.|-?nan|nat|null|<na>|\?)"
"""What programs write for null. These can be categories: "NA" is also North America."""
PLACEHOLDERS = r"(?i:none|missing)|[-–—.]"
"""What people type for an absent number or date. In a categorical column these are categories."""

MISSING_QUANTITY = f"^({NULL_MARKERS}|{PLACEHOLDERS}|{BLANK})$"
"""All of the above: a missing number, boolean, date, duration or vector."""


def clean_quantities(strings: pl.Series) -> pl.Series:
    """Normalize Unicode and whitespace, and replace missing values with null."""
    strings = strings.str.normalize("NFKC").str.strip_chars()
    return strings.set(strings.str.contains(MISSING_QUANTITY).fill_null(False), None)
