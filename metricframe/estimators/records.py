"""Reading tables of records, and fitting a `RecordModel` to pairs of them."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.utils.validation import validate_data

from metricframe.estimators.rows import discard_fit, get_categorical_names
from metricframe.fitting.postfit.calibration import MeasuredPairs, build_calibration_data
from metricframe.geometry import linked_groups
from metricframe.kernel import DataError, Indices, Mask, Vector
from metricframe.label_noise.pairs import PairNoise
from metricframe.linkage.base import EMBEDDING_WIDTH
from metricframe.linkage.candidates import encode_pairs, find_candidates
from metricframe.linkage.columns import holds_records, infer_record_schema
from metricframe.linkage.comparison import RecordComparator, Records
from metricframe.linkage.decision import DecisionFit, fit_decision_function
from metricframe.linkage.negatives import find_unlabeled_matches
from metricframe.metrics.verification import roc_curve
from metricframe.model.embedding import EmbeddingMap
from metricframe.model.fitted import Audit, FitSummary, InputColumns
from metricframe.model.records import (
    MAX_LOG_ODDS,
    RecordModel,
    predict_log_odds,
)
from metricframe.model.verification import PairVerifier
from metricframe.model_selection.groups import connected_groups
from metricframe.preprocessing.columns.frames import collect_frame, is_frame
from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.tasks.members import Constraints
from metricframe.tasks.pairs import PairTask

METRIC_PARAMETERS = (
    *("loss", "regularizer", "alpha", "solver", "selector", "scoring", "features"),
    *("n_components", "scale", "max_dim", "normalize", "init", "time_column"),
)
"""Setting any of these asks for one metric on the encoded columns."""
MAX_PAIRS_PER_LABEL = 10_000
ANCHOR_COUNT, MINED_PAIR_COUNT, MAX_NEIGHBOR_COUNT = 500, 3000, 20
"""The matched rows whose candidates are added as non-matches. Fewer rows each get more of them."""
IMPORTANCE_PAIRS = 500
MATCHES_NOTE = (
    "With matches alone, predict and predict_proba tell a match from the other candidates of a "
    "matched record. match estimates the fraction of matches in the tables that it is given."
)


class TrainingPairs(NamedTuple):
    """The pairs that the decision function is fitted to."""

    pairs: Indices
    is_match: Mask
    weights: Vector
    sources: Indices
    """Each pair's index among those given to `fit`, or -1 for a mined non-match."""


def read_records(estimator: Any, X: Any) -> list[pl.Series] | None:
    """Record the columns and return their values, or `None` if one metric is to be fitted."""
    defaults = signature(type(estimator)).parameters
    values = {name: getattr(estimator, name) for name in METRIC_PARAMETERS}
    if not is_frame(X) or any(repr(v) != repr(defaults[k].default) for k, v in values.items()):
        return None
    frame = RawFrame.from_frame(X := collect_frame(X))
    if all(dtype.is_numeric() for dtype in frame.data.dtypes):
        return None
    schema, series = infer_record_schema(frame, get_categorical_names(estimator))
    if not holds_records(schema, series):
        return None
    discard_fit(estimator)
    validate_data(estimator, X, reset=True, skip_check_array=True)
    estimator.schema_ = schema
    return series


def fit_record_model(
    estimator: Any,
    series: Sequence[pl.Series],
    given: Constraints,
    row_groups: Indices | None,
    seed: int,
) -> RecordModel:
    """Fit the comparator, the decision function and the probabilities, but not the threshold."""
    names = getattr(estimator, "feature_names_in_", None)
    columns = InputColumns(len(series), None if names is None else list(names), estimator.schema_)
    assert columns.schema is not None
    assert given.weights is not None
    matches_only, matches = (
        bool(given.labels.all()),
        given.members[given.labels & (given.weights > 0)],
    )
    if set(given.labels[given.weights > 0]) != set(given.labels):
        raise DataError("Both similar and dissimilar pairs need a weight above zero.")
    comparator, records = RecordComparator.fit(columns.schema, list(series), matches, seed)
    comparator, training = _collect_pairs(comparator, records, given, matches, seed)
    features = comparator.impute(comparator.compare(records, training.pairs))
    fit = fit_decision_function(features, training.is_match, training.weights)

    # The threshold is for pairs like those given, so mined ones count only if there are no others.
    is_given, distances = (
        training.sources >= 0,
        MAX_LOG_ODDS - fit.held_out_log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS),
    )
    kept = is_given | matches_only
    held_out = MeasuredPairs(
        training.pairs[kept], training.is_match[kept], training.weights[kept], distances[kept]
    )
    if row_groups is None:
        row_groups = connected_groups(records.row_count, matches)
    labels = held_out[1:3] if matches_only else (given.labels, given.weights)
    fraction = float(np.average(labels[0], weights=labels[1]))
    data = build_calibration_data(
        [held_out], row_groups, fraction, estimator._estimates_label_errors
    )
    given_distances = MAX_LOG_ODDS - predict_log_odds(
        comparator, fit.function, records, given.members
    )
    given_distances[training.sources[is_given]] = distances[is_given]
    noise = PairNoise.fit(held_out.distances, held_out.similar, held_out.weights)
    model = RecordModel(
        kind="pairs",
        settings=estimator.serialize_settings(),
        columns=columns,
        embedding_map=EmbeddingMap(None, np.zeros(EMBEDDING_WIDTH), np.eye(EMBEDDING_WIDTH)),
        summary=_describe_fit(fit),
        audit=Audit(noise.compute_trust(given_distances, given.labels)),
        notes=[*columns.schema.notes, *[MATCHES_NOTE] * matches_only],
        verifier=PairVerifier.fit(data),
        matches_only=matches_only,
        comparator=comparator,
        decision=fit.function,
    )
    if unused_count := np.count_nonzero(given.weights) - is_given.sum():
        model.notes.append(f"The fit left out {unused_count:,} duplicate or surplus pairs.")
    sorted_pairs = given._replace(members=np.sort(given.members)).take(given.weights > 0)
    model.summary.conflict_count = int(PairTask.find_conflicts(sorted_pairs).sum())
    _record_validation(model, records, held_out)
    return model


def _collect_pairs(
    comparator: RecordComparator, records: Records, given: Constraints, matches: Indices, seed: int
) -> tuple[RecordComparator, TrainingPairs]:
    """Sample the given pairs, and add the non-matches that `match` will have to reject."""
    assert given.weights is not None
    generator, row_count = np.random.default_rng(seed), records.row_count
    codes = encode_pairs(given.members, row_count)
    used = np.flatnonzero(given.weights)
    _, first, inverse = np.unique(
        2 * codes[used] + given.labels[used], return_index=True, return_inverse=True
    )
    weights = np.zeros(len(codes))
    weights[used[first]] = np.bincount(inverse, given.weights[used])
    order = generator.permutation(used[first])
    sources = np.concatenate(
        [order[given.labels[order] == label][:MAX_PAIRS_PER_LABEL] for label in (False, True)]
    )

    anchors = np.sort(generator.permutation(np.unique(matches))[:ANCHOR_COUNT])
    embedding, keys = comparator.embed(records), comparator.build_keys(records)
    neighbor_count = min(MAX_NEIGHBOR_COUNT, MINED_PAIR_COUNT // len(anchors))
    mined = find_candidates(embedding, keys, anchors, slice(0, row_count), neighbor_count)
    entities = linked_groups(matches, row_count)[mined]
    is_labeled = np.isin(encode_pairs(mined, row_count), codes[used])
    mined = mined[(entities[:, 0] != entities[:, 1]) & ~is_labeled]

    training = TrainingPairs(
        np.r_[given.members[sources], mined],
        np.r_[given.labels[sources], np.zeros(len(mined), bool)],
        np.r_[weights[sources], np.full(len(mined), np.median(weights[sources]))],
        np.r_[sources, np.full(len(mined), -1)],
    )
    features, is_mined = comparator.compare(records, training.pairs), training.sources < 0
    comparator = comparator.fit_neutral_features(features, training.is_match)
    features, is_kept = comparator.impute(features), ~is_mined
    is_kept[is_mined] = ~find_unlabeled_matches(
        features[training.is_match], features[is_mined], seed
    )
    if training.is_match[is_kept].all():
        raise DataError("X needs records that do not match the others. Pass more of them.")
    return comparator, TrainingPairs._make(each[is_kept] for each in training)


def _describe_fit(fit: DecisionFit) -> FitSummary:
    return FitSummary(
        features="comparisons",
        scale="none",
        loss="logistic",
        solver="lbfgs",
        alpha=fit.penalty,
        distance_scale=1.0,
        best_params={},
        cv_results={},
        best_index=None,
        validation={},
        objective=fit.objective,
        objective_history=np.array([fit.objective]),
        optimality_gap=None,
        converged=fit.converged,
        iteration_count=max(1, fit.iteration_count),
        importances=np.empty(0),
        component_state={},
    )


def _record_validation(model: RecordModel, records: Records, held_out: MeasuredPairs) -> None:
    """Add the held-out scores, and each column's mean effect on the log-odds of near pairs."""
    validation: dict[str, Any] = {"scoring": "auc"}
    ends = model.comparator.embed(records)[held_out.pairs.T]
    for prefix, distances in ("", held_out.distances), ("euclidean_", 2 - 2 * np.vecdot(*ends)):
        roc = roc_curve(distances, held_out.similar, held_out.weights)
        scores = {"score": roc.area(), "auc": roc.area(), "eer": roc.one_minus_eer()}
        validation |= {prefix + name: score for name, score in scores.items()}
    nearest = held_out.pairs[np.argsort(held_out.distances)[: 2 * held_out.similar.sum()]]
    sample = nearest[:: len(nearest) // IMPORTANCE_PAIRS + 1]
    effects = np.abs(model.explain_pairs(records, sample)).mean(axis=0)
    model.summary.validation, model.summary.importances = validation, effects / (effects.sum() or 1)
