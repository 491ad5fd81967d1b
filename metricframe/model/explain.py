"""The contribution of each input column to a squared distance."""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from metricframe._memory import check_memory
from metricframe.geometry import chunks
from metricframe.kernel import AdditiveForm, DataError, Matrix, Vector
from metricframe.model.embedding import BLOCK_SIZE, EmbeddingMap
from metricframe.model.fitted import FittedModel
from metricframe.model.records import RecordModel
from metricframe.preprocessing.columns.tfidf import TermCounts, Vectorizer
from metricframe.preprocessing.sparse import to_dense


def check_paired_counts(*row_counts: int) -> tuple[int, ...]:
    """Return the row counts of `A` and `B`, or raise an error if their rows cannot be paired."""
    if min(row_counts) not in (1, max(row_counts)):
        raise DataError(
            f"A has {row_counts[0]} rows and B has {row_counts[1]}. "
            "They must have the same number, or either must have one."
        )
    return row_counts


def explain_distances(model: FittedModel, A: Any, B: Any) -> Matrix:
    """Return each input column's contribution for paired rows of two schema matrices."""
    if isinstance(model, RecordModel):
        raise DataError("A model of records explains pairs, not its embedding. Use `match`.")
    row_counts, width = check_paired_counts(A.shape[0], B.shape[0]), A.shape[1]
    embedding_map, form = model.embedding_map, model.embedding_map.get_additive_form()
    check_memory(8 * max(row_counts) * width, "The explanation", "Pass fewer rows at once.")
    contributions = np.empty((max(row_counts), width))
    for rows in chunks(
        len(contributions), max(1, BLOCK_SIZE // max(len(embedding_map.mean), width))
    ):
        first, second = np.broadcast_arrays(_get_dense_rows(A, rows), _get_dense_rows(B, rows))
        difference = embedding_map.embed(first) - embedding_map.embed(second)
        if form is None:
            block = _attribute_by_substitution(embedding_map, first, second, difference)
        else:
            block = _attribute_additively(form, first, second, difference)
        if embedding_map.normalize:  # The columns act before the rows are scaled to unit length.
            totals, squared_distances = block.sum(axis=1), np.square(difference).sum(axis=1)
            block *= (squared_distances / np.where(totals, totals, 1))[:, None]
        contributions[rows] = block
    return model.columns.sum_by_column(contributions)


def _get_dense_rows(X: Any, rows: slice) -> Matrix:
    return np.asarray(to_dense(X if X.shape[0] == 1 else X[rows]), float)


def _attribute_additively(
    form: AdditiveForm, first: Matrix, second: Matrix, difference: Matrix
) -> Matrix:
    """Return the dot product of `difference` with each column's term of it."""
    by_function = (form.basis(first) - form.basis(second)) * (difference @ form.components)
    count = len(form.sources)
    membership = csr_array((np.ones(count), (range(count), form.sources)), (count, first.shape[1]))
    return by_function @ membership


def _attribute_by_substitution(
    embedding_map: EmbeddingMap, first: Matrix, second: Matrix, difference: Matrix
) -> Matrix:
    """Return the displacement along `difference` as each column in turn takes its second value.

    It is averaged over the forward and reverse column orders, which makes it symmetric.
    """
    direction = difference @ embedding_map.components

    def project_rows(rows: Matrix) -> Vector:
        return (embedding_map.compute_features(rows) * direction).sum(axis=1)

    contributions, columns = np.zeros(first.shape), range(first.shape[1])
    for order in columns, reversed(columns):
        rows = first.copy()
        before = project_rows(rows)
        for column in order:
            rows[:, column] = second[:, column]
            after = project_rows(rows)
            contributions[:, column] += (before - after) / 2
            before = after
    return contributions


def find_shared_terms(
    model: FittedModel, A: pl.DataFrame, B: pl.DataFrame
) -> list[dict[str, list[str]]]:
    """For paired rows of two typed frames, return the words that they share in each text column.

    A single row is paired with every row of the other frame.
    """
    pairs: list[dict[str, list[str]]] = [
        {} for _ in range(max(check_paired_counts(len(A), len(B))))
    ]
    for column in model.columns.text_columns:
        first, second = (
            frame[column.name].gather(np.arange(len(pairs)) % len(frame)) for frame in (A, B)
        )
        # A model of records stores no words per column, so rarity is that among these rows.
        vectorizer = column.vectorizer or Vectorizer.fit(
            TermCounts.from_strings(pl.concat([first, second]))
        )
        shared = vectorizer.find_shared_words(first, second)
        for pair, words in zip(pairs, shared, strict=True):
            pair[column.name] = words
    return pairs


def describe_shared_terms(pair: dict[str, list[str]]) -> str:
    """Format one result of `find_shared_terms`, such as "title: wireless, mouse"."""
    return "; ".join(f"{name}: {', '.join(words)}" for name, words in pair.items() if words)
