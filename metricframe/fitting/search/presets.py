"""What a default fit may try. The search names no plugin outside this module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from metricframe.tasks.matches import COSINE_COLUMNS

NEIGHBORS, GAUSSIAN_PROCESS = "neighbors", "gaussian_process"
PREDICTORS = (NEIGHBORS, GAUSSIAN_PROCESS)
DEFAULT_REGULARIZER = "frobenius"
DEFAULT_SELECTOR = "kfold"
BASELINE_FEATURES = "linear"
"""Those of the Euclidean distance that every fit is compared with."""


WIDE_COLUMNS = 64
"""From about this width, a scale per column may overfit more than it gains."""


class Shape(NamedTuple):
    """The size of one fold of the search."""

    row_count: int
    feature_count: int
    class_count: int
    """1 for a regression target, pairs and tuples."""


@dataclass(frozen=True)
class Preset:
    """A feature map, a loss and a predictor that work well together."""

    features: str
    loss: Any
    predictor: str
    estimate_cost: Callable[[Shape], float]
    """The approximate seconds to fit and score one fold on one core."""
    is_general: bool = False
    """Whether it takes any loss, regularizer or solver that the user names."""
    is_regularized: bool = True
    """If not, it has no path for `alpha`, unless the user names a regularizer."""
    loss_options: Mapping[str, tuple[float, tuple[float, ...]]] = field(default_factory=dict)
    """The options that the race tunes: for each, its first value and all its values in order."""
    prior_options: Mapping[str, float] = field(default_factory=dict)
    """Those that weight a prior: for each, its typical best value over the columns per row."""
    superseded_by: str | None = None
    """A preset beside which this one is not worth its time."""
    min_columns: int = 0
    is_simpler: bool = False
    """Whether it has fewer parameters than the presets before it, and so needs no margin."""


def estimate_gaussian_process_cost(shape: Shape) -> float:
    rows, features, classes = shape
    batch, outputs = min(rows, 256) / 256, classes if classes > 2 else 1
    metric = 0.15 * batch**2 * (1 + features / 400 + outputs / 10)
    return 0.02 + metric + 0.036 * outputs * rows / 1000


def estimate_isotropic_cost(shape: Shape) -> float:
    rows, features, classes = shape
    width, outputs = min(features, 1600) / 1000, classes if classes > 2 else 1
    return 0.1 + 0.1 * width**2 + (0.05 + 0.002 * outputs) * (rows / 1000) ** 2


def estimate_iterative_cost(shape: Shape) -> float:
    rows, features, _ = shape
    return 0.05 + 0.05 * rows / 1000 * (1 + min(features, rows, 256) / 30)


def estimate_curves_cost(shape: Shape) -> float:
    rows, features, classes = shape
    return 0.02 + rows / 1000 * (0.1 + features / 2000 * (1 + classes / 4)) + (features / 800) ** 3


def estimate_closed_form_cost(shape: Shape) -> float:
    rows, features, _ = shape
    return 0.005 + 0.01 * rows / 1000 * (1 + min(features, rows, 1024) / 150)


_PROCESS: dict[str, Any] = {
    "loss": "marginal_likelihood",
    "predictor": GAUSSIAN_PROCESS,
    "estimate_cost": estimate_gaussian_process_cost,
    "is_regularized": False,
}
_PROCESSES = {
    "gaussian_process": Preset("splines", **_PROCESS),
    "linear_gaussian_process": Preset("linear", **_PROCESS, superseded_by="gaussian_process"),
}
_WIDE_PROCESS = Preset(
    "linear",
    "isotropic",
    GAUSSIAN_PROCESS,
    estimate_isotropic_cost,
    is_regularized=False,
    min_columns=WIDE_COLUMNS,
    is_simpler=True,
)
_GENERAL: dict[str, Any] = {
    "predictor": NEIGHBORS,
    "estimate_cost": estimate_iterative_cost,
    "is_general": True,
}
_CURVES: dict[str, Any] = _GENERAL | {
    "estimate_cost": estimate_curves_cost,
    "superseded_by": "gaussian_process",
}
_KISSME = {"name": "kissme", "shrinkage": [0.3, 0.01, 3.0]}

PRESETS: dict[str, dict[str, Preset]] = {
    "labels": {
        **_PROCESSES,
        "curves": Preset("curves", "likelihood", **_CURVES),
        "discriminant": Preset(
            "linear",
            "lda",
            NEIGHBORS,
            estimate_closed_form_cost,
            is_regularized=False,
            loss_options={
                "ridge": (1.0, (0.002, 0.01, 0.05, 0.25, 1.0, 4.0, 16.0)),
                "rest": (0.1, (0.1, 1.0, 10.0)),
            },
            prior_options={"ridge": 6.0},
        ),
        "linear": Preset("linear", "lmnn", **_GENERAL),
    },
    "amounts": {
        **_PROCESSES,
        "wide_gaussian_process": _WIDE_PROCESS,
        "curves": Preset("curves", "mlkr", **_CURVES),
        "linear": Preset("linear", "mlkr", **_GENERAL),
    },
    "pairs": {"linear": Preset("linear", _KISSME, **_GENERAL)},
    "matches": {
        "cosine": Preset("linear", "infonce", **_GENERAL, min_columns=COSINE_COLUMNS),
        "linear": Preset("linear", _KISSME, **_GENERAL, superseded_by="cosine"),
    },
    "tuples": {"linear": Preset("linear", "ranking", **_GENERAL)},
}
"""By kind of supervision. The first affordable preset is the incumbent; later ones challenge it."""
