"""The leave-one-out log likelihood of the class, under Gaussian neighbour weights."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Labels, Loss, Mask, Matrix, Term, Vector, check_integer, check_number
from metricframe.optimize import fit_logistic
from metricframe_plugins.losses._neighbors import STRENGTHS
from metricframe_plugins.losses._sampled_neighbors import SampledNeighborTerm

START_RIDGE = 30
"""The logistic start's ridge, for columns of unit variance. Less would overfit wide tables."""
START_TOL = 1e-3
"""It is only a start, so it is fitted approximately."""


@dataclass
class Likelihood(Loss):
    """`−mean ln((pᵢ + ε) / (1 + ε))`, where `pᵢ` is the predicted probability of row `i`'s class.

    Attributes:
        epsilon: `ε`, which bounds what one row can cost, and so the harm of a label error.
        rank: The directions to learn. There are more if the classes need them.
        max_voters: Past this many rows, the reference set is a sample with all rare-class rows.
    """

    epsilon: float = 0.01
    rank: int = 16
    max_voters: int = 2000

    takes_weights = True
    strengths = STRENGTHS

    def validate(self) -> None:
        check_number("epsilon", self.epsilon, ends="()")
        check_integer("rank", self.rank)
        check_integer("max_voters", self.max_voters, 2)

    def bind(self, data: Labels) -> Term:
        return LikelihoodTerm(data, self)


class LikelihoodTerm(SampledNeighborTerm):
    """Each reference row contributes 1 if it has the row's class, and otherwise 0."""

    least_size = 0.1  # Below this the classes are as good as separated.

    def __init__(self, data: Labels, settings: Likelihood) -> None:
        classes = np.unique(data.y, return_inverse=True)[1]
        narrow = classes.astype(np.min_scalar_type(classes.max()))  # Faster to compare.
        super().__init__(data, narrow, classes, settings.max_voters, settings.rank)
        self.epsilon = settings.epsilon

    def get_reference_targets(self, rows: slice) -> Mask:
        return self.y[rows, None] == self.y[: self.reference_count]

    def compute_costs(self, means: Vector, rows: slice) -> tuple[Vector, Vector]:
        padded = means + self.epsilon
        return np.log((1 + self.epsilon) / padded), -1 / padded

    def fit_linear_model(self, X: Matrix, weights: Vector) -> Matrix:
        coef = fit_logistic(X, self.strata[: len(X)], START_RIDGE, weights, tol=START_TOL).coef
        # The classes' scores sum to zero, so one direction fewer gives the same distances.
        _, lengths, directions = np.linalg.svd(coef, full_matrices=False)
        return (lengths[:, None] * directions)[: max(1, len(coef) - 1)]
