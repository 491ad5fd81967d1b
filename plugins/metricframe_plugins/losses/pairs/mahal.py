"""Whitening the differences of similar pairs: MAHAL in Köstinger et al. (2012)."""

from dataclasses import dataclass
from functools import partial

from metricframe.kernel import Pairs, Term
from metricframe_plugins.losses._paired import compute_mean_scatter
from metricframe_plugins.losses._whitening import WhiteningLoss, WhiteningTerm


@dataclass
class MAHAL(WhiteningLoss):
    """`tr(M A_S) − ln det M`, where `A_S` is the mean `v vᵀ` of the similar pairs.

    Attributes:
        ridge: Added to the eigenvalues of `A_S`, as a multiple of their mean. If `A_S` is
            singular, at least 0.001 is added.
    """

    supervision = ("pairs",)

    def bind(self, data: Pairs) -> Term:
        scatter = partial(compute_mean_scatter, data.X, data.pairs, data.similar, data.weights)
        return WhiteningTerm(scatter, self.ridge)
