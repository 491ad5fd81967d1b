"""The tables that `match` writes. `tables` holds the left dataset, and the right one if any."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from metricframe._text import counted
from metricframe.cli.console import show_activity
from metricframe.files.dataset import Dataset
from metricframe.files.relations import ID_NAMES
from metricframe.kernel import Indices
from metricframe.linkage.matching import Matches
from metricframe.model.records import RecordModel

if TYPE_CHECKING:
    from metricframe.estimators.pairs import PairLearner

LISTED_COLUMN_COUNT = 3
MIN_LOG_ODDS = 0.05
"""A smaller contribution would be printed as 0.0."""


def describe_matches(result: Matches) -> str:
    """Return one sentence with the counts, and the number of false matches to expect."""
    pair_count, cluster_count = len(result.pairs), int(np.sum(np.bincount(result.clusters) > 1))
    return (
        f"Matched {counted(pair_count, 'pair')} in {counted(cluster_count, 'cluster')}, of "
        f"{counted(len(result.candidates), 'candidate')}, at probability {result.threshold:.2f} "
        f"or more. Expected false matches: {np.sum(1 - result.probabilities):,.0f}."
    )


def tabulate_matches(
    estimator: PairLearner, tables: list[Dataset], result: Matches
) -> dict[str, Any]:
    """Return a row for each match."""
    evidence = _describe_evidence(estimator, tables, result.pairs) if len(result.pairs) else []
    return _get_ids(tables, result.pairs) | {
        "probability": result.probabilities.round(4),
        "cluster": result.clusters[result.pairs[:, 0]],
        "columns": pl.Series(evidence, dtype=pl.String),
    }


def tabulate_review(tables: list[Dataset], result: Matches, count: int) -> dict[str, Any]:
    """Return the least certain candidates, with an empty label and both rows' values."""
    chosen = result.select_for_review(count)
    pairs = result.candidates[chosen]
    columns = _get_ids(tables, pairs) | {
        "match": pl.repeat(None, len(pairs), dtype=pl.String, eager=True),
        "probability": result.candidate_probabilities[chosen].round(4),
    }
    for name in tables[0].names or ():
        for side, table, rows in zip(("left", "right"), _get_sides(tables), pairs.T, strict=True):
            if (values := table.features[name]).dtype.is_nested() or not values.count():
                continue
            if values.dtype == pl.Datetime and (values.dt.truncate("1d") == values).all():
                values = values.dt.date()
            header = f"{side}_{name}"
            columns[f"{header}_" if header in ID_NAMES else header] = values.gather(rows)
    return columns


def tabulate_clusters(tables: list[Dataset], result: Matches) -> dict[str, Any]:
    """Return a row for each row of the tables."""
    sides = np.repeat(["left", "right"][: len(tables)], [len(table.rows) for table in tables])
    ids = np.concatenate([table.keys.astype(str) for table in tables])
    return ({"table": sides} if len(tables) == 2 else {}) | {"id": ids, "cluster": result.clusters}


def _get_sides(tables: list[Dataset]) -> tuple[Dataset, Dataset]:
    return tables[0], tables[-1]


def _get_ids(tables: list[Dataset], pairs: Indices) -> dict[str, Any]:
    sides = zip(ID_NAMES, _get_sides(tables), pairs.T, strict=True)
    return {name: table.keys[rows] for name, table, rows in sides}


@show_activity("Explaining the matches")
def _describe_evidence(estimator: PairLearner, tables: list[Dataset], pairs: Indices) -> list[str]:
    """List the columns that changed each pair's log-odds most, such as "email +4.2, city -0.6"."""
    model = estimator.model_
    first, second = (t.features[rows] for t, rows in zip(_get_sides(tables), pairs.T, strict=True))
    contributions = estimator.explain(first, second)
    if isinstance(model, RecordModel):
        log_odds = -contributions
    else:  # The log-odds are linear in the distance, and contributions sum to its square.
        distances = np.sqrt(contributions.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny))
        log_odds = model.verifier.slope * contributions / distances
    largest = np.argsort(-np.abs(log_odds), axis=1)[:, :LISTED_COLUMN_COUNT]
    names = model.columns.labels
    return [
        ", ".join(f"{names[i]} {values[i]:+.1f}" for i in indices if abs(values[i]) >= MIN_LOG_ODDS)
        for values, indices in zip(log_odds.tolist(), largest.tolist(), strict=True)
    ]
