"""Loading the estimator and the data, for the commands that fit."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from numpy.typing import NDArray

from metricframe.cli.console import is_terminal, print_notes, show_activity
from metricframe.cli.options import Source
from metricframe.estimators.verified import apply_verified_labels
from metricframe.files.config import from_config, read_toml
from metricframe.files.dataset import Dataset, read_dataset
from metricframe.files.formats import read_table
from metricframe.files.inputs import check_input
from metricframe.files.records import read_records
from metricframe.files.relations import Relations
from metricframe.files.review import read_verified_labels
from metricframe.kernel import SettingError, Vector
from metricframe.model.fitted import PredictiveModel

if TYPE_CHECKING:
    from metricframe.estimators.base import MetricEstimator

REQUIRED_OPTIONS = {
    "labels": "--target alone",
    "amounts": "--target and --regress",
    "pairs": "--pairs",
    "tuples": "--tuples",
}


@dataclass(frozen=True, eq=False)
class FitInputs:
    """An estimator, and the data to fit it on."""

    estimator: MetricEstimator
    data: Dataset
    relations: Relations | None
    verified_labels: NDArray[Any] | None = None

    @property
    def y(self) -> Any:
        """The target of each row, after any verified corrections, or the label of each pair."""
        if self.relations is None:
            return apply_verified_labels(self.data.y, self.verified_labels).y
        return self.relations.similar

    @property
    def weights(self) -> Vector | None:
        """The weight of each row, pair or tuple."""
        return (self.relations or self.data).weights

    @property
    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments of `fit`, except groups and weights."""
        if self.relations is None:
            verified = {"verified_labels": self.verified_labels}
            return [
                self.data.features,
                self.data.y,
            ], {} if self.verified_labels is None else verified
        labels = [] if self.y is None else [self.y]
        return [self.relations.members, *labels], {"X": self.data.features}

    def fit(self) -> MetricEstimator:
        """Fit the estimator, and record in its model how the table was read."""
        data, estimator = self.data, self.estimator
        verbose = estimator.verbose
        estimator.verbose = verbose or is_terminal()
        given, named = self.arguments
        estimator.fit(*given, **named, groups=data.groups, sample_weight=self.weights)
        estimator.verbose = verbose
        model = estimator.model_
        print_notes(model.list_notes())
        model.settings, model.columns.table = estimator.serialize_settings(), dict(data.description)
        if data.schema is not None and model.columns.schema is not None:
            # The estimator saw typed values, so only the file's schema knows their formats.
            formats = [each for each in data.schema.columns if each.kind in ("number", "date")]
            estimator.schema_ = model.columns.schema = model.columns.schema.replace_columns(formats)
        if isinstance(model, PredictiveModel):
            model.reference_set.row_names = data.keys
        if self.relations is not None and self.y is not None:
            model.columns.table |= {
                "target": self.relations.target,
                "coding": self.relations.coding,
            }
        return estimator


@show_activity("Reading")
def load_inputs(
    source: Source, config: str | None, metric_only: bool = False, features: str | None = None
) -> FitInputs:
    """Validate the settings and then read the files, so that the cheaper check fails first."""
    for file in filter(None, source.files):
        check_input(file)
    estimator = _create_estimator(source, config, metric_only, features)
    is_on_rows = not (source.pairs or source.tuples)
    # A config that names an estimator or a loss has already chosen the kind of target.
    is_decided = source.regress is not None or not is_on_rows
    is_decided |= bool(config and read_toml(config).keys() & {"estimator", "loss"})
    configured = estimator.categorical or []
    configured = [configured] if isinstance(configured, str) else configured
    categorical = [*source.categorical, *map(str, configured)]
    data = _read_records(source, categorical) or read_dataset(
        source.data,
        source.targets if is_on_rows else None,
        source.id,
        source.drop,
        groups=source.groups,
        weights=source.weights if is_on_rows else None,
        categorical=categorical,
        spellings=source.spellings,
        reading=source.reading,
        supervision=estimator.supervision if is_decided else "auto",
        force_classes=source.regress is False,
        tag_separator=source.tag_separator,
    )
    print_notes(data.notices)
    if not is_decided and data.y is not None and np.asarray(data.y[:1]).dtype.kind == "f":
        estimator = _create_estimator(replace(source, regress=True), config, metric_only, features)
    estimator.categorical = data.description.get("categorical") or None
    if source.verified and (estimator.supervision != "labels" or "targets" in data.description):
        raise click.UsageError("--verified requires a --target of class labels.")
    verified_labels = read_verified_labels(source.verified, data) if source.verified else None
    return FitInputs(estimator, data, source.read_relations(data, labelled=True), verified_labels)


def _read_records(source: Source, categorical: list[str]) -> Dataset | None:
    """Return the records that --pairs refers to, or `None` for one table of another kind."""
    if not source.pairs:
        if source.right is not None:
            raise click.UsageError(f"A second table, {source.right}, requires --pairs.")
        return None
    reading = replace(source.reading, spellings=source.spellings)
    tables = [read_table(path, reading) for path in (source.data, source.right) if path]
    ids = [source.id, source.right_id or source.id][: len(tables)]
    return read_records(tables, ids, source.drop, categorical, source.groups)


def _create_estimator(
    source: Source, config: str | None, metric_only: bool, features: str | None
) -> Any:
    """Create the estimator that the options and the config specify."""
    if source.tuples and source.targets:
        raise click.UsageError("Tuples have no labels. To exclude a column, pass --drop.")
    if source.tag_separator and (source.regress or source.pairs or source.tuples):
        raise click.UsageError(
            "--tag-separator cannot be used with --regress, --pairs or --tuples."
        )
    if source.pairs or source.tuples:
        if source.regress:
            raise click.UsageError("--regress requires --target alone, without pairs or tuples.")
        kind = "pairs" if source.pairs else "ranking"
    else:
        kind = "regressor" if source.regress else "classifier"
    estimator = from_config(config or {}, kind)
    configured = estimator.kind
    # A table with a target suits any estimator on rows that a config names.
    allowed = {None: ("learner", "regressor"), False: ("learner",), True: ()}[source.regress]
    if configured != kind and not (kind == "classifier" and configured in allowed):
        raise SettingError(
            f"{config} is for the estimator {configured!r}, which takes "
            f"{REQUIRED_OPTIONS[estimator.supervision]}."
        )
    if metric_only and configured == "classifier":
        # Only what the config sets, so that the learner keeps its own defaults.
        keys = (read_toml(config) if config else {}).keys() & from_config({}).get_params().keys()
        estimator = from_config({name: getattr(estimator, name) for name in keys})
    estimator.time_column = source.time or estimator.time_column
    if features is not None:
        estimator.set_params(features=features).check_settings()
    return estimator
