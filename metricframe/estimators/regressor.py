"""A regressor in a learned metric."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from metricframe.estimators.attributes import expose
from metricframe.estimators.predictive import PredictiveEstimator
from metricframe.kernel import Matrix
from metricframe.model.predict import predict_intervals, predict_outputs
from metricframe.tasks.regression import RegressionTask


class MetricRegressor(RegressorMixin, PredictiveEstimator):
    """Learns a distance under which near rows have similar targets, and predicts in it.

    The fitted model holds its training rows' embedding and targets. Its parameters are those of
    `MetricEstimator` and `PredictiveEstimator`, with these defaults.

    Args:
        loss: "auto" is each preset's own: "marginal_likelihood", "isotropic" or "mlkr".
        scoring: "auto" (which is "r2"), "mae", or `function(train, train_targets, held_out,
            held_out_targets)` of embedded rows.
        features: "auto" is each preset's own: "splines", "curves" or "linear".
        predictor: "gaussian_process", "neighbors", or "auto" for whichever validates better.

    Attributes:
        amount_trust_: For each training target, the probability that it is not an outlier.
    """

    kind = "regressor"
    supervision = "amounts"
    task_types = (RegressionTask,)

    amount_trust_ = expose(lambda m: m.audit.trust)

    def __init__(
        self,
        loss: Any = "auto",
        regularizer: Any = "frobenius",
        alpha: Any = "auto",
        solver: Any = "auto",
        selector: Any = "kfold",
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
        n_neighbors: int | str = "auto",
        *,
        features: Any = "auto",
        categorical: Any = None,
        trust: str = "auto",
        normalize: bool = False,
        init: Any = None,
        predictor: str = "auto",
        weighting: Any = "auto",
        index: str = "auto",
        time_column: str | int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows `X` with targets `y`: a number per row, or a column per output.

        The other arguments are as for `MetricLearner`.
        """
        return self._fit_rows(X, y, groups, sample_weight)

    def predict(self, X: Any) -> Matrix:
        """Return the expected target of each row, with a column per output if `y` had several."""
        with self._lock_for_query(X) as matrix:
            return self._drop_output_axis(predict_outputs(self.model_, matrix))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Matrix:
        """Return a lower and an upper bound on each row's target, with shape `(rows, 2)`.

        With several outputs, the shape is `(rows, outputs, 2)`. About the fraction `coverage` of
        each output's new targets lie within their bounds. An interval is wider where the training
        rows are noisier or sparser.
        """
        with self._lock_for_query(X) as matrix:
            return self._drop_output_axis(predict_intervals(self.model_, matrix, coverage))

    def _drop_output_axis(self, values: Matrix) -> Matrix:
        return values if self.model_.outputs else values[:, 0]
