"""The commands that evaluate methods: `compare` and `crosscheck`."""

from dataclasses import asdict

import click

from metricframe.cli import options
from metricframe.cli.console import is_terminal, print_json, print_note
from metricframe.cli.options import Source


@click.command()
@click.argument("study", metavar="STUDY.toml")
@click.option("--out", metavar="DIR", help="For the results. [default: STUDY's name-results]")
@click.option("--data", metavar="DIR", help="The study's data directory. [default: beside it]")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes. [default: one per core]"
)
@options.scheduler
@options.as_json
def compare(
    study: str,
    out: str | None,
    data: str | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Compare losses and regularizers on held-out rows.

    An interrupted study resumes where it stopped when the command is given again.
    """
    from metricframe.cli.cluster import connect_cluster
    from metricframe.evaluation.study import compare as run_study

    with connect_cluster(scheduler):
        comparison = run_study(study, out, data=data, n_jobs=jobs, verbose=is_terminal())
    if as_json:
        print_json(comparison.summary)
    else:
        click.echo(comparison.table())
    print_note(f"The tables and the plot are in {comparison.folder}.")


@click.command()
@options.source(options.LABELS, options.RELATIONS)
@options.config
@options.as_json
def crosscheck(source: Source, config: str | None, as_json: bool) -> int:
    """Check the chosen solver against cvxpy.

    Both solve the same sample of the data. The exit status is 1 if they disagree.
    """
    import metricframe
    from metricframe.cli.inputs import load_inputs

    inputs = load_inputs(source, config, metric_only=True)
    given, named = inputs.arguments
    result = metricframe.crosscheck(inputs.estimator, *given, **named)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(str(result))
    return int(not result.passed)
