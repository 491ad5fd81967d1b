"""The `fit` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from metricframe.cli import options
from metricframe.cli.console import print_json, show_activity
from metricframe.cli.options import Source

if TYPE_CHECKING:
    from metricframe.cli.inputs import FitInputs
    from metricframe.files.dataset import Dataset

OUTPUT_OPTIONS = ("out", "report", "report_rows", "scheduler", "as_json")


@click.command()
@options.source(options.SECOND_TABLE, options.LABELS, options.VERIFIED, options.RELATIONS)
@options.config
@options.features
@click.option("--out", metavar="MODEL.npz", help="Where to save. [default: DATA's name.model.npz]")
@click.option("--report", metavar="REPORT.html", help="Also write an HTML report.")
@click.option("--report-rows", is_flag=True, help="Include the values of the rows that it lists.")
@click.option("--metric-only", is_flag=True, help="Save no training rows; `predict` needs them.")
@options.scheduler
@options.as_json
def fit(
    source: Source,
    config: str | None,
    features: str | None,
    out: str | None,
    report: str | None,
    report_rows: bool,
    metric_only: bool,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Learn a metric from labels, regression targets, pairs or triplets.

    DATA is a CSV, TSV, workbook, Parquet, ARFF, libsvm, .npy or .npz file. With --pairs, --target
    names the column of the pairs' file that says whether the two rows are the same; a file with
    no such column lists matches alone. With a second table RIGHT, each pair names a row of DATA and
    a row of RIGHT.
    """
    from metricframe.cli import summary
    from metricframe.cli.cluster import connect_cluster
    from metricframe.cli.inputs import load_inputs
    from metricframe.cli.provenance import record_files
    from metricframe.files.atomic import check_output
    from metricframe.model.fitted import PredictiveModel

    if report_rows and not report:
        raise click.UsageError("--report-rows requires --report.")
    out = out or f"{Path(source.data).stem}.model.npz"
    check_output(out, [*source.files, config])
    if report:
        check_output(report, [*source.files, config, out])
    inputs = load_inputs(source, config, metric_only, features)
    if metric_only and inputs.estimator.supervision == "amounts":
        raise click.UsageError(
            "A regressor stores its rows, so --metric-only does not apply. For the metric "
            "alone, fit with --features linear and use `metricframe export`."
        )
    with connect_cluster(scheduler):
        model = inputs.fit()
        if isinstance(model.model_, PredictiveModel):
            record_files(model.model_, [source.data], out)
        model.save(out)
        if report:
            _write_report(report, inputs, source, report_rows)
    facts = summary.collect_facts(inputs) | {"model": out, "report": report}
    if as_json:
        print_json(facts)
    else:
        click.echo(summary.describe_fit(facts))


@show_activity("Drawing the report")
def _write_report(path: str, inputs: FitInputs, source: Source, include_rows: bool) -> None:
    from metricframe.report import write_report

    members = None if inputs.relations is None else inputs.relations.members
    write_report(
        path,
        inputs.estimator,
        inputs.data.features,
        inputs.y,
        pairs=members if source.pairs else None,
        tuples=members if source.tuples else None,
        groups=inputs.data.groups,
        sample_weight=inputs.weights,
        row_names=inputs.data.keys.tolist(),
        column_names=inputs.data.names,
        id_column=inputs.data.key_name,
        include_rows=include_rows,
        title=Path(source.data).name,
        command=_format_command_line(),
        row_meaning=_describe_row_keys(inputs.data),
    )


def _describe_row_keys(data: Dataset) -> str:
    if data.ids is not None:
        return f"its value in the column '{data.key_name}'"
    return f"its number in the file, in which the first one used is row {data.rows[0]}"


def _format_command_line() -> str:
    """Return the running command, without its output options."""
    context = click.get_current_context()
    arguments = context.command_path.split()
    for parameter in context.command.params:
        value = context.params.get(str(parameter.name))
        if value is False and parameter.secondary_opts:
            arguments += parameter.secondary_opts
        elif value and parameter.name not in OUTPUT_OPTIONS:
            flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
            for item in value if isinstance(value, tuple) else [value]:
                arguments += flag if item is True else [*flag, item]
    return shlex.join(arguments)
