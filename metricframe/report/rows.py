"""The training rows as the report shows them: names, targets and, on request, values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from metricframe.evaluation.samples import Samples
from metricframe.kernel import Indices
from metricframe.model.fitted import FittedModel
from metricframe.preprocessing.sparse import to_dense
from metricframe.report.canvas import format_number
from metricframe.report.metric import rank_columns

MAX_TABLE_WIDTH = 100
"""Wider rows are embeddings or pixels, whose single columns mean nothing to a reader."""
MAX_SHOWN_COLUMNS = 10
"""More do not fit on a printed page."""
MAX_VALUE_LENGTH = 300


class RowTable(NamedTuple):
    """Groups of related rows, such as a flagged row and its neighbors."""

    headings: list[str]
    groups: list[list[list[str]]]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The only access of the report to the values of `X`, so that `include_values` holds."""

    model: FittedModel
    samples: Samples
    names: Any
    column_names: list[str]
    include_values: bool

    @property
    def is_tabular(self) -> bool:
        """Whether single columns are few enough to be meaningful."""
        return len(self.column_names) <= MAX_TABLE_WIDTH

    @cached_property
    def readable_columns(self) -> list[int]:
        """The columns whose values may be written, the most important first."""
        if not (self.include_values and self.is_tabular):
            return []
        frame, columns = self.samples.frame, rank_columns(self.model).tolist()
        return [each for each in columns if frame is None or not frame.dtypes[each].is_nested()]

    def get_values(self, rows: Indices, column: int) -> Any:
        """Return one column of these rows, as a series or an array."""
        if self.samples.frame is None:
            return to_dense(self.samples.X[rows][:, [column]])[:, 0]
        return self.samples.frame.to_series(column).gather(rows)

    def tabulate(self, groups: Indices, details: dict[str, Any], first_member: int = 0) -> RowTable:
        """Format groups of rows: each row's name, any target, its `details` and its values.

        Args:
            groups: Row indices, with shape `(groups, members)`.
            details: By heading, and for each group: one string, or one for each of several members.
            first_member: The member to which the first string of a group belongs.
        """
        rows = groups.ravel()
        columns: list[tuple[str, Any]] = [("Row", self.names[rows].astype(str))]
        if self.samples.constraints is None:
            columns += self._format_targets(rows)
        for heading, strings in details.items():
            strings = np.array(strings, object).reshape(len(groups), -1)
            padded = np.full(groups.shape, "", object)
            padded[:, first_member : first_member + strings.shape[1]] = strings
            columns.append((heading, padded.ravel()))
        for column in self.readable_columns[:MAX_SHOWN_COLUMNS]:
            values = map(format_value, self.get_values(rows, column))
            columns.append((self.column_names[column], values))
        cells = np.array([list(values) for _, values in columns], object).T
        return RowTable([name for name, _ in columns], cells.reshape(*groups.shape, -1).tolist())

    def _format_targets(self, rows: Indices) -> list[tuple[str, Any]]:
        y, outputs = self.samples.y[rows], self.model.outputs
        if outputs is None:
            return [("Label" if self.samples.kind == "labels" else "Target", map(format_value, y))]
        names = outputs.names.astype(str)
        if self.samples.kind == "tags":
            return [("Tags", [", ".join(names[indicators == 1]) for indicators in y])]
        return [(name, map(format_value, each)) for name, each in zip(names, y.T, strict=True)]


def format_value(value: Any) -> str:
    """Format a table value. A missing one is an empty string."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        # A year or a code must not get a thousands separator.
        return format_number(float(value), 6).replace(",", "" if abs(float(value)) < 1e4 else ",")
    text = "" if value is None else str(value).removesuffix(" 00:00:00")
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"
