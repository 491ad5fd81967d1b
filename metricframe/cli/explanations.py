"""The columns that `neighbors --explain` adds: each column's fraction of the squared distance."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse, vstack
from scipy.spatial import KDTree

from metricframe.cli.console import describe_fractions
from metricframe.cli.neighbors import EMBEDDING_TOLERANCE
from metricframe.files.dataset import Dataset
from metricframe.geometry import chunks
from metricframe.kernel import DataError, Indices, Vector
from metricframe.model.embedding import BLOCK_SIZE
from metricframe.model.explain import describe_shared_terms, explain_distances, find_shared_terms
from metricframe.model.export import embed_dataset
from metricframe.model.fitted import FittedModel, PredictiveModel

NAMED_COLUMN_COUNT = 3
"""The number of columns that `differs_in` names."""
MAX_FRACTION_COLUMNS = 100
"""Wider rows are embeddings or pixels, for which an output column each would be unreadable."""
MIN_SEARCH_RADIUS = 1e-30
"""The tree searches strictly within its radius, which would be 0 for a row at the center."""


def explain_neighbors(
    model: FittedModel, queries: Dataset, first: Indices, neighbors: Dataset, second: Indices
) -> dict[str, Any]:
    """For each pair of rows, give the leading columns, any shared words, and every fraction."""
    A, B = queries.X, neighbors.X
    width, names = model.columns.count, model.columns.labels
    descriptions, blocks = [], [np.empty((0, width))]
    for lines in chunks(len(first), max(1, BLOCK_SIZE // A.shape[1])):
        parts = explain_distances(model, A[first[lines]], B[second[lines]])
        totals = parts.sum(axis=1, keepdims=True)
        fractions = np.divide(parts, totals, out=np.zeros_like(parts), where=totals > 0)
        descriptions += [_describe_leading_columns(row, names) for row in fractions]
        if width <= MAX_FRACTION_COLUMNS:
            blocks.append(fractions)
    columns = {"differs_in": np.array(descriptions, dtype=str)}
    if model.columns.text_columns:
        pairs = find_shared_terms(model, queries.features[first], neighbors.features[second])
        columns["shared_terms"] = np.array(list(map(describe_shared_terms, pairs)), dtype=str)
    if width <= MAX_FRACTION_COLUMNS:
        by_column = np.vstack(blocks).T.round(4) + 0.0  # Adding 0 turns −0 into 0.
        columns |= {f"share_{name}": each for name, each in zip(names, by_column, strict=True)}
    return columns


def find_training_rows(
    model: PredictiveModel, samples: Indices, files: Iterable[Dataset]
) -> tuple[Dataset, Indices]:
    """Return the rows of these samples, and each sample's index among them.

    A model stores only their embedding, by which they are identified in `files`.
    """
    unique_samples, indices = np.unique(samples, return_inverse=True)
    index = model.reference_set.index
    missing, parts, order = np.arange(len(unique_samples)), [], []
    for data in files:
        vectors = index.get_vectors(unique_samples[missing])
        tolerances = EMBEDDING_TOLERANCE * np.linalg.norm(vectors, axis=1)
        # A tree finds equal rows quickly in any number of dimensions.
        tree = KDTree(index.round_vectors(embed_dataset(model, data, np.float32)))
        radius = tolerances.max() + MIN_SEARCH_RADIUS
        distances, rows = tree.query(vectors, distance_upper_bound=radius)
        is_equal = distances <= tolerances
        parts.append(data.features[rows[is_equal]])
        order.append(missing[is_equal])
        missing = missing[~is_equal]
        if not len(missing):
            return _stack_rows(data, parts), np.concatenate(order).argsort()[indices]
    raise DataError(
        "--explain needs the values of the training rows, and a model stores only their embedding. "
        "Give --training FILE, with the rows as they were in training."
    )


def _stack_rows(template: Dataset, parts: list[Any]) -> Dataset:
    """Return a data set of these features, which have been checked for drift already."""
    schema = template.schema and replace(template.schema, summaries=None)
    if all(isinstance(part, pl.DataFrame) for part in parts):
        return replace(template, features=pl.concat(parts, how="vertical_relaxed"), schema=schema)
    matrices = [part.to_numpy() if isinstance(part, pl.DataFrame) else part for part in parts]
    stack = vstack if any(map(issparse, parts)) else np.vstack
    return replace(template, features=stack(matrices), schema=None)


def _describe_leading_columns(fractions: Vector, names: list[str]) -> str:
    leading = np.argsort(-fractions, kind="stable")[:NAMED_COLUMN_COUNT]
    return describe_fractions((names[column], fractions[column]) for column in leading)
