"""Whitening: Mahalanobis's own distance."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from metricframe.kernel import Amounts, Labels, Term
from metricframe_plugins.losses._whitening import (
    WhiteningLoss,
    WhiteningTerm,
    compute_pooled_covariance,
)


@dataclass
class Covariance(WhiteningLoss):
    """`tr(M Σ) − ln det M`, where `Σ` is the covariance of the rows.

    Attributes:
        ridge: Added to the eigenvalues of `Σ`, as a multiple of their mean. If `Σ` is singular,
            at least 0.001 is added.
    """

    supervision = ("labels", "amounts")
    takes_multiple_outputs = True

    def bind(self, data: Labels | Amounts) -> Term:
        one_group = np.zeros(len(data.X), np.intp)
        covariance = partial(compute_pooled_covariance, data.X, one_group, data.weights)
        return WhiteningTerm(covariance, self.ridge)
