"""The marginal likelihood as a term: its value on fixed blocks, and its mini-batch runs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from metricframe.gaussian_process import (
    BatchCovariance,
    ClassTargets,
    RegressionTargets,
    Sites,
    encode_observations,
)
from metricframe.geometry import FactorTerm
from metricframe.kernel import Amounts, Indices, Labels, Matrix, Vector
from metricframe_plugins.losses.marginal_likelihood.parameters import ParameterSpace
from metricframe_plugins.losses.marginal_likelihood.run import MiniBatchRun

MAX_EVALUATED_ROWS = 768
"""The deterministic value is that of a fixed sample of this many rows."""


class MarginalLikelihoodTerm(FactorTerm):
    """It keeps the parameters beside the metric: they change only when a run finishes."""

    least_size = 0.5

    def __init__(self, data: Labels | Amounts, rank: int, batch_size: int) -> None:
        self.data, self.rank, self.batch_size = data, rank, batch_size
        self.is_fitted = False
        self.resumed_state: Mapping[str, Any] = {}

    @cached_property
    def X(self) -> Matrix:
        return self.data.X - self.data.X.mean(axis=0)

    @cached_property
    def space(self) -> ParameterSpace:
        width = self.X.shape[1]
        sources = np.arange(width) if self.data.sources is None else self.data.sources
        groups = self.data.feature_groups
        groups = np.zeros(width, np.intp) if groups is None else groups
        variances = np.einsum("ij,ij->j", self.X, self.X) / len(self.X)
        return ParameterSpace(variances, sources, groups, self.rank)

    @cached_property
    def parameters(self) -> Vector:
        return self.space.initialize(np.random.default_rng(self.data.seed))

    @cached_property
    def observations(self) -> RegressionTargets | ClassTargets:
        return encode_observations(self.data, self.resumed_state)

    def start(self) -> Matrix:
        return self._start

    @cached_property
    def _start(self) -> Matrix:
        return np.linalg.qr(self.space.build_factor(self.parameters), mode="r")

    def scatter(self) -> Matrix:
        return 2 * self.X.T @ self.X / len(self.X)

    def resume(self, state: Mapping[str, Any]) -> None:
        if "feature_parameters" in state:
            self.parameters = self.space.restore(self.parameters, state)
            self.resumed_state = state

    def fitted_state(self, factor: Matrix) -> dict[str, Any]:
        if not self.is_fitted:
            return {}
        values = self.space.unpack(self.parameters)
        return {
            "signal_variances": self.observations.build_kernel(values.log_variances).variances,
            "additive_scales": self.observations.amplitude * values.additive_scales,
            **self.observations.describe(values.likelihood[0]),
            **self.space.export(self.parameters),
        }

    def start_run(self, start: Matrix) -> MiniBatchRun:
        own = self.space.build_factor(self.parameters)
        is_own = np.allclose(np.square(start).sum(axis=0), np.square(own).sum(axis=0))
        initial = self.parameters if is_own else self.space.match_diagonal(self.parameters, start)
        is_warm = self.is_fitted or bool(self.resumed_state)
        return MiniBatchRun(
            self.X,
            self.observations,
            self.space,
            initial,
            self.accept_parameters,
            self.batch_size,
            is_warm,
            self.data.seed,
        )

    def accept_parameters(self, parameters: Vector) -> None:
        """Keep the solution of a run."""
        self.parameters, self.is_fitted = parameters, True
        for name in "_blocks", "_start":
            vars(self).pop(name, None)

    def on_factor(self, factor: Matrix) -> tuple[float, Matrix]:
        value, gradient = 0.0, np.zeros((factor.shape[1], factor.shape[1]))
        for rows, sites, multiplicity, normalizer in self._blocks:
            batch = self._build_block(rows, factor).differentiate(sites, multiplicity)
            value += batch.value + normalizer
            gradient += self.X[rows].T @ batch.laplacian @ self.X[rows]
        return value / len(self._blocks), gradient / len(self._blocks)

    def _build_block(self, rows: Indices, factor: Matrix) -> BatchCovariance:
        values, X = self.space.unpack(self.parameters), self.X[rows]
        additive = X * (self.observations.amplitude * values.additive_scales)
        return BatchCovariance(
            self.observations.build_kernel(values.log_variances), X @ factor.T, additive
        )

    @cached_property
    def _blocks(self) -> list[tuple[Indices, Sites, float, float]]:
        """Fixed blocks of rows, with their sites at the current parameters."""
        sample = np.random.default_rng(self.data.seed).permutation(len(self.X))[:MAX_EVALUATED_ROWS]
        observations, factor = self.observations, self.space.build_factor(self.parameters)
        likelihood = observations.build_likelihood(self.parameters[-1])
        blocks: list[tuple[Indices, Sites, float, float]] = []
        for rows in np.array_split(sample, -(-len(sample) // self.batch_size)):
            observed = observations.targets[rows], observations.weights[rows]
            start, covariance = (
                likelihood.get_prior_cavity(observed[0]),
                self._build_block(rows, factor),
            )
            sites, cavity = covariance.propagate(
                likelihood, *observed, start, likelihood.sweep_count
            )
            normalizer = likelihood.compute_normalizer(
                *observed, sites, covariance.compute_cavity(sites)
            )
            blocks.append((rows, sites, likelihood.count_outputs(observed[0], cavity), normalizer))
        return blocks
