"""The built-in feature maps, from a schema's matrix to the features under a metric."""

from metricframe.preprocessing.feature_maps.curves import CurveMap, Curves
from metricframe.preprocessing.feature_maps.encoder import Linear, TableEncoder
from metricframe.preprocessing.feature_maps.kernel_map import Kernel, KernelFeatures
from metricframe.preprocessing.feature_maps.loading import (
    create_feature_map,
    load_feature_map,
    serialize_feature_map,
)
from metricframe.preprocessing.feature_maps.transformer import Transformer, TransformerFeatures

__all__ = [
    "CurveMap",
    "Curves",
    "Kernel",
    "KernelFeatures",
    "Linear",
    "TableEncoder",
    "Transformer",
    "TransformerFeatures",
    "create_feature_map",
    "load_feature_map",
    "serialize_feature_map",
]
