"""The flagged samples: a table for the page, and a CSV file to download."""

from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from metricframe.evaluation.flags import find_flagged
from metricframe.evaluation.review import (
    build_audit_table,
    build_review_table,
    count_flagged_by_class,
    find_nearest_rows,
    join_columns,
)
from metricframe.files.output import get_writer
from metricframe.kernel import Indices
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.model.fitted import FittedModel
from metricframe.report.figures import encode_data_url
from metricframe.report.rows import RowTable, TrainingRows, format_value

MAX_LISTED = 1000
"""A longer table makes the page slow. The file always has every flagged sample."""
REVIEW_SAMPLE_SIZE = 100
"""The file has this many samples even if fewer are flagged."""
HEADINGS = {
    "output": "Output",
    "likelier_label": "Suggested",
    "expected": "Expected",
    "lower": "Lower",
    "upper": "Upper",
    "pair_label": "Label",
}
"""The columns of an audit table that the page shows beside the trust."""


class Review(NamedTuple):
    flagged_count: int
    unflagged_count: int
    """The labels of low trust for which no other class is more probable."""
    by_class: list[tuple[Any, int, int]]
    """For each class with flagged rows: its label, their count, and its row count."""
    table: RowTable | None
    file_url: str
    file_row_count: int


def build_review(estimator: Any, rows: TrainingRows, id_column: str) -> Review:
    """Collect the flagged samples, in ascending order of trust."""
    model, samples = rows.model, rows.samples
    flagged, by_class = find_flagged(model, samples.y), []
    if samples.kind == "labels":
        selected = estimator.select_for_review(REVIEW_SAMPLE_SIZE)
    else:
        selected = model.audit.trust.ravel().argsort(kind="stable")[:REVIEW_SAMPLE_SIZE]
    listed = np.r_[flagged, selected[~np.isin(selected, flagged)]]
    if samples.constraints is not None:
        columns = _build_constraint_columns(rows, listed)
    else:
        columns = _build_row_columns(rows, listed, id_column)
    if samples.kind == "labels":
        sizes = dict(
            zip(samples.classes.tolist(), np.bincount(samples.targets).tolist(), strict=True)
        )
        counts = count_flagged_by_class(model, samples.y)
        by_class = [(label, count, sizes[label]) for label, count in counts.items()]
    elif samples.kind == "tags":
        assert model.outputs is not None
        names = model.outputs.names
        tag_counts = np.bincount(flagged % len(names), minlength=len(names))
        order = np.argsort(-tag_counts, kind="stable")
        by_class = [(names[t], int(tag_counts[t]), len(samples.y)) for t in order if tag_counts[t]]
    frame, file = pl.DataFrame(columns, strict=False), BytesIO()
    get_writer("review.csv")(frame, file)
    return Review(
        flagged_count=len(flagged),
        unflagged_count=int(np.count_nonzero(model.audit.trust < TRUST_THRESHOLD)) - len(flagged),
        by_class=by_class,
        table=_tabulate_flagged(rows, flagged[:MAX_LISTED]) if len(flagged) else None,
        file_url=encode_data_url(file.getvalue(), "text/csv"),
        file_row_count=frame.height,
    )


def _get_row_indices(model: FittedModel, indices: Indices) -> Indices:
    return indices if model.outputs is None else indices // len(model.outputs.names)


def _build_row_columns(rows: TrainingRows, listed: Indices, id_column: str) -> dict[str, Any]:
    model, samples = rows.model, rows.samples
    row_indices = _get_row_indices(model, listed)
    values = {
        rows.column_names[column]: rows.get_values(row_indices, column)
        for column in sorted(rows.readable_columns)
    }
    if samples.kind == "labels":
        arguments = samples.X, samples.y, listed, rows.names, id_column, values
        return build_review_table(model, *arguments)
    columns = build_audit_table(model, samples.y, listed)
    return join_columns(id_column, rows.names[row_indices], columns, values)


def _tabulate_flagged(rows: TrainingRows, flagged: Indices) -> RowTable:
    """List each flagged row above its nearest neighbors, or the rows of each pair or tuple."""
    model, samples, details = rows.model, rows.samples, {}
    if samples.constraints is None:
        row_indices = _get_row_indices(model, flagged)
        groups = np.c_[row_indices, find_nearest_rows(model, samples.X, row_indices)[1]]
        audit = build_audit_table(model, samples.y, flagged)
    else:
        groups, audit = samples.constraints[flagged], _build_constraint_columns(rows, flagged)
    for name, heading in HEADINGS.items():
        if name in audit:
            details[heading] = list(map(format_value, audit[name]))
    if samples.kind == "tags":
        details["Suggested"] = np.where(audit["likelier_label"], "add", "remove").tolist()
    return rows.tabulate(groups, details | {"Trust": [f"{each:.2f}" for each in audit["trust"]]})


def _build_constraint_columns(rows: TrainingRows, indices: Indices) -> dict[str, Any]:
    samples = rows.samples
    assert samples.constraints is not None
    members = rows.names[samples.constraints[indices]].T
    columns = {f"row_{position}": names for position, names in enumerate(members, start=1)}
    if samples.kind == "pairs":
        columns["pair_label"] = np.where(samples.targets[indices], "similar", "dissimilar")
    return columns | {"trust": rows.model.audit.trust[indices].astype(float).round(4)}
