"""What the search's choice will score on new rows.

The best of many validation scores owes part of its lead to luck. So the choice is made again for
each split, from the other splits alone, and is scored on that one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from metricframe.fitting.search.cross_validation import CrossValidation, find_best_rule
from metricframe.kernel import Candidate, Split
from metricframe.model_selection.splits import make_split


def estimate_scores(
    validation: CrossValidation,
    candidates: Sequence[Candidate],
    splits: Sequence[Split],
    describe: bool = False,
) -> dict[str, Any]:
    """The mean scores of choosing among these candidates. With `describe`, the task's facts too."""
    validation.score(candidates, splits)
    if describe and len(splits) == 1:
        rule_count = sum(validation.get_score_tables(c, splits)["score"].size for c in candidates)
        splits = _halve_split(validation, splits[0]) if rule_count > 1 else splits
        validation.score(candidates, splits)
    tables = {each: validation.get_score_tables(each, splits) for each in candidates}
    usable = [each for each in candidates if np.isfinite(tables[each]["score"]).all()]
    if not usable:
        return {}
    usable.sort(key=lambda candidate: -candidate.strength)  # Ties go to the stronger penalty.
    # Each score by split, and by candidate and rule together.
    entries = [(each, rule) for each in usable for rule in range(tables[each]["score"].shape[1])]
    joined = {name: np.hstack([tables[c][name] for c in usable]) for name in tables[usable[0]]}
    choices = [
        find_best_rule([t.sum(axis=0) - t[index] * (len(t) > 1) for t in joined.values()])
        for index in range(len(splits))
    ]
    chosen = {name: table[range(len(splits)), choices] for name, table in joined.items()}
    scores = {name: float(values.mean()) for name, values in chosen.items()}
    if not describe:
        return scores

    outcomes = []
    for split, choice in zip(splits, choices, strict=True):
        candidate, rule = entries[choice]
        if embedding := validation.embed_split(candidate, split):
            outcomes.append((embedding, rule))
    error = chosen["score"].std() / np.sqrt(len(splits) - 1) if splits[1:] else np.nan
    return scores | {"standard_error": float(error)} | validation.task.describe(outcomes)


def _halve_split(validation: CrossValidation, split: Split) -> list[Split]:
    """Two splits with the same training side, so that one can choose and the other score."""
    train, held_out = split
    strata, groups = validation.task.strata[held_out], validation.task.groups
    if groups is None or not np.ptp(groups[held_out]):
        halves = np.argsort(np.argsort(strata, kind="stable")) % 2
    else:
        halves = np.unique(groups[held_out], return_inverse=True)[1] % 2
    if not halves.any():
        return [split]
    return [(train, held_out[side]) for side in make_split(halves, [0])]
