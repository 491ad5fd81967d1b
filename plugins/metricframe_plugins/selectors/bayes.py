"""Bayesian optimisation over the candidates, with scikit-learn's Gaussian process."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import ceil, inf
from numbers import Real
from typing import Any

import numpy as np

from metricframe.kernel import Candidate, Matrix, Search, Selection, Vector, check_integer
from metricframe_plugins.selectors.kfold import KFold

BUDGET_FRACTION = 0.2
"""Of the candidates. With those that choose the scaling, a large search then fits a quarter."""
MIN_BUDGET, MAX_BUDGET = 12, 150
"""Fewer scores cannot shape a model, and fitting the model costs the cube of their number."""
RANDOM_FRACTION = 1 / 3
"""Of the budget: drawn at random, before there is a model."""
ROUNDS = 6
"""The batches that spend the rest. Each runs in parallel, and costs one fit of the model."""
LENGTH_SCALES = (0.1, 30)
"""As fractions of a setting's range: from a step or two, to no effect at all."""
NOISE, MIN_NOISE = 1e-2, 1e-4
"""As fractions of the scores' variance. Shared folds make the scores smooth."""


@dataclass
class Bayes(KFold):
    """K-fold validation of the few candidates that a model of the scores finds promising.

    Attributes:
        n_splits: K.
        n_repeats: How many times to draw the folds.
        n_candidates: How many to score. By default a fifth of them, within 12 and 150.
    """

    n_candidates: int | None = None

    def validate(self) -> None:
        super().validate()
        if self.n_candidates is not None:
            check_integer("n_candidates", self.n_candidates, low=2)

    def select(self, search: Search) -> Selection:
        candidates = list(dict.fromkeys(chain(*search.paths)))
        budget = self.n_candidates or min(
            max(int(BUDGET_FRACTION * len(candidates)), MIN_BUDGET), MAX_BUDGET
        )
        splits, scores = self.splits(search), dict[Candidate, Vector]()

        def score(batch: list[Candidate]) -> None:
            scores.update(zip(batch, search.score(batch, splits), strict=True))

        if budget >= len(candidates):
            score(candidates)
        else:
            score(
                draw_first_batch(candidates, max(2, round(RANDOM_FRACTION * budget)), search.seed)
            )
            points, batch_size = (
                encode_candidates(candidates),
                ceil((budget - len(scores)) / ROUNDS),
            )
            while len(scores) < budget:
                means = np.array([scores[c].mean() if c in scores else np.nan for c in candidates])
                indices = choose_next_batch(points, means, min(batch_size, budget - len(scores)))
                score([candidates[index] for index in indices])
        choice = max(scores, key=lambda c: (round(scores[c].mean(), 10), c.strength))
        return Selection(choice, scores)


def draw_first_batch(candidates: Sequence[Candidate], count: int, seed: int) -> list[Candidate]:
    """A random candidate from each of `count` equal ranges of strength, and Euclidean distance."""
    random = np.random.default_rng(seed)
    shuffled = [candidates[index] for index in random.permutation(len(candidates))]
    ordered = sorted(shuffled, key=lambda candidate: candidate.strength)
    indices = (np.arange(count) + random.random()) * len(ordered) / count
    batch = [ordered[int(index)] for index in indices]
    if ordered[-1].strength == inf:  # No neighbour tells what it scores.
        batch[-1] = ordered[-1]
    return batch


def encode_candidates(candidates: Sequence[Candidate]) -> Matrix:
    """The candidates as points of the unit cube, without the settings that they all share."""
    settings = [dict(candidate.settings) for candidate in candidates]
    strengths = [candidate.strength for candidate in candidates]
    names = dict.fromkeys(chain(*settings))
    axes: list[Sequence[Any]] = [strengths, [strength == inf for strength in strengths]]
    axes += [[own.get(name) for own in settings] for name in names]
    points = np.column_stack([_encode_values(values) for values in axes])
    return points[:, np.ptp(points, axis=0) > 0]


def _encode_values(values: Sequence[Any]) -> Matrix:
    """Numbers by their rank, which keeps the spacing that the user chose; the rest as 0 or 1."""
    levels = list(dict.fromkeys(values))
    ordered = all(isinstance(level, Real) for level in levels)
    rank_of = {level: rank for rank, level in enumerate(sorted(levels) if ordered else levels)}
    ranks = np.array([rank_of[value] for value in values])
    if ordered or len(levels) <= 2:
        return ranks[:, None] / max(1, len(levels) - 1)
    return np.eye(len(levels))[ranks]


def choose_next_batch(points: Matrix, means: Vector, count: int) -> list[int]:
    """The indices of the unscored points, whose `means` are NaN, with the most to be expected."""
    from sklearn.gaussian_process import GaussianProcessRegressor

    known = np.flatnonzero(~np.isnan(means)).tolist()
    targets = _standardize_scores(means[known])
    signal, noise = _fit_kernel(points[known], targets)
    surrogate = GaussianProcessRegressor(signal, alpha=noise, optimizer=None)
    for _ in range(count):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Predicted variances smaller than 0")
            mean, deviation = surrogate.fit(points[known], targets).predict(points, return_std=True)
        gains = expected_improvement(mean, deviation, mean[known].max())
        gains[known] = -inf
        # The next of the batch is chosen as if this one had scored just what is expected.
        known.append(int(gains.argmax()))
        targets = np.r_[targets, mean[known[-1]]]
    return known[-count:]


def expected_improvement(mean: Vector, deviation: Vector, best: float) -> Vector:
    """`E[f − best]₊` for a normal `f`."""
    from scipy.stats import norm

    z = (mean - best) / np.maximum(deviation, np.finfo(float).eps)
    return (mean - best) * norm.cdf(z) + deviation * norm.pdf(z)


def _standardize_scores(means: Vector) -> Vector:
    """Standardised scores, clipped at the lower quartile, so that failures do not dominate."""
    finite = means[np.isfinite(means)]
    targets = means.clip(np.quantile(finite, 0.25)) if len(finite) else np.zeros(len(means))
    return (targets - targets.mean()) / (targets.std() or 1)


def _fit_kernel(points: Matrix, targets: Vector) -> tuple[Any, float]:
    """The likeliest kernel for the signal in these scores, and the variance of their noise."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    shape = Matern(np.ones(points.shape[1]), LENGTH_SCALES, nu=2.5)
    kernel = ConstantKernel(1, (0.1, 100)) * shape + WhiteKernel(NOISE, (MIN_NOISE, 1))
    with warnings.catch_warnings():
        # A setting that has no effect ends on the bound of its length scale, as it should.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = GaussianProcessRegressor(kernel).fit(points, targets).kernel_
    return fitted.k1, fitted.k2.noise_level
