"""From the presets and the user's parameters to the methods that a fit may try."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from metricframe.fitting.components import Components, Options, create_components, list_options
from metricframe.fitting.search.presets import (
    DEFAULT_REGULARIZER,
    NEIGHBORS,
    PRESETS,
    Preset,
)
from metricframe.kernel import Component, FeatureMap, SettingError, installed
from metricframe.preprocessing.feature_maps import Linear, create_feature_map


@dataclass(frozen=True, eq=False)
class Method:
    """A preset, with any part that the user named in place of its own."""

    preset: Preset
    feature_maps: tuple[FeatureMap, ...]
    """Configurations of one map, the most promising first."""
    predictor: str
    specs: tuple[Any, Any, Any]
    """The loss, the regularizer and the solver, as parameters."""
    grid: tuple[Options, ...]
    """Each combination of the options that were given as lists."""
    tuned_options: Mapping[str, tuple[float, ...]]
    """The options that the race tunes, with their values in order."""
    cache: dict[Options, Components] = field(default_factory=dict)

    @property
    def feature_map(self) -> FeatureMap:
        return self.feature_maps[0]

    @property
    def components(self) -> Components:
        """Those of the first options, for decisions that do not depend on the options."""
        return self.get_components(self.grid[0])

    @property
    def has_euclidean_start(self) -> bool:
        """Whether, with no learning, it is neighbor weighting on the columns themselves."""
        return self.feature_map.is_linear and self.predictor == NEIGHBORS

    @property
    def prior_options(self) -> dict[str, float]:
        """Those of the preset that the race tunes, by parameter name."""
        options = {f"loss__{name}": value for name, value in self.preset.prior_options.items()}
        return {name: value for name, value in options.items() if name in self.tuned_options}

    def get_components(self, options: Options) -> Components:
        if options not in self.cache:
            self.cache[options] = create_components(*self.specs, options)
        return self.cache[options]


def create_methods(given: Mapping[str, Any], supervision: str) -> dict[str, Method]:
    """The methods that agree with an estimator's parameters, by preset. Each is validated."""
    presets = _select_presets(given, supervision)
    return {name: _create_method(preset, given) for name, preset in presets.items()}


def create_baseline(method: Method) -> Method:
    """A method that is only ever scored with no learning, as the Euclidean baseline."""
    return replace(method, feature_maps=(Linear(),), predictor=NEIGHBORS)


def get_default_loss(supervision: str) -> Any:
    """The loss that `loss="auto"` falls back on, and that `loss__option` refers to."""
    return get_name([*PRESETS[supervision].values()][-1].loss)


def get_name(spec: Any) -> Any:
    """The registered name in a component's spec."""
    if isinstance(spec, Component):
        return installed().name_of(spec)
    return spec.get("name") if isinstance(spec, Mapping) else spec


def is_default(kind: str, spec: Any, default: str) -> bool:
    """Whether a spec, however it is written, gives the default component."""
    if isinstance(spec, list | tuple) and len(spec) == 1:
        spec = spec[0]
    if isinstance(spec, Mapping) and spec.get("weight") == 1:
        spec = {option: value for option, value in spec.items() if option != "weight"}
    if not isinstance(name := get_name(spec), str) or name not in ("auto", default):
        return False
    try:
        return spec == "auto" or installed().create(kind, spec) == installed().create(kind, default)
    except SettingError:  # An option is a list of values, or is reported when it is used.
        return False


def _select_presets(given: Mapping[str, Any], supervision: str) -> dict[str, Preset]:
    presets = PRESETS[supervision]

    def keep(*conditions: Callable[[Preset], bool]) -> None:
        """Narrow the presets by the first of these conditions that any of them meets."""
        nonlocal presets
        subsets = ({n: p for n, p in presets.items() if holds(p)} for holds in conditions)
        presets = next(filter(None, subsets), presets)

    def is_general(preset: Preset) -> bool:
        return preset.is_general

    if given["loss"] != "auto":
        keep(lambda preset: get_name(preset.loss) == get_name(given["loss"]), is_general)
    if (predictor := _get_predictor(given)) != "auto":
        keep(lambda preset: preset.predictor == predictor)
    if (features := get_name(given["features"])) != "auto":
        keep(lambda preset: preset.features == features, is_general)
    # A number for `alpha`, or a solver, is chosen with one loss and one feature map in mind.
    has_one_loss = not isinstance(given["alpha"], str) or given["solver"] != "auto"
    has_own_problem = (
        not is_default("regularizer", given["regularizer"], DEFAULT_REGULARIZER)
        or given["max_dim"] != "auto"
        or given["init"] is not None
    )
    if has_one_loss or has_own_problem:
        keep(is_general)
    if has_one_loss:
        keep(
            lambda preset: preset.is_general and preset.features == [*presets.values()][-1].features
        )
    return presets


def _get_predictor(given: Mapping[str, Any]) -> str:
    """The predictor that the parameters name or imply, or "auto"."""
    predictor: str = given.get("predictor", NEIGHBORS)
    if predictor != "auto":
        return predictor
    has_own_embedding = given["n_components"] is not None or given["normalize"]
    has_own_weighting = given["n_neighbors"] != "auto" or given["weighting"] != "auto"
    return NEIGHBORS if has_own_embedding or has_own_weighting else "auto"


def _create_method(preset: Preset, given: Mapping[str, Any]) -> Method:
    loss, regularizer, tuned_options = given["loss"], given["regularizer"], {}
    if loss == "auto":
        loss = preset.loss
        if preset.loss_options:
            loss = {"name": loss} | {name: [v[0]] for name, v in preset.loss_options.items()}
            tuned_options = {f"loss__{name}": v[1] for name, v in preset.loss_options.items()}
    is_automatic = isinstance(given["alpha"], str) and get_name(loss) == get_name(preset.loss)
    if (
        is_automatic
        and not preset.is_regularized
        and is_default("regularizer", regularizer, DEFAULT_REGULARIZER)
    ):
        regularizer = None
    if regularizer == "auto":
        toward = create_components(loss, None, "auto", list_options(loss, None)[0]).loss.prior_mean
        regularizer = {"name": DEFAULT_REGULARIZER, "toward": toward}
    is_auto = isinstance(given["features"], str) and given["features"] == "auto"
    feature_map = create_feature_map(preset.features if is_auto else given["features"])
    predictor = _get_predictor(given)
    method = Method(
        preset=preset,
        feature_maps=tuple(feature_map.list_candidates()),
        predictor=preset.predictor if predictor == "auto" else predictor,
        specs=(loss, regularizer, given["solver"]),
        grid=list_options(loss, regularizer),
        tuned_options=tuned_options,
    )
    for options in method.grid:
        method.get_components(options)
    return method
