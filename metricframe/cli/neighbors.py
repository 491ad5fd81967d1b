"""The output columns of `neighbors`, which has a line for each query and neighbor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metricframe._memory import check_memory
from metricframe.cli.console import print_note
from metricframe.cli.outputs import format_outputs
from metricframe.files.dataset import Dataset
from metricframe.geometry.threads import use_threads
from metricframe.kernel import DataError, Indices, Matrix
from metricframe.model.categories import append_categories
from metricframe.model.export import embed_dataset
from metricframe.model.fitted import FittedModel, PredictiveModel
from metricframe.model.predict import find_neighbors
from metricframe.neighbors.index import ExactIndex, NeighborIndex
from metricframe.neighbors.keys import NOT_FOUND, KeyColumns

BYTES_PER_LINE = 100
"""For a line's five columns, as arrays and again as a frame."""
EMBEDDING_TOLERANCE = 1e-5
"""Two float32 embeddings of one row differ by less than this fraction of their length."""
MIN_MATCH_COUNT = 10
"""Up to this many rows can equal the training rows at the same positions by coincidence."""


class NeighborLines(NamedTuple):
    """Per line: the index of the query and of the neighbor, and the output columns."""

    queries: Indices
    neighbors: Indices
    columns: dict[str, Any]


def search_file(
    model: FittedModel, data: Dataset, candidates: Dataset, count: int, within: Sequence[str]
) -> NeighborLines:
    """Find the nearest rows of `candidates`, or the nearest other rows if that is `data`."""
    queries = embed_dataset(model, data, np.float32)
    if candidates is data:
        vectors, own = queries, np.arange(len(queries))
    else:
        vectors, own = embed_dataset(model, candidates, np.float32), np.full(len(queries), -1)
    _check_line_count(len(queries), min(count, len(vectors)))
    with use_threads():
        if within:
            result = _search_file_within(
                model, data, candidates, queries, vectors, count + 1, within
            )
        else:
            result = ExactIndex(vectors).search_precisely(queries, count + 1)
    query, rank, found, distance = _list_others(*result, own, count)
    columns = {"rank": rank, "neighbor": candidates.keys[found], "distance": distance}
    return NeighborLines(query, found, columns)


def search_reference_set(
    model: PredictiveModel, data: Dataset, count: int, within: Sequence[str]
) -> NeighborLines:
    """Find the nearest training rows, other than the row itself."""
    queries, reference_set = embed_dataset(model, data, np.float32), model.reference_set
    own, keys = _identify_training_rows(model, data, queries)
    heading = "neighbor"
    if keys is None:
        print_note("The model has no ids, so training rows are identified by position, from 0.")
        keys = reference_set.first_rows
        if data.ids is not None:  # Beside ids, positions would be mistaken for ids.
            heading = "neighbor_position"
    _check_line_count(len(queries), min(count, len(reference_set)))
    with use_threads():
        result = find_neighbors(model, data.X, count + 1, within)
    query, rank, found, distance = _list_others(*result, own, count)
    targets = reference_set.targets[found]
    target = format_outputs(model, "label" if model.has_tags else "amount", targets)
    if model.classes is not None:
        target = {"label": np.array(model.classes.tolist())[targets.astype(np.intp)]}
    columns = {"rank": rank, heading: keys[found], **target, "distance": distance}
    return NeighborLines(query, found, columns)


def _identify_training_rows(
    model: PredictiveModel, data: Dataset, queries: Matrix
) -> tuple[Indices, Any]:
    """Return the sample that each query is, or -1; and the samples' names, if known."""
    reference_set = model.reference_set
    index, positions = reference_set.index, reference_set.first_rows
    keys = None if reference_set.row_names is None else reference_set.row_names[positions]
    if model.has_row_ids and data.ids is not None:
        return _match_samples(index, keys, queries, data.ids), keys
    own = _match_samples(index, positions, queries, np.arange(len(queries)))
    if keys is not None:
        own = np.maximum(own, _match_samples(index, keys, queries, data.rows))
    # If most row numbers match, this is the training file.
    matched = np.flatnonzero(own >= 0)
    if 2 * len(matched) <= min(len(reference_set), max(len(queries), 2 * MIN_MATCH_COUNT)):
        return np.full(len(queries), -1), keys
    if model.has_row_ids or len(np.unique(own[matched])) < len(reference_set):
        return own, keys
    return own, data.keys[matched[np.unique(own[matched], return_index=True)[1]]]


def _match_samples(index: NeighborIndex, keys: Any, queries: Matrix, query_keys: Any) -> Indices:
    """Return, for each query, the sample that has both its key and its embedding, or -1."""
    by_key = {key: sample for sample, key in enumerate(keys.astype(str).tolist())}
    own = np.array([by_key.get(key, -1) for key in query_keys.astype(str).tolist()])
    distances = np.linalg.norm(index.get_vectors(own) - index.round_vectors(queries), axis=1)
    return np.where(distances <= EMBEDDING_TOLERANCE * np.linalg.norm(queries, axis=1), own, -1)


def _search_file_within(
    model: FittedModel,
    data: Dataset,
    candidates: Dataset,
    queries: Matrix,
    vectors: Matrix,
    count: int,
    within: Sequence[str],
) -> tuple[Matrix, Indices]:
    if data.schema is None or candidates.schema is None:
        raise DataError("--within needs named columns, in the model and in the files.")
    columns = np.unique([model.columns.find_matrix_column(name) for name in within])
    # Categories that the model has not seen would otherwise share one code.
    schema = append_categories(candidates.schema, candidates.features)
    keys = KeyColumns(columns, schema.to_matrix(candidates.features)[:, columns])
    X = schema.to_matrix(data.features)
    return keys.search_within(ExactIndex(vectors), "exact", X, queries, columns, count)


def _check_line_count(query_count: int, neighbor_count: int) -> None:
    size = BYTES_PER_LINE * query_count * neighbor_count
    check_memory(size, "The list of neighbors", "Give a smaller -k.")


def _list_others(distances: Matrix, found: Indices, own: Indices, count: int) -> tuple[Any, ...]:
    """Return each line's query, rank, neighbor and distance, skipping each query's `own` sample."""
    is_other = (found != own[:, None]) & (found != NOT_FOUND)
    ranks = is_other.cumsum(axis=1)
    kept = is_other & (ranks <= count)
    return kept.nonzero()[0], ranks[kept], found[kept], distances[kept].astype(np.float32)
