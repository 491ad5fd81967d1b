"""Example rows with their nearest neighbors, and example pairs of records, with explanations."""

import numpy as np

from metricframe.evaluation.review import find_nearest_rows
from metricframe.kernel import Indices, Vector
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.model.explain import describe_shared_terms, explain_distances, find_shared_terms
from metricframe.model.records import RecordModel
from metricframe.report.canvas import format_number
from metricframe.report.rows import RowTable, TrainingRows
from metricframe.tasks.row_data import to_columns

EXAMPLE_COUNT = 3
EXAMPLE_PAIR_COUNT = 6
NAMED_COLUMN_COUNT = 2
RANDOM_PAIR_COUNT = 200
"""The pairs from which each column's mean contribution to a distance is estimated."""


def tabulate_neighbors(rows: TrainingRows) -> RowTable:
    """List a few rows, each with its nearest neighbors and the columns that explain them."""
    model, X, examples = rows.model, rows.samples.X, _choose_examples(rows)
    first, second = np.random.default_rng(0).integers(X.shape[0], size=(2, RANDOM_PAIR_COUNT))
    means = explain_distances(model, X[first], X[second]).mean(axis=0)
    distances, nearest = find_nearest_rows(model, X, examples)
    first, second = examples.repeat(nearest.shape[1]), nearest.ravel()
    contributions = explain_distances(model, X[first], X[second])
    explanations = [_explain_neighbor(rows, each, means) for each in contributions]
    details = {
        "Distance": list(map(format_number, distances.ravel().tolist())),
        "Explanation": _append_shared_terms(rows, explanations, first, second),
    }
    return rows.tabulate(np.c_[examples, nearest], details, first_member=1)


def tabulate_record_pairs(rows: TrainingRows, model: RecordModel) -> RowTable:
    """List the training pairs nearest to the threshold, with the columns that decide each."""
    pairs, records = rows.samples.constraints, model.prepare(rows.samples.frame)
    assert pairs is not None
    distances = model.measure_pairs(records, pairs)
    chosen = np.argsort(np.abs(distances - model.verifier.threshold))[:EXAMPLE_PAIR_COUNT]
    probabilities = model.verifier.compute_probabilities(distances[chosen])[:, 1]
    explanations = [
        _join_phrases({"Agrees in": _name_largest(rows, -c), "Differs in": _name_largest(rows, c)})
        for c in model.explain_pairs(records, pairs[chosen])
    ]
    details = {
        "Label": np.where(rows.samples.targets[chosen], "similar", "dissimilar"),
        "Probability": [f"{probability:.2f}" for probability in probabilities],
        "Explanation": explanations,
    }
    return rows.tabulate(pairs[chosen], details)


def _choose_examples(rows: TrainingRows) -> Indices:
    """Return unflagged rows that span the classes or the target's range."""
    samples = rows.samples
    if samples.constraints is not None:
        return np.unique(samples.constraints[:EXAMPLE_COUNT, 0])
    is_trusted = to_columns(rows.model.audit.trust).min(axis=1) >= TRUST_THRESHOLD
    eligible = np.flatnonzero((samples.weights > 0) & is_trusted)
    distinct = eligible[np.unique(samples.targets[eligible], return_index=True, axis=0)[1]]
    quantiles = (np.arange(EXAMPLE_COUNT) + 0.5) / EXAMPLE_COUNT
    return distinct[np.unique((quantiles * len(distinct)).astype(int))]


def _explain_neighbor(rows: TrainingRows, contributions: Vector, means: Vector) -> str:
    """Name the columns that contribute most, and those that contribute least for their mean."""
    if not (differing := _name_largest(rows, contributions)):
        return "Equal in every column that the metric uses."
    savings = np.where(np.isin(rows.column_names, differing), 0, means - np.abs(contributions))
    return _join_phrases({"Similar in": _name_largest(rows, savings), "Differs most in": differing})


def _name_largest(rows: TrainingRows, values: Vector) -> list[str]:
    largest = np.argsort(-values, kind="stable")[:NAMED_COLUMN_COUNT]
    return [rows.column_names[column] for column in largest if values[column] > 0]


def _join_phrases(phrases: dict[str, list[str]]) -> str:
    return " ".join(f"{start} {' and '.join(names)}." for start, names in phrases.items() if names)


def _append_shared_terms(
    rows: TrainingRows, explanations: list[str], first: Indices, second: Indices
) -> list[str]:
    if (frame := rows.samples.frame) is None:
        return explanations
    shared = map(describe_shared_terms, find_shared_terms(rows.model, frame[first], frame[second]))
    return [
        explanation + (terms and f" Shared terms in {terms}.")
        for explanation, terms in zip(explanations, shared, strict=True)
    ]
