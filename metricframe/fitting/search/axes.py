"""The preprocessing choices that are worth a trial on a task, the most promising first."""

from functools import cached_property

import numpy as np

from metricframe.fitting.components import Options
from metricframe.fitting.config import CandidateParams, FitConfig
from metricframe.fitting.methods import Method
from metricframe.kernel import Data, Matrix
from metricframe.preprocessing.imputation import compute_medians
from metricframe.preprocessing.outliers import find_outlier_rows
from metricframe.preprocessing.scaling import Scaler
from metricframe.tasks.base import Task

SAME_UNITS = 1.5
"""Standard deviations within this factor of their median leave no scaling to choose."""
MIXED_UNITS = 0.25
"""A common factor would suppress a typical column whose scale is under this fraction of the RMS."""
LOW_QUANTILE = 0.05
"""An embedding has a few nearly constant columns, so its smallest scale is this quantile."""


class Axes:
    """Lists the values of each choice, from statistics of the columns that are computed once."""

    def __init__(self, task: Task, config: FitConfig, rows: Data) -> None:
        """`rows` are training rows, since these statistics decide what is fitted."""
        self.task, self.config, self.rows = task, config, rows

    def create_params(self, preset: str) -> CandidateParams:
        """Where the race starts for this preset."""
        loss = self.config.methods[preset].components.loss
        return CandidateParams(
            preset=preset,
            scale=self.list_scales(preset)[0],
            trust=self.config.trust
            or ("tame" if self.config.robust and not loss.is_robust else "all"),
            options=self._create_options(self.config.methods[preset]),
            uses_time=not len(self.task.time_columns),
        )

    def _create_options(self, method: Method) -> Options:
        """The first options, with each prior at the listed value that suits the rows' shape."""
        options, (row_count, column_count) = dict(method.grid[0]), self.rows.X.shape
        if self.task.is_sparse:  # Such rows are reduced first.
            column_count = min(column_count, self.config.max_dim or column_count)
        for name, factor in method.prior_options.items():
            values = method.tuned_options[name]
            ratios = np.divide(values, factor * column_count / row_count)
            options[name] = values[np.abs(np.log(ratios)).argmin()]
        return tuple(options.items())

    def list_scales(self, preset: str) -> list[str]:
        feature_map = self.config.methods[preset].feature_map
        if scale := feature_map.scale or self.config.scale:
            return [scale]
        if self.task.is_sparse or not feature_map.is_linear:  # The scales are not the units.
            return ["common", "standard"]
        return self._scales_of_columns

    def list_trust_levels(self, params: CandidateParams) -> list[str]:
        """The alternatives to the first level."""
        task, config = self.task, self.config
        feature_map = config.get_feature_map(params)
        if config.trust or not config.robust or config.get_components(params).loss.is_robust:
            return []
        levels = ["vetted"] * task.should_screen(feature_map)
        if task.is_sparse:
            levels += ["all"] * bool(find_outlier_rows(self.rows.X).any())
        elif feature_map.is_linear and self._numbers.any():
            scaled = Scaler.fit(self._numbers, params.scale, True).transform(self._numbers)
            levels += ["all"] * (not task.find_inliers(self.rows, find_outlier_rows(scaled)).all())
        return levels

    @cached_property
    def _scales_of_columns(self) -> list[str]:
        if not self._numbers.any():
            return ["common"]
        scales = Scaler.fit(self._numbers, "standard", True).spread
        scales = scales[scales > 0]
        low, median, high = np.quantile(scales, [LOW_QUANTILE, 0.5, 1], method="lower")
        if high / SAME_UNITS < median < low * SAME_UNITS:
            return ["common"]
        has_mixed_units = np.median(scales) < MIXED_UNITS * np.sqrt(np.square(scales).mean())
        return ["standard", "common"] if has_mixed_units else ["common", "standard"]

    @cached_property
    def _numbers(self) -> Matrix:
        """The numeric columns less their first values, with missing values imputed."""
        X, categorical = self.rows.X, self.task.columns.categorical
        X = X[:, ~categorical] if categorical.any() else X
        if np.isnan(X.sum()):
            X = np.where(np.isnan(X), compute_medians(X), X)
        return X - X[0].astype(float)
