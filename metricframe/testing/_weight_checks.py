"""Checks that a loss with `takes_weights` honours the weights."""

from dataclasses import replace

import numpy as np

from metricframe.kernel import Amounts, Data, Indices, Labels, Loss, Pairs, Vector
from metricframe.testing._term_checks import check_term, create_test_factors, require


def check_weights(loss: Loss, data: Data) -> None:
    """Check the weighted term, and that each weight acts on its own row, pair or tuple."""
    factor, count = create_test_factors()[0], _count_samples(data)
    indices, weights = np.arange(count), np.linspace(0.2, 1.8, count)

    def value(chosen: Indices, weights: Vector | None = None) -> float:
        return loss.bind(_take_samples(data, chosen, weights)).value(factor)

    check_term(loss.bind(replace(data, weights=weights)))
    unweighted, weighted = value(indices), value(indices, weights)
    require(np.isclose(value(indices, np.ones(count)), unweighted), "weights of 1 change the value")
    require(
        not np.isclose(weighted, unweighted), "takes_weights is set, but weights change nothing"
    )
    order = np.random.default_rng(0).permutation(count)
    if not np.isclose(value(order), unweighted):
        return  # The loss samples by position, so its values on other lists cannot be compared.
    moved = value(order, weights[order])
    require(np.isclose(moved, weighted), "the weights do not follow when the data is reordered")
    if isinstance(data, Labels | Amounts):
        return  # A row's duplicates would be its neighbours, so weights and duplicates differ.
    # Two lists of one length, as the mean weight must be 1. In both, `once` counts once in all.
    once, twice = np.split(order, 2)
    halved = value(np.r_[once, once, twice], np.repeat([0.5, 0.5, 2], len(once)))
    copied = value(np.r_[once, twice, twice])
    require(np.isclose(halved, copied), "a weight of 2 does not act as two duplicates")


def _count_samples(data: Data) -> int:
    if isinstance(data, Labels | Amounts):
        return len(data.y)
    return len(data.pairs if isinstance(data, Pairs) else data.tuples)


def _take_samples(data: Data, chosen: Indices, weights: Vector | None) -> Data:
    """These rows, pairs or tuples, with these weights."""
    if isinstance(data, Labels | Amounts):
        return replace(data, X=data.X[chosen], y=data.y[chosen], weights=weights)  # type: ignore[arg-type]
    if isinstance(data, Pairs):
        return replace(
            data, pairs=data.pairs[chosen], similar=data.similar[chosen], weights=weights
        )
    return replace(data, tuples=data.tuples[chosen], weights=weights)
