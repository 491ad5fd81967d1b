"""Evaluating a metric: scores, seeded noise, holdout tests and studies."""

from metricframe._lazy import lazy_names

# Imported on first use, so that one score does not load what all the others need.
_MODULES = {
    "testing.crosschecking": ["crosscheck"],
    "evaluation.scores": [
        "knn_accuracy",
        "mean_average_precision",
        "average_precisions",
        "purity",
        "stability",
    ],
    "evaluation.noise": [
        "flip_labels",
        "confuse_labels",
        "perturb_features",
        "add_outliers",
        "corrupt",
    ],
    "evaluation.study": ["compare"],
    "metrics.verification": ["roc_curve", "roc_auc", "one_minus_eer"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)
