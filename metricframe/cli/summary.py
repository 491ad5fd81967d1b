"""The summary that `fit` prints."""

from math import inf
from typing import Any

import numpy as np

from metricframe._text import counted, listed
from metricframe.cli.console import describe_fractions, escape_text
from metricframe.cli.inputs import FitInputs
from metricframe.cli.label_summary import collect_label_facts, describe_labels
from metricframe.cli.outputs import collect_output_facts, describe_outputs
from metricframe.evaluation.flags import find_flagged
from metricframe.evaluation.verdict import find_rare_classes
from metricframe.model.fitted import PairModel, PredictiveModel
from metricframe.predictors.neighbors import NeighborPredictor, get_bandwidth
from metricframe.tasks.catalog import get_score_title

TOP_COLUMN_COUNT = 5
"""As many as fit on one line, with their importances."""
MAX_LISTED_COLUMNS = 30
RELATIONS = {2: "pairs", 3: "triplets", 4: "quadruplets"}
SCORE_LEGENDS = {
    "brier": "; 0 is predicting the base rates, 1 is perfect",
    "r2": "; 0 is predicting the mean, 1 is perfect",
}

Facts = dict[str, Any]


def collect_facts(inputs: FitInputs) -> Facts:
    """Return the summary of a finished fit, as serializable data."""
    model, data, relations = inputs.estimator.model_, inputs.data, inputs.relations
    summary, names = model.summary, model.columns.labels
    facts: Facts = {"estimator": model.kind, "rows": len(data.rows), "columns": len(names)}
    if relations is not None:
        count, width = relations.members.shape
        facts[RELATIONS[width]] = count
    elif model.outputs:
        facts |= collect_output_facts(model, np.asarray(data.y))
    elif model.classes is None:
        facts["wild_rows"] = data.keys[find_flagged(model, data.y)]
    else:
        sizes = np.bincount(np.unique(inputs.y, return_inverse=True)[1], data.weights)
        facts |= {"classes": model.classes, "class_shares": sizes / sizes.sum()}
        facts |= collect_label_facts(model, inputs.y)
    facts |= {
        "validation": summary.validation,
        "converged": summary.converged,
        "alpha": summary.alpha,
        "scale": summary.scale,
        "features": summary.features,
        "loss": summary.loss,
        "solver": summary.solver,
    }
    if isinstance(model, PredictiveModel):
        facts["predictor"] = model.predictor.name
        facts["n_neighbors"] = model.predictor.get_neighbor_count()
        facts["bandwidth"] = get_bandwidth(model.predictor)
    if isinstance(model, PairModel):
        facts["threshold"] = model.verifier.threshold
    importances = summary.importances
    return facts | {
        "column_types": _describe_columns(inputs),
        "race": summary.race,
        "best_params": summary.best_params,
        "n_components": model.embedding_map.width,
        "importances": {names[i]: importances[i] for i in np.argsort(-importances, kind="stable")},
        "notes": [*data.notices, *(relations.notices if relations else []), *model.list_notes()],
        "settings": model.settings,
    }


def describe_fit(facts: Facts) -> str:
    """Format the result of `collect_facts`."""
    sizes = [counted(facts["rows"], "row"), counted(facts["columns"], "column")]
    sizes += [f"{len(facts['classes']):,} classes"] if "classes" in facts else []
    sizes += [f"{len(facts[name]):,} {name}" for name in ("tags", "targets") if name in facts]
    sizes += [f"{facts[name]:,} {name}" for name in RELATIONS.values() if name in facts]
    leading = list(facts["importances"].items())[:TOP_COLUMN_COUNT]
    lines: dict[str, str | list[str]] = {
        "Data": ", ".join(sizes),
        "Columns": _group_columns(facts["column_types"]),
        **_describe_validation(facts),
        "Race": _describe_race(facts["race"]),
        "Chosen": _describe_choices(facts),
        "Top columns": describe_fractions(leading) or "none: no column has 0.5% of the distance",
    }
    if "flagged_by_output" in facts:
        lines |= describe_outputs(facts)
    if "noise_rate" in facts:
        lines["Labels"] = describe_labels(facts)
    if len(outliers := facts.get("wild_rows", ())):
        lines["Targets"] = (
            f"{len(outliers):,} flagged as outliers: {listed(list(map(str, outliers)))}"
        )
    lines["Saved"] = ", ".join(filter(None, [facts["model"], facts["report"]]))
    return "\n".join(
        f"{'' if index else title:<12} {escape_text(line)}"
        for title, text in lines.items()
        for index, line in enumerate([text] if isinstance(text, str) else text)
    )


def _describe_columns(inputs: FitInputs) -> dict[str, str]:
    """Return how each column of a table was read."""
    schema = inputs.data.schema
    columns = [] if schema is None else [*schema.columns, *inputs.data.left_out]
    return {column.name: column.describe() for column in columns}


def _group_columns(descriptions: dict[str, str]) -> list[str]:
    """Return one line per description, with the columns that have it."""
    groups: dict[str, list[str]] = {}
    for name, description in descriptions.items():
        groups.setdefault(description, []).append(name)
    return [f"{text}: {listed(names, MAX_LISTED_COLUMNS)}" for text, names in groups.items()]


def _describe_validation(facts: Facts) -> dict[str, str]:
    found = facts["validation"]
    if not found:
        return {"Validation": "none, as there was no search"}
    scoring = found["scoring"]
    score = f"{get_score_title(scoring)} {_format_with_baseline(facts, 'score', '.3f')}"
    score += SCORE_LEGENDS.get(scoring, "")
    if "f1" in found:
        f1 = {"Validation": f"micro-F1 {_format_with_baseline(facts, 'f1', '.3f')}"}
        return f1 if scoring == "f1" else f1 | {"Score": score}
    if "accuracy" not in found:
        return {"Validation": score}
    lines = {"Validation": f"accuracy {_format_with_baseline(facts, 'accuracy', '.1%')}"}
    if "majority_accuracy" in found and len(rare := find_rare_classes(facts["class_shares"])):
        lines["Validation"] += f"; always the largest class {found['majority_accuracy']:.1%}"
        if "recall" in found:
            lines["Validation"] += f"; AUC {found['auc']:.3f}"
            recalls = [_describe_recall(facts, index) for index in rare]
            lines["Recall"] = listed(recalls, limit=len(recalls))
    return lines if scoring == "accuracy" else lines | {"Score": score}


def _format_with_baseline(facts: Facts, key: str, style: str) -> str:
    score, baseline = facts["validation"][key], facts["validation"][f"euclidean_{key}"]
    # A search that ends with no learning may have chosen otherwise on some of the folds.
    is_of_search = facts["alpha"] == inf and f"{score:{style}}" != f"{baseline:{style}}"
    beside = "" if np.isnan(baseline) else f" (Euclidean {baseline:{style}})"
    error = facts["validation"].get("standard_error" if key == "score" else f"{key}_standard_error")
    margin = f" ± {error:{style}}" if error and np.isfinite(error) else ""
    return f"{score:{style}}{margin}{' for the search as a whole' * is_of_search}{beside}"


def _describe_recall(facts: Facts, index: int) -> str:
    recall = facts["validation"]["recall"][index]
    found = "not measured" if np.isnan(recall) else f"{recall:.0%}"
    return f"{found} for '{facts['classes'][index]}' ({facts['class_shares'][index]:.1%} of rows)"


def _describe_race(race: list[dict[str, Any]]) -> list[str]:
    """Return one line on the presets that entered, or none if only one did."""
    trials = [t for t in race if t["change"] == "preset" and t["outcome"] != "not entered"]
    if len(trials) < 2:
        return []
    challengers = [f"{t['preset']} {t['outcome']} ({t['lead']:+.1f})" for t in trials[1:]]
    return [f"against {trials[0]['preset']}, in standard errors: {', '.join(challengers)}"]


def _describe_choices(facts: Facts) -> str:
    alpha = facts["alpha"]
    parts = [f"features {facts['features']}", f"loss {facts['loss']}"]
    parts += ["alpha inf (no learning)" if alpha == inf else f"alpha {alpha:.3g}"]
    parts += [f"{name} {value}" for name, value in facts["best_params"].items() if "__" in name]
    parts += [f"scale {facts['scale']}", counted(facts["n_components"], "dimension")]
    if facts.get("predictor") == NeighborPredictor.name:
        weighting = "Gaussian weighting of about" if facts["bandwidth"] else "weighting of"
        parts.append(f"{weighting} {counted(facts['n_neighbors'], 'neighbor')}")
    elif "predictor" in facts:
        parts.append(f"predictor {facts['predictor']}")
    if "threshold" in facts:
        parts.append(f"threshold {facts['threshold']:.4g}")
    return ", ".join(parts)
