"""The output columns of `predict`."""

from typing import Any

import numpy as np
import polars as pl

from metricframe._text import counted
from metricframe.cli.console import print_note
from metricframe.cli.outputs import format_outputs, split_outputs
from metricframe.geometry.threads import use_threads
from metricframe.kernel import Indices, Matrix
from metricframe.model.fitted import FittedModel, PairModel, PredictiveModel
from metricframe.model.predict import compute_novelty, predict_intervals, predict_outputs
from metricframe.model.verification import expand_triplets


def predict_rows(
    model: PredictiveModel,
    X: Matrix,
    all_probabilities: bool,
    reject_rate: float | None,
    coverage: float | None,
) -> dict[str, Any]:
    """Predict each row. With `reject_rate`, the predictions of the most novel rows are null."""
    with use_threads(model.settings.get("n_jobs")):
        columns = _name_outputs(model, predict_outputs(model, X), all_probabilities)
        if coverage is not None:
            bounds = predict_intervals(model, X, coverage)
            columns |= split_outputs(model, "lower", bounds[..., 0])
            columns |= split_outputs(model, "upper", bounds[..., 1])
        if reject_rate is None:
            return columns
        novelty = compute_novelty(model, X)
    rejected = np.flatnonzero(novelty > 1 - reject_rate)
    print_note(f"Rejected {len(rejected):,} of {counted(len(novelty), 'row')} as novel.")
    masked = {name: pl.Series(values).scatter(rejected, None) for name, values in columns.items()}
    return masked | {"novelty": novelty}


def _name_outputs(model: FittedModel, outputs: Matrix, all_probabilities: bool) -> dict[str, Any]:
    if model.has_tags:
        tags = format_outputs(model, "predicted", (outputs > 0.5).astype(np.int8))
        return tags | (split_outputs(model, "probability", outputs) if all_probabilities else {})
    if model.classes is None:
        return split_outputs(model, "predicted", outputs)
    classes = np.array(model.classes.tolist())
    columns = {"predicted": classes[outputs.argmax(axis=1)], "probability": outputs.max(axis=1)}
    if all_probabilities:
        columns |= {f"probability_{name}": p for name, p in zip(classes, outputs.T, strict=True)}
    return columns


def predict_relations(model: FittedModel, X: Matrix, members: Indices) -> dict[str, Any]:
    """Predict whether each pair is similar, or each tuple in order."""
    if not isinstance(model, PairModel):
        near, far = model.embedding_map.measure_pairs(X, expand_triplets(members)).T
        return {"in_order": near < far, "margin": far - near}
    distance, labels = (
        model.measure_pairs(X, members),
        np.asarray(model.columns.table.get("coding", model.classes)),
    )
    return {
        "predicted": labels[(distance < model.verifier.threshold).astype(int)],
        "probability": model.verifier.compute_probabilities(distance)[:, 1],
        "distance": distance,
    }
