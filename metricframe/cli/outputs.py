"""Table columns and summary lines for a model with tags or several regression targets."""

from typing import Any

import numpy as np

from metricframe._text import listed
from metricframe.evaluation.flags import find_flagged
from metricframe.kernel import Matrix
from metricframe.model.fitted import FittedModel

MAX_LISTED_OUTPUTS = 8


def format_outputs(model: FittedModel, name: str, values: Matrix) -> dict[str, Any]:
    """Return `values` as the training file had them: a column of tags, or one per output."""
    separator = model.columns.table.get("tag_separator")
    if model.outputs is None or separator is None:
        return split_outputs(model, name, values)
    tags = model.outputs.names
    return {name: [separator.join(tags[row > 0]) for row in values]}


def split_outputs(model: FittedModel, name: str, values: Matrix) -> dict[str, Any]:
    """Return a column per output, with the prefix `name`; or one column that is called `name`."""
    if model.outputs is None:
        return {name: values.reshape(len(values))}
    pairs = zip(model.outputs.names, values.T, strict=True)
    return {f"{name}_{output}": column for output, column in pairs}


def collect_output_facts(model: FittedModel, y: Any) -> dict[str, Any]:
    """Return the outputs' names, and the number of flagged values in each that has any."""
    assert model.outputs is not None
    names = model.outputs.names.astype(str)
    counts = np.bincount(find_flagged(model, y) % len(names), minlength=len(names))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {
        "tags" if model.has_tags else "targets": names,
        "flagged_by_output": dict(zip(names[order].tolist(), counts[order].tolist(), strict=True)),
    }


def describe_outputs(facts: dict[str, Any]) -> dict[str, str]:
    """Format the result of `collect_output_facts`, and the validation score of each output."""
    validation, lines = facts["validation"], {}
    names, key, title = (
        (facts["tags"], "f1", "Lowest F1") if "tags" in facts else (facts["targets"], "r2", "R²")
    )
    if f"{key}_by_output" in validation:
        scores = validation[f"{key}_by_output"]
        order = np.argsort(scores, kind="stable")[: np.count_nonzero(np.isfinite(scores))]
        lines[title] = listed([f"{names[i]} {scores[i]:.2f}" for i in order], MAX_LISTED_OUTPUTS)
    counts = facts["flagged_by_output"]
    flagged = listed([f"{count:,} in {name}" for name, count in counts.items()])
    return lines | {"Flagged": f"{flagged}; `audit` lists them" if counts else "none"}
