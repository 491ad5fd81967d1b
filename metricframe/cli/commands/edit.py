"""The commands that change which rows a model holds: `add` and `remove`."""

from typing import TYPE_CHECKING, Any

import click

from metricframe.cli import options
from metricframe.cli.console import print_json, print_note, print_notes
from metricframe.cli.options import Source

if TYPE_CHECKING:
    from metricframe.estimators.predictive import PredictiveEstimator
    from metricframe.model.fitted import PredictiveModel

model_out = click.option(
    "--out", metavar="MODEL.npz", help="The output model file. [default: in place]"
)


@click.command()
@options.model_file
@options.source([options.target, options.weights])
@model_out
@options.as_json
def add(model_file: str, source: Source, out: str | None, as_json: bool) -> None:
    """Add rows to the reference set, of new classes too, without a new fit.

    Targets, ids and weights are read from the same columns as in training, unless you name others.
    """
    from metricframe.cli.additions import name_added_rows, read_additions
    from metricframe.files.formats import read_table

    estimator = _open_estimator(model_file, out, source.files)
    model = estimator.model_
    table = read_table(source.data, source.reading)
    data = read_additions(model, table, source.targets, source.id, source.drop, source.weights)
    print_notes(data.notices)
    names = name_added_rows(model, data)
    estimator.add(data.features, data.y, data.weights, names=names)
    if data.ids is None:
        print_note(f"The new rows are numbered {names[0]} to {names[-1]}.")
    elif model.columns.table:
        model.columns.table["id"] = model.columns.table["id"] or data.key_name
    _report_edit(
        model, _save_model(model, model_file, out, source.data), "added", len(names), as_json
    )


@click.command()
@options.model_file
@click.argument("names", nargs=-1, metavar="[ROW]...")
@click.option("--listed", metavar="FILE", help="Also the rows in this table's first column.")
@model_out
@options.as_json
def remove(
    model_file: str, names: tuple[str, ...], listed: str | None, out: str | None, as_json: bool
) -> None:
    """Remove rows from the reference set, without a new fit.

    Each ROW is what `neighbors` calls it: its id, or else its number.
    """
    from metricframe.cli.additions import read_names

    if not names and listed is None:
        raise click.UsageError("Name the rows to remove, or give --listed.")
    estimator = _open_estimator(model_file, out, [listed])
    model = estimator.model_
    rows: list[Any] = [*names, *(read_names(listed, model) if listed else [])]
    if model.reference_set.row_names is None:
        if not all(row.isdecimal() for row in rows):
            raise click.UsageError("The model has no ids, so give positions in its X, from 0.")
        rows = list(map(int, rows))
    before = model.reference_set.row_count
    estimator.remove(rows, names=True)
    _report_edit(
        model,
        _save_model(model, model_file, out),
        "removed",
        before - model.reference_set.row_count,
        as_json,
    )


def _open_estimator(
    model_file: str, out: str | None, inputs: list[str | None]
) -> PredictiveEstimator:
    """Load the estimator, and lock the output file until the command exits."""
    from metricframe.estimators.storage import restore_estimator
    from metricframe.files.atomic import check_output, lock_output
    from metricframe.kernel import SettingError
    from metricframe.model.archive import read_model
    from metricframe.model.fitted import PredictiveModel

    check_output(out or model_file, inputs)
    click.get_current_context().with_resource(lock_output(out or model_file))
    model = read_model(model_file)
    if not isinstance(model, PredictiveModel):
        raise SettingError(f"{model_file} holds a metric alone, and no rows to add to or remove.")
    model.get_novelty_calibration(str(click.get_current_context().command.name))
    return restore_estimator(model)


def _save_model(model: PredictiveModel, model_file: str, out: str | None, *new_files: str) -> str:
    from metricframe.cli.provenance import find_training_files, record_files
    from metricframe.model.archive import write_model

    path = out or model_file
    record_files(model, [*find_training_files(model, model_file), *new_files], path)
    write_model(path, model)
    return path


def _report_edit(model: PredictiveModel, path: str, action: str, count: int, as_json: bool) -> None:
    from metricframe._text import counted

    if as_json:
        print_json({"model": path, action: count, "rows": model.reference_set.row_count})
    else:
        held = f"{path} now holds {model.reference_set.row_count:,}"
        click.echo(f"{action.capitalize()} {counted(count, 'row')}; {held}.")
