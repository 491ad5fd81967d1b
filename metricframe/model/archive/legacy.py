"""Translating formats 1 and 2, which stored the estimator's attributes, into format 3's state."""

from math import inf
from typing import Any

import numpy as np

from metricframe.model.archive.legacy_predictor import DuplicateCountPredictor
from metricframe.model.archive.serialization import TYPE_KEY
from metricframe.model.fitted import MODEL_TYPES, FittedModel
from metricframe.neighbors.reference_set import UNWEIGHTED, sum_by_class
from metricframe.preprocessing.feature_maps import TableEncoder, serialize_feature_map

type State = dict[str, Any]

SUMMARY_ATTRIBUTES = {
    "iteration_count": "n_iter_",
    "importances": "feature_importances_",
    "component_state": "fitted_state_",
} | {
    name: f"{name}_"
    for names in (
        ("features", "scale", "loss", "solver", "alpha", "distance_scale", "best_params"),
        ("cv_results", "best_index", "validation"),
        ("objective", "objective_history", "optimality_gap", "converged"),
    )
    for name in names
}
TRUST_ATTRIBUTES = {"regressor": "amount_trust_", "pairs": "pair_trust_", "ranking": "tuple_trust_"}
PAIR_FIELDS = ("distances", "similar", "similar_share", "weights", "trust", "identities", "folds")
NO_SIGNAL_NOTE = "The columns foretell the labels too little"
MATCHES_NOTE = "With matches alone"
THRESHOLD_NOTE = "At the threshold, the held-out pairs support"
"""Older files recorded three facts only as notes, which start with these strings."""


def upgrade_state(metadata: State) -> State:
    """Return the serialized `FittedModel` that predicts as the file's estimator did."""
    kind, settings, fitted = metadata["estimator"], metadata["settings"], metadata["fitted"]
    if metadata["format"] == 1:
        settings, fitted = (
            {"features": "linear"} | settings,
            _upgrade_format1(kind, settings, fitted),
        )
    if kind == "classifier" and "row_voters_" not in fitted:  # Format 1, or saved again from it.
        fitted = _derive_format1_reference_set(fitted) | fitted
    names, notes = fitted.get("feature_names_in_"), fitted["notes_"]
    state = _make_state(
        MODEL_TYPES.get(kind, FittedModel).__name__,
        kind=kind,
        settings=settings,
        columns=_make_state(
            "InputColumns",
            count=fitted["n_features_in_"],
            names=None if names is None else names.tolist(),
            schema=fitted["schema_"],
            table=fitted.get("table_", {}),
        ),
        embedding_map=_make_state(
            "EmbeddingMap",
            **{name: fitted[f"{name}_"] for name in ("feature_map", "mean", "components")},
            normalize=fitted["normalize_"],
        ),
        summary=_make_state(
            "FitSummary",
            **{name: fitted[attribute] for name, attribute in SUMMARY_ATTRIBUTES.items()},
            conflict_count=fitted.get("n_conflicts_", 0),
        ),
        audit=_make_state(
            "Audit",
            trust=fitted[TRUST_ATTRIBUTES.get(kind, "label_trust_")],
            suggested_labels=fitted.get("suggested_labels_"),
            noise_rate=fitted.get("noise_rate_"),
            has_signal=fitted.get("has_signal_", not _find_notes(notes, NO_SIGNAL_NOTE)),
        ),
        notes=[note for note in notes if not note.startswith(THRESHOLD_NOTE)],
        classes=fitted.get("classes_"),
    )
    if kind == "pairs":
        return state | _upgrade_pair_fields(fitted)
    return state | _upgrade_prediction_fields(fitted) if kind in MODEL_TYPES else state


def _upgrade_prediction_fields(fitted: State) -> State:
    weighting = _make_state("GaussianWeighting", bandwidth=fitted["bandwidth_"])
    if fitted["bandwidth_"] is None:
        weighting = _make_state(
            "NearestWeighting", n_neighbors=fitted["n_neighbors_"], radius=fitted["reach_"]
        )
    novelty = fitted["novelty_calibration_"]
    if novelty is not None:
        ranges = _make_state(
            "ColumnRanges", centers=novelty["centres"], half_widths=novelty["half_widths"]
        )
        novelty = _make_state(
            "NoveltyCalibration",
            quantiles=novelty["quantiles"],
            ranges=ranges,
            margin=novelty["margin"],
        )
    return {
        "reference_set": _make_state(
            "ReferenceSet",
            index=_make_state("ExactIndex", vectors=fitted["embedding_"]),
            targets=fitted["embedding_labels_" if "classes_" in fitted else "embedding_amounts_"],
            counts=fitted["embedding_counts_"].astype(float),
            weights=fitted["vote_weights_"],
            first_rows=fitted["embedding_rows_"],
            sample_of_row=fitted["row_voters_"],
            row_weights=fitted["row_weights_"],
            row_names=fitted["row_names_"],
            class_counts=fitted.get("class_counts_"),
            class_weights=fitted.get("class_weights_"),
        ),
        "predictor": _make_state(
            DuplicateCountPredictor.__name__
            if fitted.get("copies_answer_")
            else "NeighborPredictor",
            weighting=weighting,
            neighbor_count=fitted["n_neighbors_"],
            smoothing=fitted.get("shrink_", 0.0),
        ),
        "novelty": novelty,
        "fitted_class_indices": fitted.get("class_places_"),
    }


def _upgrade_pair_fields(fitted: State) -> State:
    calibration, notes = dict(fitted["calibration_"]), fitted["notes_"]
    verifier = _make_state(
        "PairVerifier",
        data=_make_state(
            "CalibrationData", **{name: calibration.pop(name) for name in PAIR_FIELDS}
        ),
        intercept=calibration.pop("intercept"),
        slope=calibration.pop("slope"),
        operating_point=calibration,
        roc=fitted["roc_"],
        threshold=fitted["threshold_"],
        notes=_find_notes(notes, THRESHOLD_NOTE),
    )
    matches_only = fitted.get("matches_only_", bool(_find_notes(notes, MATCHES_NOTE)))
    return {"verifier": verifier, "matches_only": matches_only}


def _upgrade_format1(kind: str, settings: State, fitted: State) -> State:
    """Return the attributes of a format 1 model as format 2 stored them."""
    loss = settings["loss"]
    defaults: State = {
        "schema_": None,
        "feature_map_": None,
        "features_": "linear",
        "loss_": loss["name"] if isinstance(loss, dict) else "kissme" if loss == "auto" else loss,
        "normalize_": False,
        "distance_scale_": 1.0,
    }
    if "label_trust_" in fitted:
        defaults["noise_rate_"] = float(np.mean(1 - fitted["label_trust_"]))
    if kind == "pairs":
        pair_count = len(fitted["calibration_"]["distances"])
        fitted["calibration_"] |= {
            "weights": np.ones(pair_count),
            "trust": np.ones(pair_count),
            "identities": np.arange(2 * pair_count).reshape(pair_count, 2),
            "folds": np.zeros(pair_count, int),
        }
    return defaults | fitted | (_upgrade_format1_table(fitted) if "table_" in fitted else {})


def _derive_format1_reference_set(fitted: State) -> State:
    counts, first_rows = fitted["embedding_counts_"], fitted["embedding_rows_"]
    class_counts = sum_by_class(fitted["embedding_labels_"], counts, len(fitted["classes_"]))
    # The file does not say which sample a duplicate row was merged into.
    sample_of_row = np.full(len(fitted["label_trust_"]), UNWEIGHTED)
    sample_of_row[first_rows] = np.arange(len(first_rows))
    return {
        "row_voters_": sample_of_row,
        "row_weights_": np.ones(len(sample_of_row)),
        "row_names_": None,
        "class_counts_": class_counts,
        "class_weights_": 1 / class_counts.clip(1),  # It smoothed toward uniform base rates.
        "bandwidth_": None,
        "reach_": inf,
        "copies_answer_": bool(counts.max() > 1),
        "novelty_calibration_": None,
    }


def _upgrade_format1_table(fitted: State) -> State:
    """Move the row ids and the column encoding out of `table_`."""
    table = dict(fitted["table_"])
    attributes: State = {"table_": table}
    if "keys" in table:
        attributes["row_names_"] = table.pop("keys")
    if "columns" not in table:
        return attributes
    columns = table.pop("columns")
    kinds = ["text" if categories else "number" for categories in columns.values()]
    encoder = TableEncoder.from_format1(list(map(len, columns.values())), table.pop("fill"))
    return attributes | {
        "schema_": {"names": list(columns), "kinds": kinds, "categories": list(columns.values())},
        "feature_map_": serialize_feature_map(encoder),
        "n_features_in_": len(columns),
        "feature_names_in_": np.array(list(columns), dtype=object),
        "feature_importances_": np.bincount(encoder.sources, fitted["feature_importances_"]),
    }


def _make_state(type_name: str, /, **fields: Any) -> State:
    return {TYPE_KEY: type_name, **fields}


def _find_notes(notes: list[str], prefix: str) -> list[str]:
    return [note for note in notes if note.startswith(prefix)]
