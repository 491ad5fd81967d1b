"""The `match` command."""

from dataclasses import replace

import click

from metricframe.cli import options
from metricframe.cli.console import is_terminal, print_note
from metricframe.cli.options import Source


@click.command()
@options.model_file
@options.source(options.SECOND_TABLE)
@click.option("--one-to-one", is_flag=True, help="Give each row at most one match.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="P",
    help="The lowest probability to accept. [default: by the model's strategy]",
)
@click.option(
    "--review",
    type=click.IntRange(1),
    metavar="N",
    help="List the N least certain pairs instead, side by side, to label for `fit --pairs`.",
)
@click.option("--clusters", metavar="FILE", help="Also write every row's cluster to this table.")
@options.table_out
@options.as_json
def match(
    model_file: str,
    source: Source,
    one_to_one: bool,
    threshold: float | None,
    review: int | None,
    clusters: str | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Link the rows of DATA to those of RIGHT, or find the duplicates in DATA.

    The model must have been fitted with --pairs. Each match comes with its probability, its cluster
    and the columns that decided it.
    """
    from metricframe.cli import matches
    from metricframe.cli.results import check_table, show_table
    from metricframe.estimators.storage import load
    from metricframe.files.output import write_table
    from metricframe.kernel import SettingError

    check_table(out, [model_file, *source.files])
    check_table(clusters, [model_file, *source.files, out])
    estimator = load(model_file)
    if estimator.kind != "pairs":
        raise SettingError(
            f"{model_file} is a {estimator.kind} model, but match needs one fitted with --pairs."
        )
    tables = [source.read_for(estimator.model_)]
    if source.right is not None:
        description = estimator.table_
        if description.get("right_id"):  # From here on, it is the id column to look for.
            description["id"] = description["right_id"]
        right = replace(source, data=source.right, id=source.right_id or source.id)
        tables.append(right.read_for(estimator.model_))
    estimator.verbose = is_terminal()
    result = estimator.match(
        *(table.features for table in tables), one_to_one=one_to_one, threshold=threshold
    )
    print_note(matches.describe_matches(result))
    if review is None:
        columns = matches.tabulate_matches(estimator, tables, result)
    else:
        columns = matches.tabulate_review(tables, result, review)
    if clusters is not None:
        write_table(clusters, matches.tabulate_clusters(tables, result))
    show_table(out, {}, columns, as_json)
