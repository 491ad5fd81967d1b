"""The hyperparameters of the covariance as one vector, with their Gaussian prior."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector

PRIOR_PRECISIONS = {
    "group": 0.1,
    "column": 1.0,
    "block": 2.0,
    "feature": 4.0,
    "additive_group": 0.3,
    "additive_column": 1.5,
    "additive_block": 1.5,
    "mixing": 3.0,
    "variances": 1.0,
    "likelihood": 0.0,
}
"""Finer levels have more parameters and fewer rows for each, so their priors are tighter."""
METRIC_LEVELS = ("group", "column", "block", "feature")
ADDITIVE_LEVELS = ("additive_group", "additive_column", "additive_block")
"""A feature's log scale is the sum of one parameter per level. A block is a column's features of
one group."""
METRIC_SCALE, ADDITIVE_SCALE, MIXING_SCALE = 0.87, 0.5, 2.0
"""The standard deviation of each group's total at the prior mean."""
INITIAL_MIXING = 0.03
"""Zero is a saddle point of the low-rank part."""


class Hyperparameters(NamedTuple):
    """The values that a parameter vector stands for, or the gradient in them.

    The metric is `diag(scales²) + mixingᵀ mixing`, where `mixing` is zero outside group 0.
    Gradients are in the logarithms of the scales.
    """

    scales: Vector
    mixing: Matrix
    additive_scales: Vector
    log_variances: Vector
    likelihood: Vector


class ParameterSpace:
    """The map between a parameter vector and `Hyperparameters`."""

    def __init__(self, variances: Vector, sources: Indices, groups: Indices, rank: int) -> None:
        self.sources, self.groups = sources, groups
        self.mixed = np.flatnonzero(groups == 0)
        self.rank = min(rank, len(self.mixed))
        features = np.arange(len(sources))
        blocks = sources * (groups.max() + 1) + groups
        keys = {"group": groups, "column": sources, "block": blocks, "feature": features}
        self.members: dict[str, Indices] = {}
        """For each level, each feature's index among that level's parameters."""
        for name in METRIC_LEVELS + ADDITIVE_LEVELS:
            key = keys[name.removeprefix("additive_")]
            self.members[name] = np.unique(key, return_inverse=True)[1]
        sizes = {name: int(members.max()) + 1 for name, members in self.members.items()}
        sizes |= {"mixing": self.rank * len(self.mixed), "variances": 3, "likelihood": 1}
        stops = np.cumsum(list(sizes.values()))
        self.slices = {
            name: slice(stop - size, stop)
            for (name, size), stop in zip(sizes.items(), stops, strict=True)
        }
        self.precisions = np.repeat([PRIOR_PRECISIONS[name] for name in sizes], [*sizes.values()])
        totals = np.bincount(groups, variances)[groups]
        self.units = 1 / np.sqrt(np.where(totals > 0, totals, 1))
        self._metric, self._additive = (
            np.array([self.slices[name].start + self.members[name] for name in levels])
            for levels in (METRIC_LEVELS, ADDITIVE_LEVELS)
        )
        self._mixing_units = MIXING_SCALE / 2 * self.units[self.mixed]

    def initialize(self, generator: np.random.Generator) -> Vector:
        """The prior mean, with a small random low-rank part."""
        vector = np.zeros(len(self.precisions))
        mixing = vector[self.slices["mixing"]]
        mixing += generator.normal(scale=INITIAL_MIXING, size=len(mixing))
        return vector

    def _get_mixing(self, vector: Vector) -> Matrix:
        return vector[self.slices["mixing"]].reshape(self.rank, len(self.mixed))

    def unpack(self, vector: Vector) -> Hyperparameters:
        mixing = np.zeros((self.rank, len(self.sources)))
        mixing[:, self.mixed] = self._get_mixing(vector) * self._mixing_units
        return Hyperparameters(
            METRIC_SCALE * self.units * np.exp(vector[self._metric].sum(axis=0)),
            mixing,
            ADDITIVE_SCALE * self.units * np.exp(vector[self._additive].sum(axis=0)),
            vector[self.slices["variances"]],
            vector[self.slices["likelihood"]],
        )

    def pack_gradient(self, gradient: Hyperparameters) -> Vector:
        """The chain rule through `unpack`."""
        vector = np.zeros(len(self.precisions))
        np.add.at(vector, self._metric, np.broadcast_to(gradient.scales, self._metric.shape))
        additive = np.broadcast_to(gradient.additive_scales, self._additive.shape)
        np.add.at(vector, self._additive, additive)
        vector[self.slices["mixing"]] = (
            gradient.mixing[:, self.mixed] * self._mixing_units
        ).ravel()
        vector[self.slices["variances"]] = gradient.log_variances
        vector[self.slices["likelihood"]] = gradient.likelihood
        return vector

    def build_factor(self, vector: Vector) -> Matrix:
        """The diagonal rows of the factor, then the low-rank rows."""
        values = self.unpack(vector)
        return np.vstack([np.diag(values.scales), values.mixing])

    def pull_back(self, vector: Vector, factor_gradient: Matrix) -> Vector:
        """The chain rule through `build_factor`."""
        scales = self.unpack(vector).scales
        mixing, zero = factor_gradient[len(scales) :], np.zeros(1)
        diagonal = factor_gradient.diagonal() * scales
        return self.pack_gradient(Hyperparameters(diagonal, mixing, zero, zero, zero))

    def match_diagonal(self, vector: Vector, factor: Matrix) -> Vector:
        """`vector`, changed so that its metric has about the diagonal of `factorᵀ factor`."""
        norms = np.linalg.norm(factor, axis=0)
        ratios = norms / np.linalg.norm(self.build_factor(vector), axis=0)
        shifts, vector = np.log(ratios.clip(1e-2 * ratios.max() or 1)), vector.copy()
        for name in METRIC_LEVELS:
            members = self.members[name]
            means = np.bincount(members, shifts) / np.bincount(members)
            vector[self.slices[name]] += means
            shifts -= means[members]
        return vector

    def export(self, vector: Vector) -> dict[str, Any]:
        """The parameters by feature, from which `restore` can start a fit on other features."""
        levels = np.vstack([vector[self._metric], vector[self._additive]])
        mixing = np.zeros((self.rank, len(self.sources)))
        mixing[:, self.mixed] = self._get_mixing(vector)
        return {
            "feature_sources": self.sources,
            "feature_groups": self.groups,
            "feature_parameters": np.vstack([levels, mixing]),
            "global_parameters": vector[self.slices["variances"].start :],
        }

    def restore(self, vector: Vector, state: Mapping[str, Any]) -> Vector:
        """`vector`, with the values in `state` for each block that both have.

        Within a block, a feature takes the values of the one at the same relative position.
        """
        vector, stored = vector.copy(), state["feature_parameters"]
        vector[self.slices["variances"].start :] = state["global_parameters"]
        mixing = self._get_mixing(vector)
        indices = np.vstack([self._metric, self._additive])
        for block in range(self.members["block"].max() + 1):
            own = np.flatnonzero(self.members["block"] == block)
            source, group = self.sources[own[0]], self.groups[own[0]]
            is_same = (state["feature_sources"] == source) & (state["feature_groups"] == group)
            if count := is_same.sum():
                positions = ((np.arange(len(own)) + 0.5) * count / len(own)).astype(int)
                values = stored[:, np.flatnonzero(is_same)[positions]]
                vector[indices[:, own]] = values[: len(indices)]
                if group == 0:
                    rows = values[len(indices) :][: self.rank]
                    mixing[: len(rows), np.searchsorted(self.mixed, own)] = rows
        return vector
