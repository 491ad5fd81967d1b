"""The report: one HTML file that has no script and loads nothing."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from metricframe._text import counted
from metricframe.estimators.base import MetricEstimator, get_fitted_model
from metricframe.evaluation.holdout import INTERVAL_COVERAGE, is_euclidean, run_holdout
from metricframe.evaluation.intervals import CONFIDENCE
from metricframe.evaluation.samples import Samples
from metricframe.evaluation.verdict import compute_verdict
from metricframe.files.atomic import PathLike, check_output, write_text
from metricframe.files.config import to_toml
from metricframe.label_noise import TRUST_THRESHOLD
from metricframe.model.fitted import PredictiveModel
from metricframe.model.records import RecordModel
from metricframe.report import canvas, examples, figures, inputs, interactions, predictions
from metricframe.report.metric import rank_columns
from metricframe.report.review import build_review
from metricframe.report.rows import MAX_SHOWN_COLUMNS, TrainingRows
from metricframe.tasks.catalog import get_score_title

PERCENTAGE_SCORES = ("accuracy", "balanced accuracy", "recall at 1", "error reduction")
"""Every other score, such as AUC or R², is written with three decimals."""


def write_report(
    path: PathLike,
    model: MetricEstimator,
    X: Any,
    y: Any = None,
    *,
    pairs: Any = None,
    tuples: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    include_rows: bool = False,
    row_names: Sequence[Any] | None = None,
    column_names: Sequence[str] | None = None,
    id_column: str = "row",
    title: str = "",
    command: str = "",
    row_meaning: str = "",
) -> None:
    """Write the report on a fitted model. Its holdout test repeats the fit on subsets of the rows.

    Args:
        path: The HTML file.
        model: Any of the estimators, fitted.
        X: The training rows.
        y: Their targets, after any verified corrections, or the labels of the pairs.
        pairs: For a `PairLearner`, its pairs as row indices of `X`.
        tuples: For a `RankingLearner`, its tuples as row indices of `X`.
        groups: The `groups` that were given to `fit`.
        sample_weight: The `sample_weight` that was given to `fit`.
        include_rows: Whether the page and its review file hold the values of the listed rows.
        row_names: The name of each row. The default is a frame's index, or else the row index.
        column_names: The name of each column. The default is `feature_names_in_`.
        id_column: The review file's name for the column of `row_names`.
        title: The page's heading.
        command: A shell command that repeats the fit.
        row_meaning: What `row_names` are, to end the sentence "A row is identified by …".
    """
    fitted = get_fitted_model(model)
    check_output(path)
    samples = inputs.check_samples(model, X, y, pairs, tuples, groups, sample_weight)
    names = inputs.resolve_row_names(fitted, X, row_names, samples.X.shape[0])
    default_meaning = "its index or id" if row_names is None else "its given name"
    if names is None:
        names, default_meaning = np.arange(samples.X.shape[0]), "its index in X, counted from 0"
    columns = inputs.resolve_column_names(fitted, column_names)
    rows = TrainingRows(fitted, samples, names, columns, include_rows)
    html = _load_template().render(
        estimator=model,
        model=fitted,
        samples=samples,
        rows=rows,
        title=title,
        command=command,
        row_meaning=row_meaning or default_meaning,
        is_learned=not is_euclidean(fitted),
        is_solved=np.isfinite(fitted.summary.alpha),
        has_records=isinstance(fitted, RecordModel),
        **_evaluate_model(model, samples, inputs.resolve_target_names(fitted, y)),
        **_describe_model(rows),
        review=build_review(model, rows, id_column),
        config=to_toml(model),
    )
    write_text(path, html)


def _evaluate_model(
    estimator: MetricEstimator, samples: Samples, target_names: list[str]
) -> dict[str, Any]:
    """Return the template variables of the holdout test, or the reason that it failed."""
    try:
        result = run_holdout(estimator, samples)
    except (ValueError, IndexError) as error:  # Too few rows, or a selector with fixed indices.
        return {"holdout": None, "failure": str(error)}
    trust = estimator.model_.audit.trust
    has_outliers = bool((trust < TRUST_THRESHOLD).any())
    variables = {"holdout": result, "verdict": compute_verdict(result, samples, has_outliers)}
    # The embedding of records only finds candidates, and several outputs have no single color.
    if not isinstance(estimator.model_, RecordModel) and estimator.model_.outputs is None:
        variables["embeddings"] = figures.render_embeddings(result.first, samples)
    match samples.kind:
        case "labels":
            arguments = samples.classes, result.targets, result.learned.values, result.weights
            variables["class_scores"] = predictions.compute_class_scores(*arguments)
            variables["confusions"] = predictions.list_confusions(*arguments)
            variables["calibration"] = figures.render_calibration(result, samples.classes)
        case "tags":
            arguments = target_names, result.targets, result.learned.values, result.weights
            variables["class_scores"] = predictions.compute_tag_scores(*arguments)
            variables["calibration"] = figures.render_calibration(result, samples.classes)
        case "amounts":
            variables["target_scores"] = predictions.compute_regression_scores(result, target_names)
            variables["target_plots"] = figures.render_regression_plots(result, target_names, trust)
        case "pairs":
            variables["roc_comparison"] = figures.render_roc_comparison(result)
    return variables


def _describe_model(rows: TrainingRows) -> dict[str, Any]:
    """Return the template variables that describe the saved model."""
    model = rows.model
    variables: dict[str, Any] = {
        "plots": figures.render_model_plots(model),
        "ranked_columns": rank_columns(model),
        "curves": figures.render_curves(model, rows.samples.y, rows.column_names),
    }
    if isinstance(model, RecordModel):
        variables["examples"] = examples.tabulate_record_pairs(rows, model)
    elif rows.is_tabular:
        variables["examples"] = examples.tabulate_neighbors(rows)
        if isinstance(model, PredictiveModel) and model.kind == "regressor":
            variables["interactions"] = interactions.find_interactions(model, rows.samples.X)
    return variables


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "counted": counted,
        "formatted": _format_number,
        "rounded": canvas.format_number,
        "score": _format_score,
    }
    environment.globals |= {
        "get_score_title": get_score_title,
        "confidence": CONFIDENCE,
        "interval_coverage": INTERVAL_COVERAGE,
        "interaction_column_count": interactions.MAX_COLUMNS,
        "shown_column_count": MAX_SHOWN_COLUMNS,
        "percentage_scores": PERCENTAGE_SCORES,
    }
    return environment.get_template("page.html")


def _format_number(value: float, specification: str) -> str:
    """Apply a format specification, with a true minus sign. NaN becomes a dash."""
    return "–" if np.isnan(value) else format(value, specification).replace("-", "−")


def _format_score(value: float, name: str) -> str:
    """Format a value of the score `name`, in the same way wherever the page shows it."""
    return _format_number(value, "z.1%" if name in PERCENTAGE_SCORES else "z.3f")
