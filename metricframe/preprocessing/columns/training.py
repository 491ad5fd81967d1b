"""Fitting a schema's encoders: to all training rows, and again to each split's training side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from metricframe.kernel import Indices, Matrix, Vector
from metricframe.preprocessing.columns.projection import TrainingRows
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.types.unused import Unused
from metricframe.preprocessing.duplicates import hash_rows
from metricframe.preprocessing.iterative import encode_targets

MAX_SCORES = 128
"""With more classes, the scores are random mixtures of the class indicators."""
CACHED_SPLIT_COUNT = 10
"""The search asks for the same few splits once per candidate."""


class TrainingTable:
    """The training columns, tokenized once, from which any subset of rows can be encoded.

    Attributes:
        schema: The schema, with its encoders fitted to all rows.
        X: Its matrix of those rows.
    """

    def __init__(
        self,
        schema: Schema,
        series: Sequence[pl.Series],
        target: Any = None,
        weights: Vector | None = None,
        groups: Indices | None = None,
        seed: int = 0,
    ) -> None:
        """`target` holds each row's class index or regression target, or is `None`."""
        self.schema, self._prepared, self._seed = schema, schema.prepare(series), seed
        self._rows, self._fold_keys = np.arange(len(series[0])), groups
        self._splits: dict[tuple[int, bytes, bytes], Matrix] = {}
        self._is_supervised = target is not None
        self._class_count = 0 if target is None or target.dtype.kind == "f" else target.max() + 1
        # Equal rows of categories alone are independent samples, and not duplicates.
        if groups is None and set(schema.kinds) <= {"category", "boolean", "empty", "id"}:
            self._fold_keys = self._rows
        self.schema = self._fit_schema(self._rows, target, weights)
        self.X = self.schema.encode(self._prepared)
        self._hashes, self._first_rows = np.unique(hash_rows(self.X), return_index=True)

    def encode_split(
        self, train: Matrix, held_out: Matrix, target: Any, weights: Vector | None
    ) -> tuple[Matrix, Matrix]:
        """Encode two sets of rows of `X` again, with encoders that are fitted to `train` alone."""
        rows = np.r_[self._find_rows(train), self._find_rows(held_out)]
        key = len(train), rows.tobytes(), np.asarray(target if self._is_supervised else 0).tobytes()
        matrix = self._splits.get(key)
        if matrix is None:
            schema = self._fit_schema(rows[: len(train)], target, weights)
            matrix = schema.encode(self._select(rows))
            self._splits = dict([*self._splits.items(), (key, matrix)][-CACHED_SPLIT_COUNT:])
        return matrix[: len(train)], matrix[len(train) :]

    def _find_rows(self, X: Matrix) -> Indices:
        """Return the index of each of these rows, which sampling and merging do not keep."""
        hashes = hash_rows(X)
        indices = np.searchsorted(self._hashes, hashes) % len(self._hashes)
        assert np.array_equal(self._hashes[indices], hashes), "a task modified its rows"
        return self._first_rows[indices]

    def _fit_schema(self, rows: Indices, target: Any, weights: Vector | None) -> Schema:
        weights = np.ones(len(rows)) if weights is None else weights
        is_used = weights > 0
        rows, weights = rows[is_used], weights[is_used]
        prepared, targets = self._select(rows), np.empty((len(rows), 0), np.float32)
        if self._is_supervised:
            generator = np.random.default_rng(self._seed)
            targets = encode_targets(target[is_used], self._class_count, MAX_SCORES, generator)
        training_rows = TrainingRows(
            targets,
            weights / weights.mean(),
            self.schema.hash_rows(prepared),
            None if self._fold_keys is None else self._fold_keys[rows],
            self._seed,
            any(not (c.needs_fit or isinstance(c, Unused)) for c in self.schema.columns),
        )
        pairs = zip(self.schema.columns, prepared, strict=True)
        return self.schema.replace_columns([c.fit(values, training_rows) for c, values in pairs])

    def _select(self, rows: Indices) -> list[Any]:
        if np.array_equal(rows, self._rows):
            return self._prepared
        return [values[rows] for values in self._prepared]
