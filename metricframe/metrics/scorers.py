"""Scores that a search can maximize. Each task lists its own, and higher is better in all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from metricframe.kernel import Indices, Mask, Matrix, Pairs, Vector
from metricframe.metrics.classification import ProbabilityScores
from metricframe.metrics.clustering import purity
from metricframe.metrics.retrieval import rank_matches


@dataclass(frozen=True)
class Scorer:
    """A function of a task's outcome: one number, or one for each of its decision rules."""

    name: str
    title: str
    function: Callable[[Any], Any]
    compares_classes: bool = False
    """Whether it is undefined on held-out rows that are all of one class."""

    @classmethod
    def from_function(
        cls, name: str, title: str, function: Callable[..., float], is_weighted: bool = False
    ) -> Self:
        """Wrap a function of the outcome's `arguments`, and of its weights if `is_weighted`."""
        return cls(name, title, partial(_call_on_arguments, function, is_weighted))

    @classmethod
    def from_probabilities(
        cls, name: str, title: str, method: Callable[..., Matrix], compares_classes: bool = False
    ) -> Self:
        """Wrap a method of `ProbabilityScores`, for a `LabelOutcome`."""
        return cls(name, title, partial(_call_on_probabilities, method), compares_classes)


class LabelOutcome(NamedTuple):
    """A metric on held-out rows with class labels. A user's scorer gets the `arguments`."""

    arguments: tuple[Matrix, Indices, Matrix, Indices]
    """The embedded training rows, their labels, the embedded held-out rows, and their labels."""
    probabilities: ProbabilityScores
    seed: int

    def compute_purity(self) -> float:
        return purity(*self.arguments[2:], self.seed)


class ConstraintOutcome(NamedTuple):
    """A metric on held-out pairs or tuples."""

    arguments: tuple[Vector, Vector | Mask]
    """For pairs, their distances and labels. For tuples, the first and the second distances."""
    weights: Vector | None
    pairs: Pairs | None = None
    """For matches alone, the embedded held-out rows and their pairs."""

    def compute_ordered_fraction(self) -> float:
        near, far = self.arguments
        return float(np.average(near < far, weights=self.weights))

    def compute_reciprocal_rank(self, depth: int) -> float:
        assert self.pairs is not None
        rows, is_match = self.pairs.X, self.pairs.similar
        ranks = rank_matches(rows, self.pairs.pairs[is_match], depth)
        weights = None if self.weights is None else self.weights[is_match]
        return float(np.average((1 / ranks).mean(axis=1), weights=weights))


def _call_on_arguments(function: Callable[..., float], is_weighted: bool, outcome: Any) -> float:
    return function(*outcome.arguments, *([outcome.weights] if is_weighted else []))


def _call_on_probabilities(method: Callable[..., Matrix], outcome: LabelOutcome) -> Matrix:
    return method(outcome.probabilities)
