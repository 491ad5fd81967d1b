"""The search as serializable data: scikit-learn's `cv_results_`, and the record of the race."""

from math import inf
from typing import Any

import numpy as np

from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.fit import FitResult
from metricframe.fitting.search.race import Trial
from metricframe.model_selection.significance import SCORE_DECIMALS


def tabulate_race(result: FitResult) -> list[dict[str, Any]]:
    """An entry for each preset that did not enter, for the incumbent, and for each trial."""
    entrants, costs = result.lineup
    absent = [name for name in costs if name not in entrants]
    outcomes = dict.fromkeys(absent, "not entered") | {entrants[0]: "incumbent"}
    trials = [Trial(name, "preset", np.nan, np.nan, each) for name, each in outcomes.items()]
    return [
        {**trial._asdict(), "estimated_seconds": float(costs[trial.preset])}
        for trial in (*trials, *result.search.trials)
    ]


def tabulate_candidates(result: FitResult) -> tuple[dict[str, Any], int | None]:
    """`cv_results_` and `best_index_`."""
    search, config = result.search, result.config
    if not search.tried:
        return {}, None
    candidates = sorted(search.tried, key=lambda c: (repr(c.settings), -c.strength))
    rows = [search.tried[candidate] for candidate in candidates]
    row_ratio = result.refit_task.shape[0] / result.search_task.shape[0]
    settings = [config.transfer_params(CandidateParams.of(each), row_ratio) for each in candidates]
    # The top of another preset's path was not found on all the rows.
    units = [
        result.alpha_unit if config.alphas or each.preset == result.params.preset else np.nan
        for each in settings
    ]
    strengths = np.array([candidate.strength for candidate in candidates])
    is_scaled = (strengths > 0) & (strengths < inf)
    table: dict[str, Any] = {"alpha": np.where(is_scaled, strengths * units, strengths)}
    table |= _tabulate_parameters(settings, config)
    scores = np.full((len(rows), max(len(row["score"]) for row in rows)), np.nan)
    for line, row in zip(scores, rows, strict=True):
        line[: len(row["score"])] = np.where(np.isfinite(row["score"]), row["score"], np.nan)
    table |= {f"split{i}_test_score": column for i, column in enumerate(scores.T)}
    masked = np.ma.masked_invalid(scores)
    table["mean_test_score"] = masked.mean(axis=1).filled(np.nan)
    table["std_test_score"] = masked.std(axis=1).filled(np.nan)
    ranked = masked.mean(axis=1).filled(-inf).round(SCORE_DECIMALS)
    table["rank_test_score"] = 1 + np.sort(-ranked).searchsorted(-ranked)
    for name in search.tried[search.candidate]:
        means = [np.mean(row.get(name, np.nan)) for row in rows]
        table.setdefault(f"mean_test_{name}", np.array(means))
    return table, candidates.index(search.candidate)


def _tabulate_parameters(tried: list[CandidateParams], config: FitConfig) -> dict[str, Any]:
    """A column for each parameter under search, and for each other setting that was varied."""
    parameters = [config.as_parameters(params) for params in tried]
    names = dict.fromkeys(name for each in parameters for name in each)
    columns = {name: [each.get(name, np.nan) for each in parameters] for name in names}
    for name in ("preset", "uses_time"):
        if len({getattr(params, name) for params in tried}) > 1:
            columns[name] = [getattr(params, name) for params in tried]
    if any(0 < params.residual < 1 for params in tried):
        columns["residual"] = [params.residual for params in tried]
    return {f"param_{name}": np.array(values) for name, values in columns.items()}
