"""The `audit` command."""

from typing import TYPE_CHECKING, Any

import click

from metricframe.cli import options
from metricframe.cli.console import escape_text, print_note
from metricframe.cli.options import Source

if TYPE_CHECKING:
    from metricframe.files.dataset import Dataset
    from metricframe.kernel import Indices


@click.command()
@options.source(options.LABELS, options.VERIFIED)
@options.config
@options.features
@click.option("--top", type=click.IntRange(1), metavar="N", help="List the N least trusted rows.")
@click.option("--all", "every_row", is_flag=True, help="List every row.")
@click.option(
    "--review",
    type=click.IntRange(1),
    metavar="N",
    help="Select N rows to verify, with their values and a column to fill in for --verified.",
)
@options.table_out
@options.as_json
def audit(
    source: Source,
    config: str | None,
    features: str | None,
    top: int | None,
    every_row: bool,
    review: int | None,
    out: str | None,
    as_json: bool,
) -> None:
    """List the likely label errors or outlying targets, the least trusted first.

    Each comes with the probability (trust) that it is correct, and with the suggested label, or the
    expected target and its 95% interval. With tags or several targets, each has its own line.
    """
    import numpy as np

    from metricframe.cli.inputs import load_inputs
    from metricframe.cli.label_summary import collect_label_facts, describe_labels
    from metricframe.cli.results import check_table, show_table
    from metricframe.evaluation.flags import find_flagged
    from metricframe.evaluation.review import build_audit_table, build_review_table

    if review and (top or every_row):
        raise click.UsageError("--review selects its own rows, so omit --top and --all.")
    check_table(out, [*source.files, config])
    inputs = load_inputs(source, config, features=features)
    if review and (
        inputs.estimator.supervision != "labels" or "targets" in inputs.data.description
    ):
        raise click.UsageError("--review requires one class label per row. For others, use --top.")
    estimator: Any = inputs.fit()
    model, data, y = estimator.model_, inputs.data, inputs.y
    if model.classes is not None:
        for line in describe_labels(collect_label_facts(model, y)):
            print_note(escape_text(line))
    if review:
        rows = estimator.select_for_review(review)
        values = _get_values(data, rows)
        table = build_review_table(model, data.X, y, rows, data.keys, data.key_name, values)
        show_table(out, {}, table, as_json)
        print_note(
            "Fill in verified_label for each row, correct or not, then pass --verified FILE."
        )
        return
    trust, y = model.audit.trust, np.asarray(y)
    entries = trust.argsort(None, "stable")[:top] if top or every_row else find_flagged(model, y)
    keys = {data.key_name: data.keys[np.unravel_index(entries, trust.shape)[0]]}
    show_table(out, keys, build_audit_table(model, y, entries), as_json)


def _get_values(data: Dataset, rows: Indices) -> dict[str, Any]:
    """Return the named columns of these rows, except vectors, which no reviewer can read."""
    columns = [] if data.schema is None else data.features[rows]
    return {column.name: column for column in columns if not column.dtype.is_nested()}
