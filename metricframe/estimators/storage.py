"""Loading an estimator from a model file."""

from typing import Any

import numpy as np

import metricframe
from metricframe.files.atomic import PathLike
from metricframe.model.archive import read_model
from metricframe.model.fitted import FittedModel
from metricframe.model.settings import ESTIMATOR_NAMES


def load(path: PathLike) -> Any:
    """Load the estimator in a model file. It runs no code from the file."""
    return restore_estimator(read_model(path))


def restore_estimator(model: FittedModel) -> Any:
    """Create the estimator that has `model` as its fit, and the same parameters."""
    estimator = getattr(metricframe, ESTIMATOR_NAMES[model.kind])()
    for name in estimator.get_params(deep=False).keys() & model.settings.keys():
        setattr(estimator, name, model.settings[name])
    estimator.model_, estimator.schema_ = model, model.columns.schema
    estimator.n_features_in_ = model.columns.count
    if model.columns.names is not None:
        estimator.feature_names_in_ = np.array(model.columns.names, dtype=object)
    return estimator
