"""Learning from one or several regression targets."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from metricframe.kernel import DataError, Indices, Mask, Matrix, Vector
from metricframe.label_noise.regression import screen_targets
from metricframe.metrics.regression import RegressionOutcome, estimate_r2
from metricframe.metrics.scorers import Scorer
from metricframe.metrics.uncertainty import create_block_weights
from metricframe.model_selection.sampling import batches
from metricframe.neighbors.weighting import WeightedTargets, Weighting
from metricframe.preprocessing.distribution import Distribution
from metricframe.preprocessing.outliers import compute_outlier_bounds
from metricframe.preprocessing.reduction import (
    compute_explained_fractions,
    compute_principal_axes,
    find_discriminant_directions,
)
from metricframe.preprocessing.validation import LARGEST_VALUE
from metricframe.tasks.base import Evaluation, FoldEmbedding, normalize_weights
from metricframe.tasks.outputs import has_several_columns, read_columns
from metricframe.tasks.row_data import RegressionRows, RowInfo, Targets, to_columns
from metricframe.tasks.rows import RowTask
from metricframe.tasks.targets import read_numeric_column

BIN_COUNT = 5
"""Folds are stratified by this many quantiles of the target."""
SCREENING_ROWS = 4000
"""The size of a batch of rows that screen each other's targets, so that the time is linear."""
MIN_WEIGHT = 1e-20
"""An untrusted target may have any magnitude, so its weight must be negligible."""


class RegressionTask(RowTask[RegressionRows]):
    """Each row has a number, or one for each output."""

    supervision = "amounts"
    scorers: ClassVar[tuple[Scorer, ...]] = (
        Scorer("r2", "R²", RegressionOutcome.compute_r2),
        Scorer("mae", "−mean absolute error", RegressionOutcome.compute_negative_absolute_error),
    )
    reported_score_count: ClassVar[int] = 1
    """How many of `scorers` are reported beside the one that is maximized."""

    @classmethod
    def accepts(cls, y: Any) -> bool:
        """Only for several columns with fractions: others may be classes or tags."""
        values = np.asarray(y) if has_several_columns(y) and not hasattr(y, "nnz") else None
        return values is not None and values.dtype.kind == "f" and bool(np.any(values % 1 > 0))

    @classmethod
    def read_targets(cls, y: Any, row_count: int, known: Targets | None = None) -> Targets:
        outputs = known and known.outputs
        if outputs or (known is None and has_several_columns(y)):
            values, _, outputs = read_columns(y, row_count, outputs)
        else:
            values = read_numeric_column(y, row_count)
        values = values.astype(float)
        if not np.abs(values).max() < LARGEST_VALUE:
            raise DataError(f"Every value in y must be finite and under {LARGEST_VALUE:g}.")
        if known is None and (values == values[0]).all():
            raise DataError(
                f"y is constant over its {row_count} sample(s); there is nothing to learn."
            )
        return Targets(values, outputs=outputs)

    @classmethod
    def stratify(cls, y: Matrix, weights: Vector) -> Indices:
        """Return each row's quantile bin: of its target, or of their first principal component."""
        if y.ndim > 1:
            scaled = _normalize_targets(y)
            y = (scaled @ compute_principal_axes(scaled, 1)[1]).sum(axis=1)
        distribution = Distribution.of(y, weights)
        edges = distribution.quantiles(np.arange(1, BIN_COUNT) / BIN_COUNT)
        # An edge at the maximum would leave its bin empty, and perhaps all rows in one bin.
        below_maximum = y[y < distribution.values[-1]].max(initial=-np.inf)
        return np.unique(edges.clip(max=below_maximum)).searchsorted(y)

    def make_data(self, X: Matrix, y: Any, info: RowInfo) -> RegressionRows:
        return RegressionRows(X, y, self.seed, weights=normalize_weights(info.weights), info=info)

    def weight_targets(self, y: Any, weights: Vector, trust: Vector | None) -> WeightedTargets:
        weights = weights if trust is None else weights * trust.clip(MIN_WEIGHT)
        return WeightedTargets.from_regression_targets(y, weights)

    def find_inliers(self, data: RegressionRows, outlier_rows: Mask) -> Mask:
        return ~outlier_rows

    def estimate_trust(self, data: RegressionRows, embeddings: Iterable[Matrix]) -> Vector:
        """A row has one weight for all outputs, so it is trusted only if each of them is."""
        trust, y = np.ones(len(data.y)), to_columns(data.y)
        scales = y.clip(*compute_outlier_bounds(y)).std(axis=0)
        y = y / np.where(scales > 0, scales, 1)
        for batch in batches(np.zeros(len(trust), np.intp), SCREENING_ROWS, data.seed):
            by_output = screen_targets(data.X[batch], y[batch], data.info.peers[batch])
            trust[batch] = by_output.min(axis=1)
        return trust

    def score_features(self, data: RegressionRows, X: Matrix) -> Vector:
        return compute_explained_fractions(_normalize_targets(data.y).T, X)

    def find_signal_directions(self, data: RegressionRows, whitened: Matrix) -> Matrix:
        basis, singular_values, _ = np.linalg.svd(_normalize_targets(data.y), full_matrices=False)
        return find_discriminant_directions(
            (basis * (singular_values > 1e-6)).T @ whitened, len(whitened)
        )

    def evaluate(self, embedding: FoldEmbedding[RegressionRows]) -> Evaluation:
        outcome = self._create_outcome(embedding)[1]
        scores = {s.name: s.function(outcome) for s in self.scorers[: self.reported_score_count]}
        score = np.broadcast_to(self.scorer.function(outcome), len(outcome.predictions))
        if self.scorer != self.scorers[0]:
            return Evaluation({"score": score} | scores)
        block_weights = create_block_weights(outcome.weights, embedding.held_out.info.peers)
        return Evaluation({"score": score} | scores, outcome.row_r2 @ block_weights)

    def compute_weighting_gains(
        self, embedding: FoldEmbedding[RegressionRows]
    ) -> tuple[list[Weighting], Matrix, Vector]:
        weightings, outcome = self._create_outcome(embedding)
        return weightings, outcome.row_r2[:, None], outcome.weights

    def describe(
        self, outcomes: Sequence[tuple[FoldEmbedding[RegressionRows], int]]
    ) -> dict[str, Any]:
        """Return the scores as a test set would give them: pooled, with no target clipped."""
        parts = [
            (self._predict(each)[1][rule], side.y, side.info.weights, side.info.peers)
            for each, rule in outcomes
            for side in [each.held_out]
        ]
        predictions, y, weights, peers = map(np.concatenate, zip(*parts, strict=True))
        entries, name = self.describe_predictions(predictions, y, weights, peers), self.scorer.name
        if f"{name}_standard_error" in entries:
            entries |= {"score": entries[name], "standard_error": entries[f"{name}_standard_error"]}
        return entries

    def describe_predictions(
        self, predictions: Matrix, y: Matrix, weights: Vector, peers: Indices
    ) -> dict[str, Any]:
        """Return the entries of `validation_` for these held-out predictions."""
        if (y == y[0]).all():
            return {}
        r2, error, by_output = estimate_r2(predictions, to_columns(y), weights, peers)
        entries = {"r2": r2, "r2_standard_error": error}
        return entries if y.ndim == 1 else entries | {"r2_by_output": by_output}

    def compute_score_scales(self, train: RegressionRows) -> tuple[Vector, Vector, Vector]:
        """Return, per output, the bounds that scores clip to, and the unit of a squared error."""
        y, weights = to_columns(train.y), train.info.weights
        low, high = compute_outlier_bounds(y)
        y = y.clip(low, high)
        deviations = np.square(y - np.average(y, axis=0, weights=weights))
        variances = np.average(deviations, axis=0, weights=weights)
        return low, high, np.where(np.ptp(y, axis=0) > 0, variances, 1)

    def _predict(self, embedding: FoldEmbedding[RegressionRows]) -> tuple[list[Weighting], Matrix]:
        """The neighbor weightings, if any, and the predictions by decision rule, row and output."""
        if embedding.predictions is not None:
            return [], embedding.predictions[None]
        weightings, averages, targets = self.average_neighbors(embedding)
        return weightings, targets.restore_units(averages)

    def _create_outcome(
        self, embedding: FoldEmbedding[RegressionRows]
    ) -> tuple[list[Weighting], RegressionOutcome]:
        train, held_out = embedding.train, embedding.held_out
        weightings, predictions = self._predict(embedding)
        # One outlier would decide the whole search, so both sides are clipped alike.
        low, high, variances = self.compute_score_scales(train)
        arguments = train.X, train.y, held_out.X, held_out.y.clip(low, high)
        return weightings, RegressionOutcome(
            arguments, predictions.clip(low, high), held_out.info.weights, variances
        )


def _normalize_targets(y: Matrix) -> Matrix:
    """Return each output as a column: with its outliers clipped, centered, and of unit length."""
    clipped = to_columns(y).clip(*compute_outlier_bounds(to_columns(y)))
    centered = clipped - clipped.mean(axis=0)
    lengths = np.linalg.norm(centered, axis=0)
    return centered / np.where(np.ptp(clipped, axis=0) > 0, lengths, np.inf)
