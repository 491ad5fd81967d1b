"""`features="curves"`: the scores of an additive model (GAM), and its spline basis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from metricframe._memory import check_memory
from metricframe.kernel import (
    MIXED,
    AdditiveForm,
    Curve,
    DataError,
    FeatureData,
    FeatureMap,
    FittedFeatureMap,
    Indices,
    Matrix,
    Vector,
)
from metricframe.preprocessing.feature_maps.base import (
    check_column_count,
    select_weighted_rows,
    transform_in_blocks,
)
from metricframe.preprocessing.feature_maps.curves.basis import CurveBasis, plan_basis
from metricframe.preprocessing.serialization import State, read_array

SCORE_GAIN = 5.0
"""A penalty on the metric then costs the scores 1/25 of what it costs the basis."""
BASIS_VARIANCE = 4.0
"""The total variance of the scaled basis, so that one penalty suits narrow and wide tables."""
RELEVANCE_POWER = -0.25
"""The exponent of the ridge penalty. It is halfway between equal scales and the prior's (-0.5),
since a column without a main effect may still take part in an interaction."""


@dataclass(frozen=True, eq=False)
class Curves(FittedFeatureMap):
    """Features that are linear in a `CurveBasis`, scaled as the initial metric requires."""

    name = "curves"
    basis: CurveBasis
    mean: Vector
    """The mean of the basis over the training rows."""
    scales: Vector
    """The factor of each basis function, from its column's relevance."""
    score_matrix: Matrix
    """From the basis to the leading features. It has no rows if the scores are left out."""
    coef: Matrix
    """The coefficients: a row per class, one row for regression, none without targets."""
    intercept: Vector
    classes: Indices
    """The class indices that occur in the training rows."""

    @cached_property
    def sources(self) -> Indices:  # type: ignore[override]
        return np.r_[np.full(len(self.score_matrix), MIXED), self.basis.sources]

    @property
    def matrix(self) -> Matrix:
        """The `A` for which `transform(X)` is `basis.transform(X) @ A.T`."""
        return np.vstack([self.score_matrix, np.diag(self.scales)])

    def transform(self, X: Matrix) -> Matrix:
        def transform_block(rows: Matrix) -> Matrix:
            functions = self.basis.evaluate(rows)
            scores = self.score_matrix @ functions
            functions *= self.scales[:, None]
            return np.vstack([scores, functions]).T

        check_column_count(X, len(self.basis.medians))
        return transform_in_blocks(transform_block, X, len(self.sources))

    def get_additive_form(self, components: Matrix) -> AdditiveForm:
        return AdditiveForm(self.basis.transform, self.basis.sources, components @ self.matrix)

    def get_curve(self, column: int) -> Curve | None:
        if not len(self.coef):
            return None
        values = self.list_knots(column)
        rows = np.full((len(values) + 1, len(self.basis.medians)), np.nan)
        rows[:-1, column] = values
        own = self.basis.sources == column
        effects = (self.basis.transform(rows) - self.mean)[:, own] @ self.coef[:, own].T
        return Curve(values, effects[:-1], effects[-1])

    def list_knots(self, column: int) -> Vector:
        """List the values of a column at which its curve is drawn."""
        return self.basis.grid(column)

    @classmethod
    def from_dict(cls, state: State) -> Self:
        basis = CurveBasis.from_dict(state["basis"])
        width = len(basis.sources)
        coef = read_array(state, "coef", float, None, width)
        return cls(
            basis,
            read_array(state, "mean", float, width),
            read_array(state, "scales", float, width),
            read_array(state, "score_matrix", float, None, width),
            coef,
            read_array(state, "intercept", float, len(coef)),
            read_array(state, "classes", int, len(coef) if len(coef) > 1 else 0),
        )


@dataclass
class CurveMap(FeatureMap):
    """The scores of an additive model, and the linear spline basis that it is fitted on."""

    fitted_type = Curves
    uses_targets = True
    is_bounded = True
    scale = "none"
    needs_reduction = False

    def estimate_width(self, data: FeatureData) -> int:
        X, _, weights = select_weighted_rows(data)
        return plan_basis(X, data.categorical, weights)[2]

    def fit(self, data: FeatureData) -> Curves:
        # Imported here, so that loading a model does not import SciPy's solvers.
        from metricframe.preprocessing.feature_maps.curves.additive import fit_additive

        X, target, weights = select_weighted_rows(data)
        basis = CurveBasis.fit(X, data.categorical, weights)
        width = len(basis.sources)
        if not width:
            raise DataError("Every column is constant, so there is nothing to learn.")
        # The basis in float32, and a weighted copy of it.
        check_memory(8 * len(X) * width, f"Fitting curves to {len(X):,} rows", "Pass fewer rows.")
        centered = basis.transform(X, np.float32)
        fractions = (weights / weights.sum()).astype(np.float32)
        mean = (fractions @ centered).astype(float)
        centered -= mean.astype(np.float32)

        additive = fit_additive(centered, basis.sources, target, weights)
        relevance = additive.ridge**RELEVANCE_POWER
        variances = fractions @ np.square(centered, out=centered)
        scales = relevance * np.sqrt(BASIS_VARIANCE / (variances @ relevance**2))
        score_matrix = np.empty((0, width)) if data.separable else SCORE_GAIN * additive.contrasts
        return Curves(
            basis, mean, scales, score_matrix, additive.coef, additive.intercept, additive.classes
        )
