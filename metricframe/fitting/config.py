"""What a fit needs beside the data: its parameters, and the candidates that they allow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Self

from metricframe.fitting.components import Components, Options
from metricframe.fitting.initialization import Start
from metricframe.fitting.methods import Method
from metricframe.kernel import (
    Candidate,
    FeatureMap,
    IncompatibleError,
    Selector,
    Stopping,
    installed,
)


@dataclass(frozen=True)
class SampleSizes:
    """About how many rows each stage of a fit uses, so that its time stays bounded."""

    search: int = 2000
    """To validate the candidates on. It resolves scores to about a point."""
    validation: int = 400
    """The fewest to validate on, for a splitter of the user's and for the reserved rows."""
    reserved: int = 4000
    """The most rows that are held out to validate the final model."""
    refit: int | None = None
    """To refit on after a search for `alpha`. By default, the loss's own `max_rows`."""
    audit: int = 4000
    """To audit each other's labels, as one batch."""


@dataclass(frozen=True)
class CandidateParams:
    """What a candidate fixes, beside its strength."""

    preset: str
    scale: str
    trust: str
    """What is fitted on: "all", "tame" (no outliers) or "vetted" (no flagged labels either)."""
    options: Options
    feature_variant: int = 0
    """An index into `Method.feature_maps`."""
    uses_time: bool = True
    """Whether to keep the time columns, if the rows are validated on later periods."""
    residual: float = 0.0
    """The weight of what a reduction leaves out: see `FoldMetric`."""

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        options = dict(candidate.settings)
        own = {name: options.pop(name) for name in cls.__dataclass_fields__ if name != "options"}
        return cls(options=tuple(options.items()), **own)

    def at(self, strength: float) -> Candidate:
        """The candidate, as a selector sees it."""
        own = [(name, value) for name, value in vars(self).items() if name != "options"]
        return Candidate(strength, (*own, *self.options))

    def preprocesses_like(self, other: Self) -> bool:
        names = "preset", "scale", "feature_variant", "uses_time"
        return all(getattr(self, name) == getattr(other, name) for name in names)


@dataclass(frozen=True, eq=False)
class FitConfig:
    """Everything that a fit needs beside the data."""

    parameters: Mapping[str, Any]
    """The estimator's parameters, as given."""
    methods: Mapping[str, Method]
    """By preset, in the order of the race. The last is the most general."""
    alphas: tuple[float, ...] | None
    """Strongest first; `None` for a path fitted to the data."""
    selector: Selector | None
    """`None` for the default, which depends on the task."""
    scale: str | None
    """`None`, like `trust`, where the race chooses."""
    trust: str | None
    max_dim: int | None
    max_dim_is_auto: bool
    n_components: int | None
    normalize: bool
    init: Start | None
    robust: bool
    stopping: Stopping
    seed: int
    sample_sizes: SampleSizes = field(default_factory=SampleSizes)
    is_sparse: bool = False
    """Whether the rows are. A weight on every column would then make each one dense."""
    n_projected: int = 0
    """The random directions in which what a reduction of sparse rows leaves out may be kept."""

    @property
    def general_method(self) -> Method:
        return [*self.methods.values()][-1]

    @property
    def components(self) -> Components:
        """Those of the most general method, for decisions that precede the race."""
        return self.general_method.components

    @property
    def searches_alpha(self) -> bool:
        return self.alphas is None or len(self.alphas) > 1

    @property
    def is_one_solve(self) -> bool:
        """Whether nothing is left to validate, and no label to audit."""
        method = self.general_method
        has_choice = self.searches_alpha or len(method.grid) > 1 or not self.scale
        audits = self.robust or self.trust == "vetted"
        return method.feature_map.is_linear and not (has_choice or audits)

    @property
    def may_keep_residuals(self) -> bool:
        """Whether the user left the width of the embedding, and the columns in it, to the fit."""
        is_auto = self.max_dim_is_auto and not self.n_components
        has_room = not self.is_sparse or self.n_projected > 0
        return is_auto and has_room and not self.components.selects_columns

    def get_components(self, params: CandidateParams) -> Components:
        return self.methods[params.preset].get_components(params.options)

    def get_feature_map(self, params: CandidateParams) -> FeatureMap:
        return self.methods[params.preset].feature_maps[params.feature_variant]

    def get_strengths(self, params: CandidateParams) -> tuple[float, ...]:
        """The listed alphas, or else the loss's own path."""
        components = self.get_components(params)
        return (self.alphas or components.loss.strengths) if components.regularizers else (0.0,)

    def get_middle_strength(self, params: CandidateParams) -> float:
        """The one to take where only one is tried."""
        strengths = self.get_strengths(params)
        return strengths[len(strengths) // 2]

    def create_candidate(self, params: CandidateParams, strength: float) -> Candidate:
        """These parameters at a strength. With no learning, there is nothing to reduce for."""
        if strength == inf:
            params = replace(params, residual=float(self.may_keep_residuals))
        return params.at(strength)

    def transfer_params(self, params: CandidateParams, row_ratio: float) -> CandidateParams:
        """What the race's choice becomes in a fit on `row_ratio` times the rows that it had."""
        options = dict(params.options)
        for name in self.methods[params.preset].prior_options:
            options[name] = float(f"{options[name] / row_ratio:.3g}")
        return replace(params, options=tuple(options.items()))

    def offers_euclidean(self, params: CandidateParams) -> bool:
        """Whether no learning competes with the path. It needs features on the columns' scale."""
        has_path = len(self.get_strengths(params)) > 1
        return self.alphas is None and has_path and self.get_feature_map(params).scale != "none"

    def offers(self, candidate: Candidate) -> bool:
        """Whether a candidate may be chosen, or was scored only for comparison."""
        if candidate.strength < inf:
            return True
        params = CandidateParams.of(candidate)
        is_listed = self.offers_euclidean(params) or inf in self.get_strengths(params)
        return is_listed and candidate == self.create_candidate(params, inf)

    def as_parameters(self, params: CandidateParams) -> dict[str, Any]:
        """A candidate's choices, as `set_params` takes them."""
        method, feature_map = self.methods[params.preset], self.get_feature_map(params)
        chosen: dict[str, Any] = {
            "features": installed().name_of(feature_map),
            "loss": installed().name_of(method.components.loss),
            "predictor": method.predictor,
        }
        chosen = {k: v for k, v in chosen.items() if self.parameters.get(k) in ("auto",)}
        if len(method.feature_maps) > 1:
            chosen["features"] = {"name": installed().name_of(feature_map)}
            chosen["features"] |= feature_map.get_params()
        return {"scale": params.scale, "trust": params.trust, **chosen, **dict(params.options)}

    def check_outputs(self, has_several: bool) -> None:
        """Reject several outputs if a loss takes only one."""
        for method in self.methods.values() if has_several else ():
            if not method.components.loss.takes_multiple_outputs:
                name = installed().name_of(method.components.loss)
                raise IncompatibleError(f"The {name} loss takes one output, but y has several.")

    def check_weights(self, given: bool) -> None:
        """Reject weights that a loss would ignore."""
        for method in self.methods.values() if given else ():
            if not method.components.loss.takes_weights:
                name = installed().name_of(method.components.loss)
                raise IncompatibleError(f"The {name} loss takes no weights.")
