"""The steps of matching, each against brute force or a known answer."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, logit

from metricframe.linkage import candidates, decision, overlap
from metricframe.linkage.clusters import cluster_by_majority, list_implied_pairs
from metricframe.linkage.negatives import find_unlabeled_matches
from metricframe.linkage.probabilities import choose_threshold, fit_calibration
from metricframe.linkage.text import TextComparator, _measure
from metricframe.metrics.calibration import ThresholdCriterion


def test_overlap_equals_that_of_sets():
    generator = np.random.default_rng(0)
    words = ["mouse", "mousepad", "np-fh50", "NPFH50", "16gb", "Café", "cafe", "東京都", "N/A"]
    columns = [
        pl.Series(
            [" ".join(generator.choice(words, size)) for size in generator.integers(3, size=20)]
        )
        for _ in range(2)
    ]
    pairs = generator.integers(20, size=(50, 2))
    values = TextComparator.fit([0, 1], columns, pairs, pairs)[1]
    table, statistics = values.table, _measure(values, pairs, -1)
    tokens = np.split(table.value_tokens, table.value_starts[1:-1])
    ngrams = [set(each) for each in np.split(table.ngrams.indices, table.ngrams.indptr[1:-1])]
    for (first, second), actual in zip(pairs, statistics[:, 0, 1], strict=True):
        own, other = tokens[2 * first + 1], np.r_[*tokens[2 * second : 2 * second + 2]]
        present = set().union(*(ngrams[token] for token in other))
        coverages = [
            values.ngram_idf[list(ngrams[t] & present)].sum()
            / values.ngram_idf[list(ngrams[t])].sum()
            for t in own
        ]
        weights = values.token_idf[own]
        assert actual[overlap.ANY_COLUMN] == pytest.approx(weights @ coverages, abs=1e-4)
        is_exact = np.isin(own, tokens[2 * second + 1])
        assert actual[overlap.EXACT] == pytest.approx(weights @ is_exact, abs=1e-4)


def test_a_rare_shared_token_counts_for_more_than_a_common_one():
    names = pl.Series(["Smith"] * 50 + ["Zywicki"] * 2)
    pairs = np.array([[0, 1], [50, 51]])
    values = TextComparator.fit([0], [names], pairs, pairs)[1]
    common, rare = _measure(values, pairs, -1)[:, 0, 0, overlap.SHARED]
    assert rare > 5 * common


@pytest.mark.parametrize("max_exact_distances", [0, 10**9])
def test_candidates_come_from_the_embedding_and_from_rare_keys(monkeypatch, max_exact_distances):
    monkeypatch.setattr(candidates, "MAX_EXACT_DISTANCES", max_exact_distances)
    generator = np.random.default_rng(0)
    embedding = np.tile(generator.normal(size=(1000, 16)), (2, 1)).astype(np.float32)
    embedding[1000] *= -1  # Only its key finds this match.
    keys = csr_array(np.c_[np.arange(2000) % 1000 == 0, np.ones(2000)].astype(np.float32))
    found = candidates.find_candidates(embedding, keys, np.arange(1000), slice(1000, 2000))
    assert np.sum(found[:, 1] - found[:, 0] == 1000) == 1000
    assert len(found) == 1000 * candidates.NEIGHBOR_COUNT + 1


@pytest.mark.parametrize("match_fraction", [0.003, 0.03, 0.3])
def test_calibration_recovers_the_posterior_at_any_base_rate(match_fraction):
    generator = np.random.default_rng(0)
    is_match = generator.random(50_000) < match_fraction
    # With means of ±8 and a variance of 16, a value is its own log likelihood ratio.
    log_odds = generator.normal(np.where(is_match, 8, -8), 4)
    calibrate = fit_calibration(generator.normal(8, 4, 1000), np.ones(1000), log_odds)
    assert calibrate(log_odds).sum() == pytest.approx(is_match.sum(), rel=0.15)
    errors = calibrate(log_odds) - expit(log_odds + logit(match_fraction))
    assert np.abs(errors).sum() < 0.1 * is_match.sum()


def test_thresholds_meet_their_criteria():
    generator = np.random.default_rng(0)
    probabilities = expit(generator.normal(-2, 3, 20_000))
    is_match = generator.random(len(probabilities)) < probabilities

    def accept(strategy):
        return probabilities >= choose_threshold(probabilities, ThresholdCriterion(strategy))

    def compute_f1(is_accepted):
        return 2 * np.sum(is_accepted & is_match) / (is_accepted.sum() + is_match.sum())

    assert is_match[accept("precision")].mean() == pytest.approx(0.95, abs=0.01)
    assert accept("false_accept")[~is_match].mean() == pytest.approx(0.05, abs=0.01)
    best = max(compute_f1(probabilities > threshold) for threshold in np.linspace(0.1, 0.9, 17))
    assert compute_f1(accept("f_beta")) == pytest.approx(best, abs=0.005)


@pytest.mark.parametrize("size", [2, 3, 8])
def test_wrong_links_do_not_chain_clusters(size):
    entities = np.arange(20).repeat(size)
    correct = np.argwhere(np.triu(entities[:, None] == entities, 1))
    wrong = np.c_[1 : 19 * size : size, size : 20 * size : size]
    links = np.r_[correct, wrong]
    pairs = np.unique(
        np.r_[links, list_implied_pairs(links, np.ones(len(links)), 20 * size)], axis=0
    )
    is_wrong = (pairs[:, None] == wrong).all(axis=2).any(axis=1)
    # Between two pairs of rows, only its lower probability identifies the wrong link.
    probabilities = np.where(is_wrong, 0.99 if size > 2 else 0.6, 0.0)
    probabilities[np.equal(*entities[pairs].T)] = 0.9
    clusters = cluster_by_majority(pairs, probabilities, probabilities > 0.5, len(entities))
    assert clusters.tolist() == entities.tolist()


@pytest.mark.parametrize("hidden_count", [0, 400])
def test_unlabeled_matches_are_flagged_among_candidates(hidden_count):
    generator = np.random.default_rng(0)
    is_hidden = np.arange(1500) < hidden_count
    features = generator.normal(size=(1500, 5)) + 2 * is_hidden[:, None]
    is_flagged = find_unlabeled_matches(generator.normal(2, 1, (200, 5)), features, 0)
    assert np.mean(is_flagged != is_hidden) < 0.04


def test_held_out_log_odds_approximate_refits_and_no_weight_is_negative(monkeypatch):
    monkeypatch.setattr(decision, "PENALTIES", (1.0,))
    generator = np.random.default_rng(0)
    features = generator.random((150, 3))
    is_match = generator.random(150) < expit(features @ [8, 3, -3] - 4)
    fit = decision.fit_decision_function(features, is_match, np.ones(150))
    fitted = fit.function.compute_log_odds(features)
    assert (fit.function.compute_log_odds(features + np.array([0, 0, 0.3])) >= fitted).all()
    # A negligible weight leaves a pair out of the refit, but keeps the knots.
    rows = np.argsort(-np.abs(fit.held_out_log_odds - fitted))[:3]
    for row in rows:
        weights = np.where(np.arange(150) == row, 1e-9, 1)
        refit = decision.fit_decision_function(features, is_match, weights).function
        expected = refit.compute_log_odds(features[[row]])[0]
        assert abs(fit.held_out_log_odds[row] - expected) < abs(fitted[row] - expected) / 2
