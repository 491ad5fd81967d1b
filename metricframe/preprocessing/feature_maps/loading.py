"""Creating feature maps from the `features` parameter, and saving and loading fitted ones."""

from typing import Any

from metricframe.kernel import DataError, FeatureMap, FittedFeatureMap, SettingError, installed
from metricframe.preprocessing.feature_maps.curves import Curves
from metricframe.preprocessing.feature_maps.encoder import TableEncoder
from metricframe.preprocessing.feature_maps.kernel_map import KernelFeatures
from metricframe.preprocessing.feature_maps.splines import Splines
from metricframe.preprocessing.feature_maps.transformer import Transformer
from metricframe.preprocessing.serialization import State

BUILT_IN: tuple[type[FittedFeatureMap], ...] = (TableEncoder, Curves, KernelFeatures, Splines)
"""These load without the plugin registry."""


def create_feature_map(spec: Any) -> FeatureMap:
    """Create a map from a name, a dict, an instance or a scikit-learn transformer."""
    if hasattr(spec, "fit") and hasattr(spec, "transform"):
        spec = Transformer(spec)
    feature_map: FeatureMap = installed().create("features", spec)
    return feature_map


def serialize_feature_map(fitted: FittedFeatureMap) -> dict[str, Any]:
    """Return the state from which `load_feature_map` restores `fitted`."""
    state = fitted.to_dict()
    name = getattr(fitted, "name", None)
    if _find_fitted_type(name) is not type(fitted):
        raise DataError(
            f"Cannot save a {type(fitted).__name__}: its name, {name!r}, must be that of a "
            "registered feature map whose fitted_type it is."
        )
    return {**state, "map": name}


def load_feature_map(state: State) -> FittedFeatureMap:
    """Restore a fitted map. Invalid state raises a `ValueError`, `KeyError` or `TypeError`."""
    fitted_type = _find_fitted_type(state["map"])
    if fitted_type is None:
        raise SettingError(
            f"its feature map {state['map']!r} is not registered: install the plugin that has it"
        )
    return fitted_type.from_dict({key: item for key, item in state.items() if key != "map"})


def _find_fitted_type(name: Any) -> type[FittedFeatureMap] | None:
    for fitted_type in BUILT_IN:
        if fitted_type.name == name:
            return fitted_type
    if name not in installed().records["features"]:
        return None
    return getattr(installed().load("features", name), "fitted_type", None)
