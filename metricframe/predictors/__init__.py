"""Predictors: from a query and the reference set to class probabilities or regression targets.

Each is imported here, so that a model file can name it. None imports scikit-learn.
"""

from metricframe.predictors.base import Prediction, Predictor, Query
from metricframe.predictors.gaussian_process import GaussianProcessPredictor
from metricframe.predictors.neighbors import NeighborPredictor

__all__ = ["GaussianProcessPredictor", "NeighborPredictor", "Prediction", "Predictor", "Query"]
