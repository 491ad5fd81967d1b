"""One race: a challenger replaces the incumbent if it scores better on the same splits.

The same rule chooses among presets, and along each axis of a preset.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, NamedTuple

from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.search.axes import Axes
from metricframe.fitting.search.cross_validation import CrossValidation
from metricframe.kernel import Candidate, Split
from metricframe.model_selection.path_search import probes
from metricframe.model_selection.significance import compute_lead

MARGIN = 1.0
"""The standard errors by which a challenger must lead, if it is a different kind of model."""
SCREENING_SPLITS = 2
"""A challenger is scored on the other splits only if it is promising on this many."""
MIN_SCREENING_ROWS = 200
"""Below this many validation rows in all, a subset of the splits would decide by chance."""
FIRST_SPLIT_ERRORS = 1.0
"""A challenger that misses the screen by this many standard errors on one split gets no other."""
DECISIVE_ERRORS = 4.0
"""One that exceeds its margin by this many in the screen wins without the other splits."""
START_BUDGET, TUNING_BUDGET = 0.3, 0.08
"""Divided by a challenger's estimated seconds: the standard errors by which it may trail the
incumbent before any learning, and miss its margin before any tuning. A cheap one gets further."""


class Trial(NamedTuple):
    """One comparison of the race, for the user to read."""

    preset: str
    change: str
    """What the challenger changes, or "preset" if it is another preset."""
    lead: float
    """In standard errors of the difference from the incumbent."""
    margin: float
    """The lead that it needed."""
    outcome: str


@dataclass(eq=False)
class Race:
    """Compares parameters by the best of a few strengths each, and records every trial."""

    validation: CrossValidation
    config: FitConfig
    axes: Axes
    splits: Sequence[Split]
    trials: list[Trial] = field(default_factory=list)
    displaced: list[str] = field(default_factory=list)
    """The presets that were the incumbent, and lost."""

    def run(
        self, entrants: Sequence[str], costs: dict[str, float], margin: float
    ) -> CandidateParams:
        """The tuned parameters of the preset that no later one leads by `margin`."""
        incumbent = self._tune(self.axes.create_params(entrants[0]))
        for preset in entrants[1:]:
            challenger = self.axes.create_params(preset)
            if incumbent.trust == "vetted":  # The labels have errors, whatever the method.
                challenger = replace(challenger, trust=incumbent.trust)
            needed = 0 if self.config.methods[preset].preset.is_simpler else margin
            if not self._is_promising(challenger, incumbent, costs[preset], needed):
                continue
            challenger = self._tune(challenger)
            if self._challenge(challenger, incumbent, "preset", needed) is challenger:
                self.displaced.append(incumbent.preset)
                incumbent = challenger
        return incumbent

    def _is_promising(
        self, challenger: CandidateParams, incumbent: CandidateParams, cost: float, margin: float
    ) -> bool:
        """Screen a challenger's start, and then its untuned fits."""

        def passes(entries: list[Candidate], needed: float, outcome: str) -> bool:
            lead = self._screen(entries, self._list_probes(incumbent), needed)
            if lead < needed:
                self._record(challenger.preset, "preset", lead, needed, outcome)
            return lead >= needed

        # A formula has no start, and costs no more than scoring one would.
        if not self.config.get_components(challenger).loss.accepts_wide_rows:
            start = CandidateParams.of(self.find_baseline())
            if challenger.trust == "vetted":
                start = replace(start, trust=challenger.trust)
            if not passes([start.at(inf)], -START_BUDGET / cost, "skipped"):
                return False
        variants = challenger, *self._list_far_ends(challenger)
        entries = [probe for params in variants for probe in self._list_probes(params)]
        return passes(entries, margin - TUNING_BUDGET / cost, "screened out")

    def _list_far_ends(self, params: CandidateParams) -> list[CandidateParams]:
        """Each tuned option at its first value, if a plateau could hide that from a climb."""
        return [
            _set_option(params, name, values[0])
            for name, values in self.config.methods[params.preset].tuned_options.items()
            if values.index(dict(params.options)[name]) > 1
        ]

    def _tune(self, params: CandidateParams) -> CandidateParams:
        """Change one choice at a time, wherever that wins."""
        method = self.config.methods[params.preset]
        for scale in self.axes.list_scales(params.preset)[1:]:
            # A common factor can suppress a column, so it has to win clearly.
            params = self._try(params, MARGIN * (scale == "common"), scale=scale)
        for variant in range(1, len(method.feature_maps)):
            params = self._try(params, 0, feature_variant=variant)
        if not params.uses_time:  # New rows lie past the end of a time column's range.
            params = self._try(params, 2 * MARGIN, uses_time=True)
        for trust in self.axes.list_trust_levels(params):
            params = params if trust == params.trust else self._try(params, 0, trust=trust)
        for far_end in self._list_far_ends(params):
            params = self._challenge(far_end, params, "far end of an option", 0)
        for name, values in method.tuned_options.items():
            params = self._climb(params, name, values)
        return params

    def _challenge(
        self, challenger: CandidateParams, incumbent: CandidateParams, change: str, margin: float
    ) -> CandidateParams:
        """The challenger if it leads by `margin` standard errors, and otherwise the incumbent."""
        entries = self._list_probes(challenger), self._list_probes(incumbent)
        wins = self.decide(*entries, change, margin)
        return challenger if wins else incumbent

    def decide(
        self, challengers: list[Candidate], incumbents: list[Candidate], change: str, margin: float
    ) -> bool:
        """Whether the best of the challengers leads the best of the incumbents by `margin`."""
        lead = self._screen(challengers, incumbents, min(margin, 0))
        if lead > min(margin, 0) and not margin + DECISIVE_ERRORS < lead < inf:
            lead = self._measure_lead(challengers, incumbents, self.splits)
        preset = CandidateParams.of(challengers[0]).preset
        self._record(preset, change, lead, margin, "won" if lead > margin else "lost")
        return lead > margin

    def find_baseline(self, like: CandidateParams | None = None) -> Candidate:
        """Euclidean distance on all the columns, scaled `like` a linear winner or as is best."""
        methods = self.config.methods
        preset = next(name for name in methods if methods[name].has_euclidean_start)
        params = replace(self.axes.create_params(preset), residual=1.0)
        if like is not None and methods[like.preset].has_euclidean_start:
            params = self.axes.create_params(like.preset)
            return replace(params, scale=like.scale, uses_time=like.uses_time, residual=1.0).at(inf)
        first, *others = (replace(params, scale=s).at(inf) for s in self.axes.list_scales(preset))
        return others[0] if others and self._screen(others, [first], 0) > 0 else first

    def _try(self, params: CandidateParams, margin: float, **change: Any) -> CandidateParams:
        ((name, value),) = change.items()
        return self._challenge(replace(params, **change), params, f"{name}={value}", margin)

    def _climb(
        self, params: CandidateParams, name: str, values: Sequence[float]
    ) -> CandidateParams:
        """Step down an option's values while that wins, or else up them."""
        index, best = values.index(dict(params.options)[name]), params
        for direction in values[:index][::-1], values[index + 1 :]:
            for value in direction:
                step = _set_option(best, name, value)
                if self._challenge(step, best, f"{name}={value:g}", 0) is best:
                    break
                best = step
            if best is not params:
                break
        return best

    def _list_probes(self, params: CandidateParams) -> list[Candidate]:
        config = self.config
        strengths = probes(config.get_strengths(params)) + [inf] * config.offers_euclidean(params)
        if config.alphas:
            strengths = [config.get_middle_strength(params)]
        return [config.create_candidate(params, strength) for strength in strengths]

    def _screen(
        self, challengers: list[Candidate], incumbents: list[Candidate], needed: float
    ) -> float:
        """The lead on the first splits; on all, if those have too few rows to tell."""
        if sum(len(held_out) for _, held_out in self.splits) < MIN_SCREENING_ROWS:
            return self._measure_lead(challengers, incumbents, self.splits)
        lead = self._measure_lead(challengers, incumbents, self.splits[:1])
        if -inf < lead < needed - FIRST_SPLIT_ERRORS:  # It is infinite with no standard error.
            return lead
        count = max(SCREENING_SPLITS, round(SCREENING_SPLITS / 5 * len(self.splits)))
        return self._measure_lead(challengers, incumbents, self.splits[:count])

    def _measure_lead(
        self, challengers: list[Candidate], incumbents: list[Candidate], splits: Sequence[Split]
    ) -> float:
        means = self.validation.score([*challengers, *incumbents], splits).mean(axis=1)
        challenger = challengers[means[: len(challengers)].argmax()]
        incumbent = incumbents[means[len(challengers) :].argmax()]
        return compute_lead(*self.validation.get_paired_scores(challenger, incumbent, splits))

    def _record(self, preset: str, change: str, lead: float, margin: float, outcome: str) -> None:
        self.trials.append(Trial(preset, change, lead, margin, outcome))


def _set_option(params: CandidateParams, name: str, value: float) -> CandidateParams:
    return replace(params, options=tuple((dict(params.options) | {name: value}).items()))
