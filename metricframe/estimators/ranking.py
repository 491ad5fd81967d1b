"""A metric learned from comparisons of distances."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from metricframe.estimators.attributes import expose
from metricframe.estimators.constraints import ConstraintEstimator
from metricframe.estimators.rows import check_weights
from metricframe.fitting.config import FitConfig
from metricframe.kernel import DataError, Indices, Tuples, Vector
from metricframe.tasks.members import Constraints
from metricframe.tasks.tuples import TupleTask

SIZES = (3, 4)
"""The rows in a triplet, and in a quadruplet."""


class RankingLearner(ConstraintEstimator):
    """Learns from triplets (a is nearer b than c) or quadruplets (a, b are nearer than c, d).

    Tuples are `(m, 3 or 4, d)` values, or `(m, 3 or 4)` row numbers into `X`. The parameters are
    those of `MetricEstimator`, except for these.

    Args:
        selector: "auto" is 3-fold on groups of rows, repeated when tuples are few.
        scoring: "auto" (which is "accuracy", the fraction in order), or `function(near, far)` of
            the two distances of each tuple.

    Attributes:
        tuple_trust_: For each tuple given to `fit`, the probability that its order is right.
    """

    kind = "ranking"
    supervision = "tuples"

    tuple_trust_ = expose(lambda m: m.audit.trust)

    def __init__(
        self,
        loss: Any = "ranking",
        regularizer: Any = "frobenius",
        alpha: Any = "auto",
        solver: Any = "auto",
        selector: Any = "auto",
        scoring: Any = "auto",
        n_components: int | None = None,
        scale: str = "auto",
        max_dim: int | str | None = "auto",
        robust: bool = True,
        tol: float = 3e-3,
        max_iter: int = 2000,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
        *,
        features: Any = "linear",
        categorical: Any = None,
        trust: str = "auto",
        normalize: bool = False,
        init: Any = None,
        time_column: str | int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def check_settings(self) -> FitConfig:
        TupleTask.get_scorer(self.scoring)
        return super().check_settings()

    def training_data(self, tuples: Any, X: Any = None) -> Tuples:
        """The arguments of `fit`, checked, with each triplet as a quadruplet."""
        return Tuples(*self._read_tuples(tuples, X, SIZES, reset=True))

    def fit(
        self,
        tuples: Any,
        X: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        y: None = None,
    ) -> Self:
        """Learn from tuples. `groups` has an entry for each row of `X`, or else for each tuple.

        `sample_weight` has one for each tuple. Tuples have no labels: `y` is only for scikit-learn.
        """
        if y is not None:
            raise DataError("Tuples have no labels, so y must be None.")
        config = self.check_settings()
        data = self.training_data(tuples, X)
        config.check_weights(sample_weight is not None)
        weights = check_weights(sample_weight, len(data.tuples))
        given = Constraints(data.tuples, np.ones(len(weights), bool), weights)
        with self._use_threads():
            task = self._make_task(TupleTask, data.X, given, groups, X is not None, config)
            self.model_ = self._fit_constraints(task, config, data.X, given)[0]
        return self

    def decision_function(self, tuples: Any, X: Any = None) -> Vector:
        """Return the second distance minus the first: positive where a tuple is in order."""
        near, far = self._measure_tuples(tuples, X, SIZES).T
        return far - near

    def predict(self, tuples: Any, X: Any = None) -> Indices:
        """Return 1 where a tuple is in order, and −1 elsewhere."""
        return np.where(self.decision_function(tuples, X) > 0, 1, -1)

    def score(self, tuples: Any, X: Any = None) -> float:
        """Return the fraction of the tuples that are in order."""
        return float(np.mean(self.decision_function(tuples, X) > 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags
