"""The commands that use a saved model: `transform`, `predict`, `neighbors` and `export`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import click

from metricframe.cli import options
from metricframe.cli.console import print_json, print_note
from metricframe.cli.options import Source


@click.command()
@options.model_file
@options.source()
@click.option(
    "--out", metavar="FILE", help="A table, or .npy for float32. [default: standard output]"
)
@options.as_json
def transform(model_file: str, source: Source, out: str | None, as_json: bool) -> None:
    """Embed rows in the space of the learned distance."""
    from metricframe.cli.results import check_table, confirm_output, show_table
    from metricframe.files.atomic import check_output
    from metricframe.files.output import write_table
    from metricframe.model.archive import read_model
    from metricframe.model.export import embed_dataset, write_embedding

    model, inputs = read_model(model_file), [model_file, *source.files]
    if out is None or Path(out).suffix.lower() != ".npy":
        check_table(out, inputs)
        data = source.read_for(model)
        embedding = embed_dataset(model, data, float)
        columns = {f"z{number}": column for number, column in enumerate(embedding.T, start=1)}
        show_table(out, {} if data.ids is None else {data.key_name: data.ids}, columns, as_json)
        return
    check_output(out, inputs)
    data = source.read_for(model)
    ids_file = Path(out).with_suffix(".ids.csv")
    if data.ids is not None:
        check_output(ids_file, inputs)
    write_embedding(out, model, data)
    if data.ids is not None:
        write_table(ids_file, {data.key_name: data.ids})
        print_note(f"The rows' ids are in {ids_file}.")
    confirm_output(out, len(data.rows), as_json)


@click.command()
@options.model_file
@options.source(options.RELATIONS)
@click.option("--probabilities", is_flag=True, help="Add the probability of every class.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="COVERAGE",
    help="Add lower and upper bounds on a regression target: 0.9 covers about 90% of rows.",
)
@click.option(
    "--reject",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="RATE",
    help="Omit the prediction for novel rows: 0.05 rejects about 5% of ordinary ones.",
)
@options.table_out
@options.as_json
def predict(
    model_file: str,
    source: Source,
    probabilities: bool,
    interval: float | None,
    reject: float | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Predict classes or regression targets, or verify pairs or triplets."""
    from metricframe.cli.results import check_table, show_table
    from metricframe.kernel import SettingError
    from metricframe.model.archive import read_model
    from metricframe.model.fitted import PredictiveModel

    check_table(out, [model_file, *source.files])
    model = read_model(model_file)
    if model.kind == "learner":
        raise SettingError(
            f"{model_file} holds a metric and no training rows, so it cannot predict. "
            "Fit it without --metric-only, or as a MetricClassifier."
        )
    relation_kind = "pairs" if source.pairs else "ranking" if source.tuples else None
    if relation_kind != (None if isinstance(model, PredictiveModel) else model.kind):
        takes = {"pairs": "--pairs", "ranking": "--tuples"}.get(model.kind, "no second file")
        raise SettingError(f"{model_file} is a {model.kind} model, which takes {takes}.")
    if probabilities and model.kind == "regressor":
        raise SettingError(f"{model_file} is a regressor, which has no --probabilities.")
    if interval is not None and model.kind != "regressor":
        raise SettingError(f"--interval is for regressors, not a {model.kind} model.")
    if reject is not None and relation_kind:
        raise SettingError(f"--reject is for classifiers and regressors, not a {model.kind} model.")

    from metricframe.cli.predictions import predict_relations, predict_rows
    from metricframe.model.records import RecordModel
    from metricframe.preprocessing.validation import check_values

    data = source.read_for(model)
    X: Any
    if isinstance(model, RecordModel):
        X = model.prepare(data.features)
    else:
        X = check_values(data.X, model.columns.schema, model.columns.names)
    if isinstance(model, PredictiveModel):
        columns = predict_rows(model, X, probabilities, reject, interval)
        show_table(out, {data.key_name: data.keys}, columns, as_json)
    elif relations := source.read_relations(data, labelled=False):
        keys = dict(zip(relations.names, data.keys[relations.members.T], strict=True))
        show_table(out, keys, predict_relations(model, X, relations.members), as_json)


@click.command()
@options.model_file
@options.source()
@click.option("-k", "count", type=click.IntRange(1), default=5, metavar="N", help="[default: 5]")
@click.option("--among", metavar="FILE", help="Search these rows, not the training rows.")
@click.option(
    "--within", metavar="COL", multiple=True, help="Only rows that equal the query in this column."
)
@click.option("--explain", is_flag=True, help="Add each column's fraction of the squared distance.")
@click.option(
    "--training",
    metavar="FILE",
    multiple=True,
    help="The training rows, for --explain. [default: the files of the fit]",
)
@options.table_out
@options.as_json
def neighbors(
    model_file: str,
    source: Source,
    count: int,
    among: str | None,
    within: tuple[str, ...],
    explain: bool,
    training: tuple[str, ...],
    out: str | None,
    as_json: bool,
) -> None:
    """List each row's nearest training rows, other than itself.

    A model that holds no training rows searches the other rows of DATA.
    """
    from metricframe.cli.explanations import explain_neighbors, find_training_rows
    from metricframe.cli.neighbors import search_file, search_reference_set
    from metricframe.cli.provenance import find_training_files
    from metricframe.cli.results import check_table, show_table
    from metricframe.model.archive import read_model
    from metricframe.model.fitted import PredictiveModel

    model = read_model(model_file)
    files = (training or find_training_files(model, model_file)) if explain else ()
    check_table(out, [model_file, among, *files, *source.files])
    data = source.read_for(model)
    if among is None and isinstance(model, PredictiveModel):
        queries, found, columns = search_reference_set(model, data, count, within)
        if explain:
            # Only a model that matches columns by position must be told which one is the id.
            template = source if model.columns.names is None else replace(source, id=None)
            others = (replace(template, data=file, sheet=None).read_for(model) for file in files)
            rows, found = find_training_rows(model, found, chain([data], others))
    else:
        if among is None:
            print_note(
                f"The model holds no training rows, so these are neighbors in {source.data}."
            )
        candidates = data
        if among is not None and not (Path(among).exists() and Path(among).samefile(source.data)):
            candidates = replace(source, data=among, sheet=None).read_for(model)
        queries, found, columns = search_file(model, data, candidates, count, within)
        rows = candidates
    if explain:
        columns |= explain_neighbors(model, data, queries, rows, found)
    show_table(out, {data.key_name: data.keys[queries]}, columns, as_json)


@click.command()
@options.model_file
@click.option("--out", metavar="MAP.npz", help="An .npz file. [default: JSON on standard output]")
@options.as_json
def export(model_file: str, out: str | None, as_json: bool) -> None:
    """Write the affine map, for use in another program.

    The embedding of x is (x - mean) @ components.T, or x @ components.T + bias. If the map holds
    "normalize", divide that by its length.
    A model with nonlinear features has no such map: fit it with --features linear.
    """
    import numpy as np

    from metricframe.cli.results import confirm_output
    from metricframe.files.atomic import check_output, writing
    from metricframe.model.archive import read_model
    from metricframe.model.export import export_affine_map

    arrays: dict[str, Any] = export_affine_map(read_model(model_file))
    if out is None:
        print_json(arrays)
        return
    if Path(out).suffix.lower() != ".npz":
        raise click.UsageError("--out must end in .npz. For JSON, redirect standard output.")
    check_output(out, [model_file])
    with writing(out) as file:
        np.savez(file, **arrays)
    confirm_output(out, len(arrays["components"]), as_json)
