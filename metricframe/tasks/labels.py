"""Learning from class labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from metricframe.kernel import Indices, Mask, Matrix, SettingError, Split, Vector
from metricframe.label_noise.labels import LabeledRows
from metricframe.label_noise.predictors import (
    HeldOutPredictor,
    create_class_mean_predictor,
    create_ridge_predictor,
    fit_target_neighbor_map,
)
from metricframe.label_noise.screening import compute_neighbor_weights, screen_labels
from metricframe.metrics.classification import ProbabilityScores, compute_mean_auc
from metricframe.metrics.retrieval import knn_accuracy, mean_average_precision
from metricframe.metrics.scorers import LabelOutcome, Scorer
from metricframe.metrics.uncertainty import compute_standard_error, create_block_weights
from metricframe.model_selection.sampling import batches, ranks_in_class
from metricframe.neighbors.weighting import WeightedTargets, Weighting, smooth_probabilities
from metricframe.preprocessing.duplicates import find_distinct_tuples
from metricframe.preprocessing.reduction import (
    compute_explained_fractions,
    find_discriminant_directions,
)
from metricframe.tasks.base import Evaluation, FoldEmbedding, normalize_weights
from metricframe.tasks.row_data import LabelRows, RowInfo, Targets
from metricframe.tasks.rows import RowTask
from metricframe.tasks.targets import check_added_labels, describe_singleton_classes, encode_labels

ACCURACY_NEIGHBOR_COUNT = 3
"""The neighbor count by which "accuracy" is scored if there is no predictor."""
SCREENING_ROWS = 8000
"""The most rows that screen each other's labels, so that the time is linear."""
MIN_NEW_CLASSES = 4
"""Fewer held-out classes are too easily separated for their score to rank metrics."""
MAX_DESCRIBED_CLASSES = 100
"""With more classes, `validation_` omits the recall of each."""
MAX_CACHED_PROBABILITIES = 2_000_000
"""The most that an embedding keeps, over all its rules, rows and classes."""


class LabelTask(RowTask[LabelRows]):
    """Each row has a class."""

    supervision = "labels"
    scorers = (
        Scorer.from_probabilities("brier", "Brier skill", ProbabilityScores.compute_brier_skill),
        Scorer.from_probabilities(
            "log_loss", "−log loss", ProbabilityScores.compute_negative_log_loss
        ),
        Scorer.from_probabilities("accuracy", "accuracy", ProbabilityScores.compute_accuracy),
        Scorer.from_probabilities(
            "balanced_accuracy",
            "balanced accuracy",
            ProbabilityScores.compute_balanced_accuracy,
            True,
        ),
        Scorer.from_probabilities(
            "auc", "AUC", ProbabilityScores.compute_auc, compares_classes=True
        ),
        Scorer.from_function("map", "mAP", mean_average_precision),
        Scorer("purity", "purity", LabelOutcome.compute_purity, compares_classes=True),
    )

    @classmethod
    def read_targets(cls, y: Any, row_count: int, known: Targets | None = None) -> Targets:
        """With `known` targets, the values are labels and not indices, since some may be new."""
        if known is not None and known.classes is not None:
            return Targets(check_added_labels(known.classes, y, row_count))
        classes, labels = encode_labels(y, row_count)
        return Targets(labels, classes)

    @classmethod
    def stratify(cls, y: Indices, weights: Vector) -> Indices:
        return y

    def list_notes(self, targets: Targets) -> list[str]:
        assert targets.classes is not None
        notes = super().list_notes(targets) + describe_singleton_classes(
            targets.classes, targets.values
        )
        if self.conflict_count:
            notes.append(f"{self.conflict_count} rows have a duplicate with another label.")
        return notes

    @cached_property
    def conflict_count(self) -> int:
        duplicate_ids = self.info.duplicate_ids
        lowest, highest = np.full(len(self.given.y), self.y.max()), np.zeros_like(self.given.y)
        np.minimum.at(lowest, duplicate_ids, self.y)
        np.maximum.at(highest, duplicate_ids, self.y)
        return int(
            (lowest < highest)[duplicate_ids][self.sample_of_row[self.sample_of_row >= 0]].sum()
        )

    @cached_property
    def holds_out_classes(self) -> bool:
        if self.given.groups is None:
            return False
        combinations = find_distinct_tuples(np.c_[self.y, self.given.groups[self.rows]])[0]
        return len(combinations) == len(np.unique(self.y))

    def make_data(self, X: Matrix, y: Any, info: RowInfo) -> LabelRows:
        return LabelRows(X, y, self.seed, weights=normalize_weights(info.weights), info=info)

    def weight_targets(self, y: Any, weights: Vector, trust: Vector | None) -> WeightedTargets:
        return WeightedTargets(y, compute_neighbor_weights(trust, weights), int(y.max()) + 1)

    def check_splits(self, splits: Sequence[Split]) -> None:
        mixed = (np.ptp(self.y[held_out]) > 0 for _, held_out in splits if len(held_out))
        if self.scorer.compares_classes and not any(mixed):
            raise SettingError(
                f"scoring={self.scorer.name!r} cannot tell candidates apart, since no split holds "
                "out rows of two classes. Use selector='kfold', or scoring='auto'."
            )

    def find_inliers(self, data: LabelRows, outlier_rows: Mask) -> Mask:
        # A class that lies far away as a whole holds no outliers.
        sizes = np.bincount(data.y)
        is_distant = (2 * np.bincount(data.y, outlier_rows) > sizes) & (sizes > 1)
        return ~outlier_rows | is_distant[data.y]

    def estimate_trust(self, data: LabelRows, embeddings: Iterable[Matrix]) -> Vector:
        return self._screen(data, create_ridge_predictor)

    def estimate_wide_trust(self, data: LabelRows) -> Vector:
        return self._screen(data, create_class_mean_predictor)

    def _screen(
        self, data: LabelRows, create_predictor: Callable[[Matrix, LabeledRows], HeldOutPredictor]
    ) -> Vector:
        trust = np.ones(len(data.y))
        for batch in batches(data.y, SCREENING_ROWS, data.seed):
            rows = self.make_labeled_rows(data.y[batch], data.info.take(batch))
            if rows.class_count > 1 and np.ptp(data.X[batch], axis=0).any():
                trust[batch] = screen_labels(create_predictor(data.X[batch], rows), rows)
        # A fold's rows are identified by their features and label.
        is_verified, class_count = np.isin(self.rows, self.given.verified_rows), self.y.max() + 1
        verified_keys = (self.info.duplicate_ids * class_count + self.y)[is_verified]
        return np.where(
            np.isin(data.info.duplicate_ids * class_count + data.y, verified_keys), 1, trust
        )

    def make_labeled_rows(self, y: Indices, info: RowInfo) -> LabeledRows:
        """Return samples as `label_noise` takes them. Equal discrete rows are distinct entities."""
        entities = np.arange(len(y)) if self.is_discrete else info.duplicate_ids
        return LabeledRows(np.unique(y, return_inverse=True)[1], info.counts, info.peers, entities)

    def fit_neighbor_guide(self, data: LabelRows) -> Matrix | None:
        return fit_target_neighbor_map(data.X, data.y, data.info.peers)

    def score_features(self, data: LabelRows, X: Matrix) -> Vector:
        return compute_explained_fractions(_normalize_indicators(data.y), X)

    def find_signal_directions(self, data: LabelRows, whitened: Matrix) -> Matrix:
        return find_discriminant_directions(_normalize_indicators(data.y) @ whitened, len(whitened))

    def evaluate(self, embedding: FoldEmbedding[LabelRows]) -> Evaluation:
        embedding = self._prepare_for_scoring(embedding)
        train, held_out, results = (
            embedding.train,
            embedding.held_out,
            self._score_probabilities(embedding)[1],
        )
        outcome = LabelOutcome((train.X, train.y, held_out.X, held_out.y), results, self.seed)
        brier, accuracy = results.compute_brier_skill(), results.compute_accuracy()
        score = self.scorer.function(outcome)
        if self.n_neighbors is None and self.scorer.name == "accuracy":
            score = knn_accuracy(*outcome.arguments, ACCURACY_NEIGHBOR_COUNT, held_out.info.weights)
            accuracy = np.full(brier.shape, score)
        elif self.n_neighbors is None and np.ndim(score):
            # The user may choose any neighbor count, so the metric should serve them all.
            score = score.mean(axis=0)
        scores = {"score": score, "brier": brier, "accuracy": accuracy}
        scores = {name: np.broadcast_to(each, brier.shape).ravel() for name, each in scores.items()}
        if self.scorer.name != "brier":
            return Evaluation(scores)
        blocks = results.compute_brier_skill(
            create_block_weights(results.weights, held_out.info.peers)
        )
        if self.n_neighbors is None:
            blocks = blocks.mean(axis=0)
        return Evaluation(scores, blocks.reshape(-1, blocks.shape[-1]))

    def compute_weighting_gains(
        self, embedding: FoldEmbedding[LabelRows]
    ) -> tuple[list[Weighting], Matrix, Vector]:
        weightings, results, _ = self._score_probabilities(self._prepare_for_scoring(embedding))
        return weightings, results.compute_brier_gains(), results.weights

    def describe(self, outcomes: Sequence[tuple[FoldEmbedding[LabelRows], int]]) -> dict[str, Any]:
        rates = (
            np.bincount(self.y, self.info.weights, self.given.y.max() + 1) / self.info.weights.sum()
        )
        entries: dict[str, Any] = {"majority_accuracy": float(rates.max())}
        parts = [self._predict_split(*outcome, len(rates)) for outcome in outcomes]
        y, weights, peers, gains, is_correct, probabilities = map(
            np.concatenate, zip(*parts, strict=True)
        )
        for name, values in ("brier", gains), ("accuracy", is_correct):
            entries[f"{name}_standard_error"] = compute_standard_error(values, weights, peers)
        if (error := entries.get(f"{self.scorer.name}_standard_error")) is not None:
            entries["standard_error"] = error
        if len(rates) > MAX_DESCRIBED_CLASSES:
            return entries
        correct_weights = np.bincount(y, weights * is_correct, len(rates))
        with np.errstate(invalid="ignore"):  # A class that was never held out has no recall.
            recall = correct_weights / np.bincount(y, weights, len(rates))
        return entries | {"auc": compute_mean_auc(probabilities, y, weights), "recall": recall}

    def _prepare_for_scoring(self, embedding: FoldEmbedding[LabelRows]) -> FoldEmbedding[LabelRows]:
        # Without a predictor, the metric will be used to search among new rows alone.
        if embedding.predictions is not None:
            return embedding
        return _add_unseen_classes_to_reference(embedding, alone=self.n_neighbors is None)

    def _predict_split(
        self, embedding: FoldEmbedding[LabelRows], rule: int, class_count: int
    ) -> tuple[Indices, Vector, Indices, Vector, Mask, Matrix]:
        """Under one rule, each held-out row's label, weight, peers, Brier gain, hit and outputs."""
        embedding = self._prepare_for_scoring(embedding)
        _, results, classes = self._score_probabilities(embedding)
        index = divmod(rule, len(results.smoothings))
        probabilities = np.zeros(
            (len(results.y), class_count * (class_count <= MAX_DESCRIBED_CLASSES))
        )
        if probabilities.size:
            fractions, smoothing = results.probabilities[index[0]], results.smoothings[index[1]]
            probabilities[:, classes] = smooth_probabilities(
                fractions, smoothing, results.base_rates
            )
        outcome = results.compute_brier_gains()[index], results.is_correct[index], probabilities
        return classes[results.y], results.weights, embedding.held_out.info.peers, *outcome

    def _score_probabilities(
        self, embedding: FoldEmbedding[LabelRows]
    ) -> tuple[list[Weighting], ProbabilityScores, Indices]:
        """Return the weightings, their scores, and the classes present, which may be few of all."""
        if not (scored := embedding.cache.get("probabilities")):
            scored = self._compute_probabilities(embedding)
        if scored[1].probabilities.size <= MAX_CACHED_PROBABILITIES:
            embedding.cache["probabilities"] = scored
        return scored

    def _compute_probabilities(
        self, embedding: FoldEmbedding[LabelRows]
    ) -> tuple[list[Weighting], ProbabilityScores, Indices]:
        train, held_out = embedding.train, embedding.held_out
        if embedding.predictions is not None:
            class_count = int(self.given.y.max()) + 1
            rates = np.bincount(train.y, train.info.weights, class_count) / train.info.weights.sum()
            missing_count = class_count - embedding.predictions.shape[1]
            outputs = np.pad(embedding.predictions, [(0, 0), (0, missing_count)])[None]
            results = ProbabilityScores(
                outputs, rates, held_out.y, held_out.info.weights, np.zeros(1)
            )
            return [], results, np.arange(class_count)
        classes, y = np.unique(np.r_[train.y, held_out.y], return_inverse=True)
        train_y, held_out_y = y[: len(train.y)], y[len(train.y) :]
        weightings, probabilities, targets = self.average_neighbors(
            replace(embedding, train=replace(train, y=train_y))
        )
        missing_count = len(classes) - targets.n_classes
        if missing_count:
            probabilities = np.pad(probabilities, [(0, 0), (0, 0), (0, missing_count)])
        base_rates = (
            np.bincount(train_y, train.info.weights, len(classes)) / train.info.weights.sum()
        )
        return (
            weightings,
            ProbabilityScores(probabilities, base_rates, held_out_y, held_out.info.weights),
            classes,
        )


def _normalize_indicators(y: Indices) -> csr_array:
    """For each class, the indicator of its rows, of length 1."""
    _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    return csr_array((sizes[labels] ** -0.5, (labels, np.arange(len(y)))))


def _add_unseen_classes_to_reference(
    embedding: FoldEmbedding[LabelRows], alone: bool = False
) -> FoldEmbedding[LabelRows]:
    """If the held-out classes are new, move half of their rows to the reference set.

    The metric has still seen none of them. With `alone`, they replace it, if they are enough.
    """
    train, held_out, trust = embedding.train, embedding.held_out, embedding.trust
    unseen = ~np.isin(held_out.y, train.y)
    joining = unseen & (ranks_in_class(held_out.y, np.zeros(len(unseen))) % 2 == 1)
    are_mostly_new = unseen.sum() > (~unseen).sum()
    if not are_mostly_new or not joining.any():
        return embedding
    if alone and len(np.unique(held_out.y[joining])) >= MIN_NEW_CLASSES:
        train, trust = LabelRows(train.X[:0], train.y[:0], info=train.info.take(slice(0))), None
    columns: Any = zip(train.info, held_out.info.take(joining), strict=True)
    reference = LabelRows(
        np.r_[train.X, held_out.X[joining]],
        np.r_[train.y, held_out.y[joining]],
        info=RowInfo(*map(np.concatenate, columns)),
    )
    queries = LabelRows(
        held_out.X[~joining], held_out.y[~joining], info=held_out.info.take(~joining)
    )
    trust = None if trust is None else np.r_[trust, np.ones(joining.sum())]
    return replace(embedding, train=reference, trust=trust, held_out=queries)
