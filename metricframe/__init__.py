"""Learn a Mahalanobis distance from imperfect labels."""

from metricframe._lazy import lazy_names

# Imported on first use, so that the command line and plugins start without scikit-learn.
_HOMES = {
    "MetricLearner": "estimators.learner",
    "MetricClassifier": "estimators.classifier",
    "MetricRegressor": "estimators.regressor",
    "PairLearner": "estimators.pairs",
    "RankingLearner": "estimators.ranking",
    "DataDriftWarning": "preprocessing.columns.drift",
    "from_config": "files.config",
    "load": "estimators.storage",
    "crosscheck": "testing.crosschecking",
}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
