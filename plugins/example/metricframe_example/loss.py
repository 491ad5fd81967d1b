"""A loss with nothing but a value and a gradient."""

from dataclasses import dataclass

import numpy as np

from metricframe.kernel import Loss, Matrix, Pairs, Term, check_number


@dataclass
class Contrastive(Loss):
    """The mean of `D²` over similar pairs and `[margin − D]₊²` over the others."""

    margin: float = 1.0

    supervision = ("pairs",)  # From class labels, metricframe draws the pairs.
    takes_weights = True

    def validate(self) -> None:
        check_number("margin", self.margin, ends="()")

    def bind(self, data: Pairs) -> Term:
        return ContrastiveTerm(data, self.margin)


class ContrastiveTerm(Term):
    """The loss on one set of training pairs."""

    def __init__(self, data: Pairs, margin: float) -> None:
        self.differences = data.X[data.pairs[:, 0]] - data.X[data.pairs[:, 1]]
        self.similar, self.margin = data.similar, margin
        weights = np.ones(len(data.pairs)) if data.weights is None else data.weights
        self.shares = weights / weights.sum()

    def value_and_gradient(self, M: Matrix) -> tuple[float, Matrix]:
        V = self.differences
        distances = np.sum(V @ M * V, axis=1)
        errors = np.where(self.similar, distances, np.minimum(distances - self.margin, 0))
        return float(self.shares @ errors**2), 2 * (V.T * (self.shares * errors)) @ V
