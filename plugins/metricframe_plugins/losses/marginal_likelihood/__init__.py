"""The marginal likelihood of a Gaussian process in the metric (Rasmussen & Williams, 2006)."""

from dataclasses import dataclass

from metricframe.kernel import Amounts, Labels, Loss, Term, check_integer
from metricframe_plugins.losses.marginal_likelihood.term import MarginalLikelihoodTerm


@dataclass
class MarginalLikelihood(Loss):
    """`−ln p(y | X) / n` under `k = Matérn(d_M) + φᵀ D φ + 1`, on blocks of rows.

    Attributes:
        rank: The rank of the part of the metric that is not diagonal, under the `adam` solver.
        batch_size: The rows in a block.
    """

    rank: int = 4
    batch_size: int = 256

    supervision = ("labels", "amounts")
    takes_weights = True
    takes_multiple_outputs = True
    strengths = (1e-2, 1e-4, 1e-6)  # For a regularizer of the user's: the default has none.
    is_robust = True
    fits_in_span = False
    selects_columns = True

    def validate(self) -> None:
        check_integer("rank", self.rank, 0)
        check_integer("batch_size", self.batch_size, 2)

    def bind(self, data: Labels | Amounts) -> Term:
        return MarginalLikelihoodTerm(data, self.rank, self.batch_size)
