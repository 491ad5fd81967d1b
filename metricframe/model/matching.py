"""Matching tables with a fitted pair model."""

from functools import partial
from typing import Any

import numpy as np

from metricframe.kernel import Indices, Vector
from metricframe.linkage.matching import Matches, PairScorer, match_rows
from metricframe.linkage.probabilities import fit_calibration
from metricframe.metrics.calibration import ThresholdCriterion
from metricframe.model.fitted import PairModel
from metricframe.model.records import MAX_LOG_ODDS, RecordModel


def match_tables(
    model: PairModel,
    rows: Any,
    left_count: int | None,
    threshold: float | ThresholdCriterion,
    one_to_one: bool,
    neighbor_count: int,
    verbose: bool,
) -> Matches:
    """Apply `match_rows` to `rows`: prepared records, or else the schema's matrix."""
    verifier, data = model.verifier, model.verifier.data
    if isinstance(model, RecordModel):
        embedding, keys = model.comparator.embed(rows), model.comparator.build_keys(rows)
        intercept, slope = MAX_LOG_ODDS, -1.0
    else:
        embedding, keys = model.embedding_map.embed_float32(rows), None
        intercept, slope = verifier.intercept, verifier.slope

    def compute_log_odds(pairs: Indices) -> Vector:
        if isinstance(model, RecordModel):
            return intercept + slope * model.measure_pairs(rows, pairs)
        used, indices = np.unique(pairs, return_inverse=True)
        return intercept + slope * model.measure_pairs(rows[used], indices)

    calibrate = partial(fit_calibration, intercept + slope * data.distances, data.true_weights[1])
    scorer = PairScorer(embedding, keys, compute_log_odds, calibrate)
    return match_rows(scorer, left_count, threshold, one_to_one, neighbor_count, verbose)
