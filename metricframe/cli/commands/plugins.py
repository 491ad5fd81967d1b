"""The `plugins` command."""

from typing import Any

import click

from metricframe.cli import options
from metricframe.cli.console import escape_text, print_json

HEADINGS = {
    "loss": "Losses",
    "regularizer": "Regularizers",
    "solver": "Solvers",
    "selector": "Selectors",
    "features": "Feature maps",
}


@click.command()
@options.as_json
def plugins(as_json: bool) -> None:
    """Show the installed losses, regularizers and solvers.

    Also the selectors and feature maps, their options, the valid combinations and load failures.
    """
    found = survey_plugins()
    if as_json:
        print_json(found)
        return
    for kind, heading in HEADINGS.items():
        click.secho(heading, bold=True)
        own = [entry for entry in found["components"] if entry["kind"] == kind]
        width = max((len(entry["name"]) for entry in own), default=0)
        for entry in own:
            click.echo(f"  {entry['name']:<{width}}  {entry['summary']}")
            if settings := ", ".join(f"{k}={v!r}" for k, v in entry["options"].items()):
                indent = " " * (width + 4)
                click.secho(click.wrap_text(settings, 98, indent, indent), dim=True)
        click.echo()
    click.secho("Solvers for each loss and regularizer (auto takes the first)", bold=True)
    click.echo("\n".join(_format_combinations(found["combinations"])))
    if found["failures"]:
        click.secho("\nFailed to load", bold=True)
        for name, reason in found["failures"].items():
            click.echo(f"  {name}: {escape_text(reason)}")


def survey_plugins() -> dict[str, Any]:
    """Return the components, the solvers for each pairing, and the load failures."""
    from metricframe.kernel import accepting, installed, probe

    registry = installed()
    components, failures = [], dict(registry.failures)
    instances: dict[str, dict[str, Any]] = {kind: {} for kind in registry.records}
    for kind, records in registry.records.items():
        for name, record in records.items():
            try:
                instances[kind][name] = component = registry.create(kind, name)
            except Exception as error:
                failures[f"{kind} {name}"] = str(error)
                continue
            about = {"kind": kind, "name": name, "summary": record.summary}
            components.append(about | {"options": component.get_params()})
    penalties = {"none": [], **{name: [one] for name, one in instances["regularizer"].items()}}
    combinations: dict[str, dict[str, list[str]]] = {name: {} for name in instances["loss"]}
    for loss, row in combinations.items():
        for name, regularizers in penalties.items():
            try:
                row[name] = accepting(probe(instances["loss"][loss], regularizers))
            except Exception as error:
                failures[f"{loss} with {name}"] = f"{type(error).__name__}: {error}"
    return {"components": components, "combinations": combinations, "failures": failures}


def _format_combinations(table: dict[str, dict[str, list[str]]]) -> list[str]:
    """Group the losses, and the regularizers, that have the same solvers."""
    blocks: dict[tuple[str, ...], list[str]] = {}
    for loss, row in table.items():
        by_solvers: dict[str, list[str]] = {}
        for regularizer, solvers in row.items():
            by_solvers.setdefault(", ".join(solvers) or "no solver", []).append(regularizer)
        lines = (f"    with {', '.join(names)}: {solvers}" for solvers, names in by_solvers.items())
        blocks.setdefault(tuple(lines), []).append(loss)
    return [line for lines, losses in blocks.items() for line in (f"  {', '.join(losses)}", *lines)]
