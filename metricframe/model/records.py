"""A model of records: a decision function on the comparisons of their columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from metricframe.geometry import chunks
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.linkage.base import EMBEDDING_WIDTH
from metricframe.linkage.comparison import RecordComparator, Records
from metricframe.linkage.decision import DecisionFunction
from metricframe.linkage.matching import BLOCK_PAIRS
from metricframe.model.fitted import PairModel

MAX_LOG_ODDS = 50.0
"""The distance between two records is this minus the log-odds of a match."""


@dataclass(eq=False, kw_only=True)
class RecordModel(PairModel):
    """Its `embedding_map` is the identity on the comparator's embedding."""

    comparator: RecordComparator
    decision: DecisionFunction

    @property
    def input_width(self) -> int:
        return EMBEDDING_WIDTH

    def measure_pairs(self, X: Records, members: Indices) -> Vector:
        return MAX_LOG_ODDS - predict_log_odds(self.comparator, self.decision, X, members)

    def prepare(self, frame: pl.DataFrame) -> Records:
        """Prepare a frame that the schema has parsed."""
        return self.comparator.prepare(frame.get_columns())

    def embed_frame(self, frame: pl.DataFrame) -> Matrix:
        """Return the input of `embedding_map` for a frame that the schema has parsed."""
        return self.comparator.embed(self.prepare(frame))

    def explain_pairs(self, rows: Records, pairs: Indices) -> Matrix:
        """Return each pair's distance, minus its distance if one column were missing."""
        log_odds = predict_log_odds(self.comparator, self.decision, rows, pairs)
        contributions = np.zeros((len(pairs), self.columns.count))
        for comparator in self.comparator.comparators:
            for column in comparator.columns:
                without = predict_log_odds(self.comparator, self.decision, rows, pairs, column)
                contributions[:, column] = without - log_odds
        return contributions


def predict_log_odds(
    comparator: RecordComparator,
    decision: DecisionFunction,
    records: Records,
    pairs: Indices,
    ignored_column: int = -1,
) -> Vector:
    """Return the log-odds of a match. They are the lowest where no column can be compared."""
    log_odds = np.empty(len(pairs))
    for block in chunks(len(pairs), BLOCK_PAIRS):
        features = comparator.compare(records, pairs[block], ignored_column)
        log_odds[block] = decision.compute_log_odds(comparator.impute(features))
        if ignored_column < 0:
            log_odds[block][np.isnan(features).all(axis=1)] = -MAX_LOG_ODDS
    return log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
