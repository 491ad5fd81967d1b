"""What the estimators share: their settings, the fit, and the learned distance."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from metricframe.estimators.attributes import expose
from metricframe.estimators.rows import TrainingInput, check_rows, parse_frame
from metricframe.files.atomic import PathLike
from metricframe.fitting.components import with_option
from metricframe.fitting.config import FitConfig
from metricframe.fitting.methods import get_default_loss
from metricframe.fitting.parameters import read_parameters
from metricframe.geometry.threads import use_threads
from metricframe.kernel import DataError, Matrix, SettingError, Vector, check_integer
from metricframe.model.explain import explain_distances, find_shared_terms
from metricframe.model.fitted import Audit, EstimatorKind, FittedModel, InputColumns
from metricframe.model.settings import serialize_setting
from metricframe.preprocessing.columns.frames import is_frame
from metricframe.preprocessing.columns.schema import Schema
from metricframe.tasks.base import Columns

if TYPE_CHECKING:
    from metricframe.fitting.fit import FitResult
    from metricframe.tasks.base import Task


class MetricEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A learned Mahalanobis distance: the Euclidean distance after `transform`.

    Args:
        loss: A name, `{"name": ..., option: ...}`, or an instance. An option given as a list is
            searched over.
        regularizer: The same forms, `None`, or a list of them to sum, each with a "weight".
        alpha: The regularizer's strength: "auto" for a path fitted to the data, a list for that
            grid, or a number. Infinity means no learning.
        solver: The same forms as `loss`, or "auto" for the fastest that accepts the problem.
        selector: The same forms as `loss`, or any scikit-learn splitter.
        scoring: What the selector maximizes.
        n_components: The width of the embedding.
        scale: "standard" scales each column, "common" all by one factor, "none" nothing, and
            "auto" takes whichever of the first two validates better.
        max_dim: Reduce to this many columns first, inside each fold. "auto" is the loss's own
            limit, 256 for most; `None` never reduces.
        robust: Merge duplicate rows, and drop outliers and label errors if that validates.
        tol: The relative accuracy asked of the objective.
        max_iter: The most steps that the solver may take.
        n_jobs: Threads; by default, as many as BLAS is allowed.
        random_state: Seeds the splits and any sampling.
        verbose: Show progress on standard error.
        features: The map that comes before the metric, fitted inside each fold: "linear",
            "splines", "curves", "kernel", a plugin's, a scikit-learn transformer, or "auto".
        categorical: Columns of a frame to read as categories, whatever they hold.
        trust: What to fit on: "all" samples, the "tame" ones (no outliers), the "vetted" ones (no
            flagged labels either), or "auto" for whichever validates best.
        normalize: Give each embedded row unit length, so that a squared distance is 2 − 2 × the
            cosine in the metric. Validation, prediction and every distance then use those rows.
            A row that embeds at the center stays zero.
        init: A metric for the solver to start from: a fitted model, or a matrix like `components_`
            with a column for each of yours, in their units. A convex problem only reaches the same
            solution sooner; NCA, the likelihood loss and MLKR refine the start. If the model has
            seen rows that are given now, it inflates `validation_` and misleads the search. A model
            file or a config keeps a matrix, but only names a model.
        time_column: The name or index of a column that holds the time. Validation is then on later
            periods than training.
    """

    kind: ClassVar[EstimatorKind]
    supervision: ClassVar[str]
    n_jobs: int | None
    random_state: Any
    verbose: bool
    scoring: Any
    selector: Any
    loss: Any
    regularizer: Any
    init: Any
    time_column: str | int | None

    model_: FittedModel
    # `check_rows` sets these two before the fit, as scikit-learn's validation does.
    n_features_in_: int
    schema_: Schema | None
    _training_input = TrainingInput()

    feature_map_ = expose(lambda m: m.embedding_map.feature_map)
    mean_ = expose(lambda m: m.embedding_map.mean)
    components_ = expose(lambda m: m.embedding_map.components)
    normalize_ = expose(lambda m: m.embedding_map.normalize)
    features_ = expose(lambda m: m.summary.features)
    scale_ = expose(lambda m: m.summary.scale)
    loss_ = expose(lambda m: m.summary.loss)
    solver_ = expose(lambda m: m.summary.solver)
    alpha_ = expose(lambda m: m.summary.alpha)
    distance_scale_ = expose(lambda m: m.summary.distance_scale)
    best_params_ = expose(lambda m: m.summary.best_params)
    cv_results_ = expose(lambda m: m.summary.cv_results)
    best_index_ = expose(lambda m: m.summary.best_index)
    race_ = expose(lambda m: m.summary.race)
    validation_ = expose(lambda m: m.summary.validation)
    objective_ = expose(lambda m: m.summary.objective)
    objective_history_ = expose(lambda m: m.summary.objective_history)
    optimality_gap_ = expose(lambda m: m.summary.optimality_gap)
    converged_ = expose(lambda m: m.summary.converged)
    n_iter_ = expose(lambda m: m.summary.iteration_count)
    feature_importances_ = expose(lambda m: m.summary.importances)
    fitted_state_ = expose(lambda m: m.summary.component_state)
    n_conflicts_ = expose(lambda m: m.summary.conflict_count)
    notes_ = expose(lambda m: m.list_notes())
    table_ = expose(lambda m: m.columns.table)
    _n_features_out = expose(lambda m: m.embedding_map.width)

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments, which scikit-learn requires it to list in full."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def check_settings(self) -> FitConfig:
        """Validate the parameters, without data, and return them as components."""
        return self._read_parameters(self.supervision)

    def _read_parameters(self, supervision: str) -> FitConfig:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise SettingError(f"n_jobs must be a nonzero integer, not {self.n_jobs!r}.")
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        check_integer("random_state", seed, low=0)
        if self.init is self:
            raise SettingError("A model cannot be its own init. Set init on a clone of it.")
        # scikit-learn accepts only 32-bit seeds.
        return read_parameters(vars(self), supervision, int(seed) % 2**32)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `loss__mu=0.3` and the like also work on a name or a dict."""
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        for key in (key for key in params if "__" in key):
            owner, _, option = key.partition("__")
            if owner in ("loss", "regularizer", "solver", "selector"):
                spec = getattr(self, owner)
                if owner == "loss" and spec == "auto":
                    spec = get_default_loss(self.supervision)
                setattr(self, owner, with_option(spec, option, params[key]))
            else:
                super().set_params(**{key: params[key]})
        return self

    def __sklearn_clone__(self) -> Self:
        """Clone, keeping a fitted `init`, which scikit-learn would reset."""
        cloned = super().__sklearn_clone__()
        cloned.init = self.init
        return cloned

    def serialize_settings(self) -> dict[str, Any]:
        """Return the parameters as dicts, lists and scalars."""
        return serialize_setting(self.get_params(deep=False))

    def _use_threads(self) -> AbstractContextManager[int]:
        return use_threads(self.n_jobs)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_rows(self, X: Any) -> Matrix:
        """Return new rows as the schema's matrix."""
        self._check_fitted()
        return check_rows(self, X, reset=False)

    def _get_task_columns(self) -> Columns:
        """Describe, for a task, the columns that `check_rows` has just recorded."""
        schema, time_column = self.schema_, self.time_column
        if schema is None:
            return Columns(np.zeros(self.n_features_in_, bool)).with_time_column(time_column)
        if isinstance(time_column, Integral) and 0 <= time_column < len(schema.names):
            time_column = schema.names[time_column]
        columns = Columns(
            schema.categorical,
            [schema.names[source] for source in schema.sources],
            schema.is_date,
            is_embedding=schema.is_embedding,
            sources=schema.sources,
            table=self._training_input.table,
        )
        return columns.with_time_column(time_column)

    def _fit_metric(self, task: Task, config: FitConfig) -> tuple[FittedModel, FitResult]:
        """Search and refit, inside `_use_threads`. The caller completes the model and its audit."""
        # Imported here, so that a loaded model transforms without the fitting code.
        from metricframe.estimators.progress import show_progress
        from metricframe.fitting.fit import fit_metric
        from metricframe.fitting.postfit import notes, summary

        training_input = self.__dict__.pop("_training_input", self._training_input)
        if config.init is not None:
            config = replace(config, init=config.init.for_columns(self.schema_, task.shape[1]))
        names = getattr(self, "feature_names_in_", None)
        columns = InputColumns(
            self.n_features_in_, None if names is None else names.tolist(), self.schema_
        )
        with show_progress(bool(self.verbose)) as on_progress:
            result = fit_metric(task, config, on_progress)
            embedding_map = summary.build_embedding_map(result)
            model = FittedModel(
                kind=self.kind,
                settings=self.serialize_settings(),
                columns=columns,
                embedding_map=embedding_map,
                summary=summary.summarize_fit(result, embedding_map, columns),
                audit=Audit(np.empty(0)),
                notes=list(training_input.notes),
            )
        model.notes += notes.describe_preprocessing(result)
        notes.warn_about_fit(result)
        if not len(result.reserved_units):  # Those wait for the predictor.
            summary.record_validation(model, task, result)
        return model, result

    def transform(self, X: Any) -> Matrix:
        """Embed rows: `(X - mean_) @ components_.T`, after any `feature_map_`.

        With `normalize`, each is then divided by its length.
        """
        return self._embed(X)

    def _embed(self, X: Any) -> Matrix:
        """`transform`, without scikit-learn's conversion of the output."""
        X = self._check_rows(X)
        return self.model_.embedding_map.embed(X)

    def get_mahalanobis_matrix(self) -> Matrix:
        """Return `M`, in the units of the columns, or of the features if there is a feature map.

        With `normalize`, it gives the distance before rows are scaled to unit length.
        """
        self._check_fitted()
        return self.components_.T @ self.components_

    def pair_distance(self, pairs: Any) -> Vector:
        """Return the learned distance (not squared) within each of `(m, 2, d)` pairs."""
        self._check_fitted()
        pairs, width = np.asarray(pairs, dtype=float), self.n_features_in_
        if pairs.shape[1:] != (2, width) or np.isinf(pairs).any():
            raise DataError(
                f"pairs must be finite and of shape (m, 2, {width}); got {pairs.shape}."
            )
        embed = self.model_.embedding_map.embed
        return np.linalg.norm(embed(pairs[:, 0]) - embed(pairs[:, 1]), axis=1)

    def pair_score(self, pairs: Any) -> Vector:
        """Return minus the distance, so that higher means more similar."""
        return -self.pair_distance(pairs)

    def explain(self, A: Any, B: Any) -> Matrix:
        """Return each column's contribution to the squared distance between paired rows.

        The result has a row for each pair, which sums to its squared distance, and a column for
        each column given to `fit`. A single row in `A` or `B` is paired with all of the other.

        A contribution is the dot product of the column's displacement in the embedding with the
        total displacement. It is zero where the rows agree, and negative where the column offsets
        others. Kernel features and transformers mix the columns, so there the displacements come
        from substituting one column after another, averaged over both orders.
        """
        A, B = self._check_rows(A), self._check_rows(B)
        return explain_distances(self.model_, A, B)

    def shared_terms(self, A: Any, B: Any) -> list[dict[str, list[str]]]:
        """For paired rows of two frames, return the words that they share in each text column.

        Rows are paired as in `explain`. Each pair gets a dict from column name to at most five
        words, those that were rarest in training first.
        """
        self._check_fitted()
        if not self.model_.columns.text_columns or not (is_frame(A) and is_frame(B)):
            raise DataError("shared_terms needs two frames, and a model with a text column.")
        return find_shared_terms(self.model_, parse_frame(self, A), parse_frame(self, B))

    def get_metric(self) -> Callable[..., float]:
        """Return a picklable `metric(u, v, squared=False)`, which a later `fit` does not change."""
        self._check_fitted()
        return self.model_.embedding_map.measure_distance

    def save(self, path: PathLike) -> None:
        """Write the model to an `.npz` file, which `metricframe.load` reads."""
        from metricframe.model.archive import write_model

        self._check_fitted()
        self.model_.settings = self.serialize_settings()
        write_model(path, self.model_)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


type AnyModel = MetricEstimator | FittedModel


def get_fitted_model(model: AnyModel) -> FittedModel:
    """Return an estimator's `model_`, or `model` itself if it is one."""
    if isinstance(model, FittedModel):
        return model
    model._check_fitted()
    return model.model_
