"""`match`, and the methods of `PairLearner` that read records differently from numeric rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse, vstack

from metricframe.estimators.rows import check_rows, parse_frame
from metricframe.estimators.verification import VerificationEstimator
from metricframe.kernel import DataError, Matrix, SettingError, Vector, check_integer, check_number
from metricframe.linkage.candidates import NEIGHBOR_COUNT
from metricframe.linkage.matching import Matches, create_progress_bar
from metricframe.model.explain import check_paired_counts
from metricframe.model.matching import match_tables
from metricframe.model.records import RecordModel
from metricframe.preprocessing.columns.frames import is_frame


class MatchingEstimator(VerificationEstimator):
    """Finds the matching pairs in whole tables."""

    def match(
        self,
        left: Any,
        right: Any = None,
        *,
        one_to_one: bool = False,
        threshold: float | None = None,
        n_neighbors: int = NEIGHBOR_COUNT,
    ) -> Matches:
        """Find the rows of `left` and `right` that match, or the duplicates in `left` alone.

        Args:
            left: A table with the columns given to `fit`.
            right: Another such table.
            one_to_one: Give each row at most one match.
            threshold: The lowest probability to accept. By default, it is the one that serves
                `strategy` among the candidates.
            n_neighbors: The number of candidates that each row gets from the embedding.
        """
        self._check_fitted()
        check_integer("n_neighbors", n_neighbors)
        if threshold is not None:
            check_number("threshold", threshold, 0, 1, "(]")
        criterion = self.model_.verifier.criterion or self._get_criterion()
        with self._use_threads():
            with create_progress_bar("Encoding", 1, " step", bool(self.verbose)):
                rows, left_count = self._stack_tables(left, right)
            return match_tables(
                self.model_,
                rows,
                None if right is None else left_count,
                criterion if threshold is None else threshold,
                one_to_one,
                n_neighbors,
                bool(self.verbose),
            )

    def explain(self, A: Any, B: Any) -> Matrix:
        """Return each column's contribution to the distance between paired rows.

        For numeric rows, see `MetricEstimator.explain`. For records, it is the distance minus the
        distance if the column were missing, so a negative value is evidence of a match.
        """
        if not isinstance(model := getattr(self, "model_", None), RecordModel):
            return super().explain(A, B)
        records, first_count = self._stack_tables(A, B)
        counts = check_paired_counts(first_count, records.row_count - first_count)
        first, second = np.broadcast_arrays(*map(np.arange, counts))
        with self._use_threads():
            return model.explain_pairs(records, np.c_[first, first_count + second])

    def pair_distance(self, pairs: Any, X: Any = None) -> Vector:
        """Return the distance (not squared) in `(m, 2, d)` pairs, or `(m, 2)` row numbers.

        For records, it is 50 minus the log-odds of a match, and not a metric.
        """
        if isinstance(getattr(self, "model_", None), RecordModel):
            return self.model_.measure_pairs(*self._read_tuples(pairs, X, (2,), reset=False))
        return super().pair_distance(pairs, X)

    def get_metric(self) -> Callable[..., float]:
        """Return a picklable `metric(u, v, squared=False)` on numeric rows."""
        if isinstance(getattr(self, "model_", None), RecordModel):
            raise SettingError("A model of records has no metric on arrays. Use pair_distance.")
        return super().get_metric()

    def _stack_tables(self, first: Any, second: Any) -> tuple[Any, int]:
        """Return the rows of one or two tables as the model takes them, and the first's count."""
        tables, model = [first] if second is None else [first, second], self.model_
        if isinstance(model, RecordModel):
            if not all(map(is_frame, tables)):
                raise DataError("The model was fitted on records, so it needs a frame.")
            frames = [parse_frame(self, table) for table in tables]
            if not all(frame.height for frame in frames):
                raise DataError("A table has no rows.")
            return model.prepare(pl.concat(frames)), frames[0].height
        matrices = [check_rows(self, table, reset=False) for table in tables]
        if len(matrices) == 1:
            return matrices[0], matrices[0].shape[0]
        stack = partial(vstack, format="csr") if any(map(issparse, matrices)) else np.concatenate
        return stack(matrices), matrices[0].shape[0]

    def _flatten_values(self, name: str, values: Matrix, reset: bool) -> Matrix:
        if not reset and isinstance(self.model_, RecordModel):
            raise DataError("The model was fitted on records, so it needs row numbers and X.")
        return super()._flatten_values(name, values, reset)

    def _read_rows(self, X: Any) -> Any:
        return self._stack_tables(X, None)[0]

    def _check_rows(self, X: Any) -> Matrix:
        if isinstance(model := getattr(self, "model_", None), RecordModel):
            return model.comparator.embed(self._read_rows(X))
        return super()._check_rows(X)
