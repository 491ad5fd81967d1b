"""A selector with its own rule for choosing."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Search, Selection, Selector, check_integer


@dataclass
class Cautious(Selector):
    """The one-standard-error rule: the strongest penalty that scores about as well as the best."""

    n_splits: int = 5

    def validate(self) -> None:
        check_integer("n_splits", self.n_splits, low=2)

    def select(self, search: Search) -> Selection:
        # Imported here, so that `metricframe plugins` starts quickly.
        from sklearn.model_selection import StratifiedGroupKFold

        units = np.arange(len(search.strata))
        groups = units if search.groups is None else search.groups
        folds = StratifiedGroupKFold(self.n_splits, shuffle=True, random_state=search.seed)
        candidates = [candidate for path in search.paths for candidate in path]
        scores = search.score(candidates, list(folds.split(units, search.strata, groups)))
        means = scores.mean(axis=1)
        best = np.nanargmax(means)
        enough = means[best] - scores[best].std(ddof=1) / np.sqrt(self.n_splits)
        good = [c for c, mean in zip(candidates, means, strict=True) if mean >= enough]
        choice = max(good, key=lambda candidate: candidate.strength)
        return Selection(choice, dict(zip(candidates, scores, strict=True)))
