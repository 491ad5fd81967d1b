"""Matching one table against another, or against itself: candidates, probabilities, clusters."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.geometry import chunks
from metricframe.kernel import Indices, Matrix, Vector, check_integer
from metricframe.linkage.candidates import deduplicate_pairs, encode_pairs, find_candidates
from metricframe.linkage.clusters import cluster_by_majority, cluster_one_to_one, list_implied_pairs
from metricframe.linkage.probabilities import choose_threshold
from metricframe.metrics.calibration import ThresholdCriterion

BLOCK_PAIRS = 16_384


@dataclass(frozen=True, eq=False)
class Matches:
    """The result of `PairLearner.match`.

    Attributes:
        pairs: The matches, with shape `(m, 2)`: a row index of `left`, and one of `right`. With one
            table, both index it, and the lower comes first.
        probabilities: The probability that each of `pairs` is a match.
        clusters: An entity number for each row of `left`, followed by one for each row of `right`.
            A row without a match has a number of its own.
        threshold: The lowest probability that was accepted.
        candidates: Every pair that was scored, in the form of `pairs`.
        candidate_probabilities: The probability of each of `candidates`.
    """

    pairs: Indices
    probabilities: Vector
    clusters: Indices
    threshold: float
    candidates: Indices
    candidate_probabilities: Vector

    def select_for_review(self, count: int) -> Indices:
        """Return the indices into `candidates` of the `count` pairs nearest to probability 0.5."""
        check_integer("count", count)
        return np.argsort(np.abs(self.candidate_probabilities - 0.5), kind="stable")[:count]


@dataclass(frozen=True, eq=False)
class PairScorer:
    """What a model provides for the rows of both tables, the left table's first."""

    embedding: Matrix
    keys: Any
    """A CSR array of row by blocking key, or `None`."""
    compute_log_odds: Callable[[Indices], Vector]
    fit_calibration: Callable[[Vector], Callable[[Vector], Vector]]
    """From the candidates' log-odds to the function that turns log-odds into probabilities."""


def match_rows(
    scorer: PairScorer,
    left_count: int | None,
    threshold: float | ThresholdCriterion,
    one_to_one: bool,
    neighbor_count: int,
    verbose: bool,
) -> Matches:
    """Match the first `left_count` rows with the rest, or all rows with each other if `None`."""
    row_count = len(scorer.embedding)
    pairs = _search_tables(scorer, left_count, neighbor_count, verbose)
    log_odds = _score_pairs(scorer, pairs, "Scoring candidates", verbose)
    calibrate = scorer.fit_calibration(log_odds)
    probabilities = calibrate(log_odds)
    if isinstance(threshold, ThresholdCriterion):
        threshold = choose_threshold(probabilities, threshold)
    is_accepted = probabilities >= threshold

    if one_to_one:
        clusters = cluster_one_to_one(pairs[is_accepted], log_odds[is_accepted], row_count)
    else:
        implied = list_implied_pairs(pairs[is_accepted], probabilities[is_accepted], row_count)
        is_new = ~np.isin(encode_pairs(implied, row_count), encode_pairs(pairs, row_count))
        if left_count is not None:
            is_new &= (implied[:, 0] < left_count) & (implied[:, 1] >= left_count)
        log_odds = _score_pairs(scorer, implied[is_new], "Checking clusters", verbose)
        pairs = np.r_[pairs, implied[is_new]]
        order = np.argsort(encode_pairs(pairs, row_count))
        pairs, probabilities = pairs[order], np.r_[probabilities, calibrate(log_odds)][order]
        is_accepted = probabilities >= threshold
        clusters = cluster_by_majority(pairs, probabilities, is_accepted, row_count)

    is_accepted &= clusters[pairs[:, 0]] == clusters[pairs[:, 1]]
    pairs = pairs - np.array([0, left_count or 0], np.intp)
    return Matches(
        pairs[is_accepted], probabilities[is_accepted], clusters, threshold, pairs, probabilities
    )


def _search_tables(
    scorer: PairScorer, left_count: int | None, neighbor_count: int, verbose: bool
) -> Indices:
    """Search in both directions, since a row may have many matches in the other table."""
    rows = np.arange(len(scorer.embedding))
    sides = [slice(0, len(rows))]
    if left_count is not None:
        sides = [slice(0, left_count), slice(left_count, len(rows))]
    with create_progress_bar("Finding candidates", len(rows), " rows", verbose) as bar:
        found = [
            find_candidates(
                scorer.embedding, scorer.keys, rows[queries], targets, neighbor_count, bar.update
            )
            for queries, targets in zip(sides, reversed(sides), strict=True)
        ]
    return deduplicate_pairs(np.concatenate(found), len(rows))


def _score_pairs(scorer: PairScorer, pairs: Indices, description: str, verbose: bool) -> Vector:
    log_odds = np.empty(len(pairs))
    with create_progress_bar(description, len(pairs), " pairs", verbose) as bar:
        for block in chunks(len(pairs), BLOCK_PAIRS):
            log_odds[block] = scorer.compute_log_odds(pairs[block])
            bar.update(len(pairs[block]))
    return log_odds


def create_progress_bar(description: str, total: int, unit: str, verbose: bool) -> Any:
    """Return a bar on standard error, which shows nothing unless `verbose`."""
    from tqdm import tqdm

    options = {"unit_scale": True, "leave": False, "file": sys.stderr, "disable": not verbose}
    return tqdm(desc=description, total=total, unit=unit, **options)
