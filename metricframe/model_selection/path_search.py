"""Finding the best strength on regularization paths, without scoring all of them."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from metricframe.kernel import Candidate, Search, Selection, Selector, Split, Vector
from metricframe.model_selection.significance import SCORE_DECIMALS, compute_lead

Path = Sequence[Candidate]
Scores = dict[Candidate, Vector]

PROBES = (2, 8)
"""The indices on each path that are always scored: a strong penalty and a weak one."""
COARSE_STEP = 2
"""The indices between coarse steps: a factor of ten on the default path."""
PLATEAU = 3e-4
"""Scores this close are level: it is less than one row in the search's sample of 2,000."""
SLOPE_ERRORS = 3
"""A path has a slope once two of its scores differ by this many standard errors."""


class SplitSelector(Selector):
    """Chooses by the mean score over splits. A subclass only says what the splits are.

    It probes every long path, climbs the best in coarse steps, and then looks beside its peak. It
    follows a short path from its strongest point until the score falls.
    """

    @abstractmethod
    def splits(self, search: Search) -> list[Split]:
        """The splits on which every candidate is scored."""

    def select(self, search: Search) -> Selection:
        splits = self.splits(search)
        scores: Scores = {}

        def score(candidates: list[Candidate]) -> None:
            if candidates:
                scores.update(zip(candidates, search.score(candidates, splits), strict=True))

        long = [path for path in search.paths if len(path) > PROBES[-1] and not search.exhaustive]
        short = [path for path in search.paths if path not in long]
        score([c for path in search.paths for c in (path if search.exhaustive else probes(path))])
        while candidates := _list_steps_down(short, scores):
            score(candidates)
        if long:
            while candidates := _list_next_candidates(long, scores):
                score(candidates)
            best_path, index = _find_peak(long, scores)
            score(_list_unscored(best_path[max(0, index - 1) : index + 2], scores))
        return Selection(_find_best(scores, scores), scores)


def probes[Item](path: Sequence[Item]) -> list[Item]:
    """The points of a path that are scored first."""
    return [path[index] for index in PROBES] if len(path) > PROBES[-1] else [path[0]]


def _list_steps_down(paths: Sequence[Path], scores: Scores) -> list[Candidate]:
    """On each short path, the next point, as long as the last was the best so far."""
    steps: list[Candidate] = []
    for path in paths:
        n_scored = sum(candidate in scores for candidate in path)
        if _find_best(path, scores) == path[n_scored - 1]:
            steps += path[n_scored : n_scored + 1]
    return steps


def _list_unscored(candidates: Iterable[Candidate], scores: Scores) -> list[Candidate]:
    return [candidate for candidate in dict.fromkeys(candidates) if candidate not in scores]


def _find_best(candidates: Iterable[Candidate], scores: Scores) -> Candidate:
    """The best of those that have been scored; of equals, the most strongly regularized."""
    scored = [candidate for candidate in candidates if candidate in scores]
    return max(scored, key=lambda c: (round(scores[c].mean(), SCORE_DECIMALS), c.strength))


def _find_peak(paths: Sequence[Path], scores: Scores) -> tuple[Path, int]:
    """The path that holds the best candidate so far, and its index there."""
    best = _find_best(chain(*paths), scores)
    best_path = next(path for path in paths if best in path)
    return best_path, best_path.index(best)


def _list_next_candidates(paths: Sequence[Path], scores: Scores) -> list[Candidate]:
    """The next steps on the best path, or else the other paths at its peak."""
    best_path, index = _find_peak(paths, scores)
    steps = _list_unscored(_list_steps_from_peak(best_path[::COARSE_STEP], scores), scores)
    others = _list_unscored((path[min(index, len(path) - 1)] for path in paths), scores)
    return steps or others


def _list_steps_from_peak(path: Path, scores: Scores) -> list[Candidate]:
    """On each side of the peak, the next point, unless the path has turned down or levelled off."""
    peak = _find_best(path, scores)
    index, peak_scores = path.index(peak), scores[peak]

    def is_level(candidate: Candidate) -> bool:
        return bool(
            candidate in scores and scores[candidate].mean() >= peak_scores.mean() - PLATEAU
        )

    if not np.isfinite(peak_scores).all():
        return [path[-2]]
    steps = []
    tried = [scores[candidate] for candidate in path if candidate in scores]
    lower = [each for each in tried if each.mean() < peak_scores.mean() - PLATEAU]
    if not any(compute_lead(peak_scores, each) > SLOPE_ERRORS for each in lower):
        steps.append(path[-2])  # Level so far, as scores at chance are: any slope lies further on.
    stronger, weaker = path[:index][::-1], path[index + 1 :]
    for ahead, behind in (stronger, weaker), (weaker, stronger):
        levelled_off = len(behind) >= 2 and all(map(is_level, behind[:2]))
        if not levelled_off:
            steps += _find_next_step(ahead[:2], peak_scores, scores)
    return steps


def _find_next_step(ahead: Path, peak_scores: Vector, scores: Scores) -> list[Candidate]:
    """The first of these that has no score, unless one before it is clearly below the peak."""
    for candidate in ahead:
        if candidate not in scores:
            return [candidate]
        if compute_lead(peak_scores, scores[candidate]) > 1:
            break
    return []
