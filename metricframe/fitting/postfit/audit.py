"""The audit of the training targets, from predictions that did not use the row's own target."""

from collections.abc import Callable
from math import isqrt

import numpy as np

from metricframe._text import counted
from metricframe.fitting.fit import FitResult
from metricframe.fitting.postfit.tag_audit import audit_tags
from metricframe.kernel import Indices, Loss, Matrix
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.label_noise.labels import LabelAudit, LabeledRows, audit_labels, detect_signal
from metricframe.label_noise.predictors import (
    HeldOutPredictor,
    create_class_mean_predictor,
    create_discriminant_predictor,
    create_neighbor_predictor,
    create_ridge_predictor,
)
from metricframe.label_noise.regression import audit_targets, find_neighbor_targets
from metricframe.label_noise.review import recalibrate
from metricframe.label_noise.screening import refine_predictions
from metricframe.model.fitted import Audit, FittedModel
from metricframe.model_selection.sampling import batches
from metricframe.preprocessing.outliers import clip_outlier_rows
from metricframe.tasks.labels import LabelTask
from metricframe.tasks.row_data import to_columns
from metricframe.tasks.rows import RowTask
from metricframe.tasks.tags import TagTask

NO_SIGNAL_NOTE = "Label errors were not estimated: the columns do not predict the labels."
MAX_PROBABILITY_COUNT = 4_000_000
"""The limit on rows times classes in a batch."""
PREDICTED_BATCH_ROWS = 50_000
"""The size of a batch whose predictions are given, so that no neighbor search limits it."""
MIN_SKILL_ERRORS = 1.65
"""The standard errors by which the validated Brier skill must exceed 0: a one-sided 5% test."""
MIN_AUC = 0.65
"""A validated AUC that suffices instead, since a rare class makes the skill very uncertain."""
COLLAPSE_ROWS = 100
"""The rows that show whether a metric maps all rows to one point."""

type RowFunction = Callable[[Indices], Matrix]
"""From indices into `task.rows` to a matrix with a row for each."""


def audit_model(
    model: FittedModel,
    task: RowTask,
    result: FitResult,
    embed: RowFunction,
    held_out: RowFunction | None = None,
) -> None:
    """Set `model.audit`. Without the predictor's `held_out` outputs, neighbors supply them."""
    if isinstance(task, LabelTask):
        _audit_classes(model, task, result, embed, held_out)
    elif isinstance(task, TagTask):
        model.audit = audit_tags(task, result, embed, held_out)
    else:
        _audit_regression(model, task, result, embed, held_out)


def _audit_classes(
    model: FittedModel,
    task: LabelTask,
    result: FitResult,
    embed: RowFunction,
    held_out: RowFunction | None,
) -> None:
    assert model.classes is not None
    given, units, is_weighted = task.given, task.sample_of_row, task.sample_of_row >= 0
    verified = given.verified_rows
    if not (result.config.robust or result.search.folds or len(verified)):
        model.audit = Audit(np.ones(len(given.y)), model.classes[given.y], 0.0)
        return
    # A verified label is audited as it was first given, so that it is comparable with the others.
    is_usable = is_weighted[verified] & (given.original_labels >= 0)
    y, verified_units = task.y.copy(), units[verified[is_usable]]
    y[verified_units] = given.original_labels[is_usable]
    # The metric has seen the labels, so on few rows it can agree with them without any signal.
    validation = model.summary.validation
    min_skill = MIN_SKILL_ERRORS * validation.get("brier_standard_error", 0)
    is_validated = not validation.get("brier", 1) <= min_skill
    is_validated |= validation.get("auc", 0) > MIN_AUC
    audit = _audit_batches(task, y, result, embed, held_out, is_validated)
    trust, alternatives, interval, has_signal = audit
    if len(verified_units):
        is_verified = np.isin(np.arange(len(y)), verified_units)
        errors, interval = recalibrate(trust, y, task.info.counts, is_verified, y != task.y)
        trust, has_signal = np.where(is_verified, 1, 1 - errors), True

    row_trust = np.where(is_weighted, trust[units], 1)
    row_trust[verified] = 1
    suggested = np.where(row_trust < TRUST_THRESHOLD, alternatives[units], given.y)
    row_errors = 1 - row_trust
    row_errors[verified] = given.original_labels != given.y[verified]
    rate = float(np.average(row_errors, weights=given.weights))
    interval = min(interval[0], rate), max(interval[1], rate)
    model.audit = Audit(row_trust, model.classes[suggested], rate, has_signal, interval, verified)
    model.notes += [] if has_signal else [NO_SIGNAL_NOTE]


def _audit_batches(
    task: LabelTask,
    y: Indices,
    result: FitResult,
    embed: RowFunction,
    held_out: RowFunction | None,
    is_validated: bool,
) -> LabelAudit:
    """Audit the labels `y` of `task.rows`, each among the rows of its batch."""
    trust, alternatives, intervals, has_signal = np.ones(len(y)), y.copy(), [], False
    batch_rows = min(
        PREDICTED_BATCH_ROWS if held_out else result.config.sample_sizes.audit,
        isqrt(MAX_PROBABILITY_COUNT * len(y) // len(np.unique(y))),
    )
    for batch in batches(y, batch_rows, task.seed):
        rows, classes = task.make_labeled_rows(y[batch], task.info.take(batch)), np.unique(y[batch])
        sample = embed(batch[:: 1 + len(batch) // COLLAPSE_ROWS])
        if len(classes) < 2 or not np.ptp(sample, axis=0).any():
            continue
        if held_out is None:
            predict = _create_predictor(task, result, embed, batch, rows)
            predictions = np.array(predict(rows.counts))
            # The refinement feeds each label back through its neighbors' weights.
            may_have_signal = is_validated and detect_signal(predictions, rows)
            predictions = refine_predictions(predictions, predict, rows)
        else:
            class_weights, may_have_signal = task.given.class_weights, is_validated
            predictions = held_out(batch)[None, :, classes]
            predictions /= 1 if class_weights is None else class_weights[classes]
            predictions /= predictions.sum(axis=2, keepdims=True)
        audit = audit_labels(predictions, rows, may_have_signal)
        trust[batch], alternatives[batch] = audit.trust, classes[audit.alternatives]
        intervals.append(audit.interval)
        has_signal |= audit.has_signal
    lower, upper = np.mean(intervals or [(0, 1)], axis=0).tolist()
    return LabelAudit(trust, alternatives, (lower, upper), has_signal)


def _create_predictor(
    task: LabelTask, result: FitResult, embed: RowFunction, batch: Indices, rows: LabeledRows
) -> HeldOutPredictor:
    """Predictors in embeddings that have not seen the labels that they predict."""
    # Gaussian weighting scans all rows in each round, which is slow if they are wide.
    is_narrow = not result.is_closed_form
    if not result.recalls_rows(task):
        return create_neighbor_predictor([(embed(batch), np.arange(len(batch)))], rows, is_narrow)
    X, preprocessor = task.given.X[task.rows[batch]], result.metric.preprocessor
    parts = _embed_out_of_fold(task, result, batch, X)
    predictors = [create_neighbor_predictor(parts, rows, is_narrow)] if parts else []
    if parts and is_narrow and max(Z.shape[1] for Z, _ in parts) <= Loss.max_dim:
        predictors.append(create_discriminant_predictor(parts, rows))
    if not (parts and result.feature_map.uses_targets):  # Such features have seen the labels.
        create = create_ridge_predictor if is_narrow else create_class_mean_predictor
        features = clip_outlier_rows(preprocessor.unsupervised(preprocessor.transform(X)))
        predictors.append(create(features, rows))
    return lambda weights: [each for predict in predictors for each in predict(weights)]


def _embed_out_of_fold(
    task: LabelTask, result: FitResult, batch: Indices, X: Matrix
) -> list[tuple[Matrix, Indices]]:
    """The batch in each fold's metric, with rows that the fold held out, if they cover it."""
    folds = result.search.folds
    assert isinstance(result.search_task, LabelTask)
    trained = [result.search_task.rows[train] for (train, _), _ in folds]
    is_unseen = np.array([~np.isin(task.rows[batch], rows) for rows in trained])
    if not folds or not is_unseen.any(axis=0).all():
        return []
    # Groups that no fold saw are assigned to the folds in turn.
    turns = (np.arange(len(folds))[:, None] - task.info.peers[batch]) % len(folds)
    fold_of_row = np.where(is_unseen, turns, len(folds)).argmin(axis=0)
    return [
        (clip_outlier_rows(folds[fold][1].metric.embed(X)), np.flatnonzero(fold_of_row == fold))
        for fold in np.unique(fold_of_row)
    ]


def _audit_regression(
    model: FittedModel,
    task: RowTask,
    result: FitResult,
    embed: RowFunction,
    held_out: RowFunction | None,
) -> None:
    y, units = to_columns(task.y), task.sample_of_row
    predicted = np.empty(y.shape)
    for batch in batches(np.zeros_like(task.strata), result.config.sample_sizes.audit, task.seed):
        if held_out is None:
            targets = find_neighbor_targets(embed(batch), y[batch], task.info.peers[batch])
            predicted[batch] = np.median(targets, axis=1)
        else:
            predicted[batch] = held_out(batch)
    audits = zip(*map(audit_targets, y.T, predicted.T, strict=True), strict=True)
    trust, expected = (np.stack(each, axis=1)[units] for each in audits)
    trust[units < 0], expected[units < 0] = 1, np.nan
    shape = task.given.y.shape
    model.audit = Audit(trust.reshape(shape), expected_targets=expected.reshape(*shape, -1))
    if count := int(np.sum(model.audit.trust < TRUST_THRESHOLD)):
        model.notes.append(f"Flagged {counted(count, 'target')} as outlying; see amount_trust_.")
