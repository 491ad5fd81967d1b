"""Prediction by a weighted average over the neighbors in the reference set."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from math import inf
from typing import Any, ClassVar, Self

import numpy as np

from metricframe.geometry import chunks
from metricframe.kernel import Indices, Matrix, SettingError, check_integer, check_number
from metricframe.neighbors.averaging import Neighbors
from metricframe.neighbors.index import ExactIndex
from metricframe.neighbors.index.exact import MAX_DIRECT_QUERY_COUNT
from metricframe.neighbors.kriging import compute_kriging_fractions
from metricframe.neighbors.reference_set import ReferenceSet, SampleRemoval, sum_by_class
from metricframe.neighbors.weighting import (
    GaussianWeighting,
    KrigingWeighting,
    NearestWeighting,
    WeightedTargets,
    Weighting,
    compute_squared_radius,
    smooth_probabilities,
)
from metricframe.predictors.base import Prediction, Predictor, Query
from metricframe.predictors.intervals import Forecast, IntervalModel, select_calibration_samples

TRUNCATION_FACTOR, TRUNCATION_BOUNDS = 4, (256, 2048)
"""With an approximate index, a Gaussian weighting covers this multiple of its effective size."""
KERNEL_COST, SELECTION_COST = 30, 5000
"""Of weighting a scanned sample and of finding a neighbor, relative to scanning one value."""
BLOCK_SIZE = 1 << 20
"""The number of neighbors that are held in memory at once."""
SIZE_QUERY_COUNT = 64
"""The number of samples on which the effective size of a Gaussian weighting is measured."""
MAX_KRIGED_COUNT = 256
"""Kriging takes time in proportion to the cube of the neighbor count."""
WEIGHTING_KEYS = (
    {"bandwidth"},
    {"n_neighbors"},
    {"n_neighbors", "radius"},
    {"n_neighbors", "exponent"},
)
"""The forms of the `weighting` parameter, apart from its `"smoothing"`."""


@dataclass(eq=False)
class NeighborPredictor(Predictor):
    """It has no state per sample, so edits of the reference set need no update."""

    name: ClassVar[str] = "neighbors"
    allows_float16: ClassVar[bool] = True

    weighting: Weighting
    neighbor_count: int
    """For Gaussian weighting: the median number of samples with over 5% of the largest weight."""
    smoothing: float = 0.0
    """The fraction of each class probability that comes from the base rates."""
    optimism: float = 1.0
    _intervals: list[IntervalModel] | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_parameter(cls, parameter: Mapping[str, Any], reference_set: ReferenceSet) -> Self:
        """Create it from the `weighting` parameter, whose lengths are relative to the embedding."""
        vectors = reference_set.index.get_vectors()
        weighting = _parse_weighting(parameter).rescale(compute_squared_radius(vectors) ** 0.5)
        queries = vectors[:: 1 + len(vectors) // SIZE_QUERY_COUNT]
        neighbor_count = Neighbors(vectors, queries).estimate_size(weighting)
        return cls(weighting, neighbor_count, float(parameter.get("smoothing", 0)))

    def predict(self, reference_set: ReferenceSet, query: Query) -> Matrix:
        index, queries = reference_set.prepare_index(), query.embedding
        if not isinstance(self.weighting, GaussianWeighting):
            count, recall_depth = self.weighting.n_neighbors + 1, None
        elif not isinstance(index, ExactIndex):
            count = int(np.clip(TRUNCATION_FACTOR * self.neighbor_count, *TRUNCATION_BOUNDS))
            recall_depth = min(self.neighbor_count, TRUNCATION_BOUNDS[0])
            scan_cost = len(reference_set) * (queries.shape[1] + KERNEL_COST)
            if len(queries) > MAX_DIRECT_QUERY_COUNT and scan_cost < SELECTION_COST * count:
                return self._average_all(reference_set, Neighbors(index.get_vectors(), queries))
        elif index.searches_directly(queries):
            count, recall_depth = len(reference_set), None
        else:
            return self._average_all(reference_set, Neighbors(index.vectors, queries))
        return np.concatenate(
            [
                self._average_found(
                    reference_set, queries[rows], *index.search(queries[rows], count, recall_depth)
                )
                for rows in chunks(len(queries), 1 + BLOCK_SIZE // count)
            ]
        )

    def predict_interval(
        self, reference_set: ReferenceSet, query: Query, coverage: float
    ) -> Matrix:
        if self._intervals is None:
            samples = select_calibration_samples(len(reference_set))
            centers = self.predict_leave_one_out(reference_set, samples).mean
            residuals = reference_set.targets[samples].reshape(centers.shape) - centers
            embedding = reference_set.index.get_vectors(samples)
            counts = reference_set.counts[samples]
            self._intervals = [
                IntervalModel.fit(Forecast(embedding, center), self.optimism * each, counts)
                for center, each in zip(centers.T, residuals.T, strict=True)
            ]
        pairs = zip(self._intervals, self.predict(reference_set, query).T, strict=True)
        bounds = [model.predict(Forecast(query.embedding, each), coverage) for model, each in pairs]
        return np.stack(bounds, axis=1)

    def predict_leave_one_out(
        self, reference_set: ReferenceSet, samples: Indices, groups: Indices | None = None
    ) -> Prediction:
        vectors = reference_set.index.get_vectors()
        groups = np.arange(len(vectors)) if groups is None else groups
        neighbors = Neighbors(vectors, vectors[samples], (groups[samples], groups))
        return Prediction(self._average_all(reference_set, neighbors))

    def add(self, reference_set: ReferenceSet, added: Query) -> None:
        self._intervals = None

    def remove(self, reference_set: ReferenceSet, removal: SampleRemoval) -> None:
        self._intervals = None

    def renumber_classes(self, new_indices: Indices, class_count: int) -> None:
        pass

    def get_neighbor_count(self) -> int:
        return self.neighbor_count

    def validate(self) -> None:
        """Check the values that were read from a model file."""
        check_weighting(describe_weighting(self.weighting, self.smoothing))

    def _average_found(
        self, reference_set: ReferenceSet, queries: Matrix, distances: Matrix, samples: Indices
    ) -> Matrix:
        """Average over the results of a search, in time independent of the reference set's size."""
        if isinstance(self.weighting, KrigingWeighting):
            fractions = _krige_neighbors(self.weighting, reference_set, queries, samples)
            return smooth_probabilities(fractions, self.smoothing, reference_set.base_rates)
        weights = self.weighting.compute_kernel(distances) * reference_set.weights[samples]
        weights /= weights.sum(axis=1, keepdims=True)
        targets = reference_set.targets[samples]
        if reference_set.class_counts is None:
            return np.einsum("qk,qko->qo", weights, targets.reshape(*samples.shape, -1))
        class_count = len(reference_set.class_counts)
        bins = targets.astype(np.intp) + class_count * np.arange(len(samples))[:, None]
        fractions = sum_by_class(bins.ravel(), weights.ravel(), class_count * len(samples))
        fractions = fractions.reshape(-1, class_count)
        return smooth_probabilities(fractions, self.smoothing, reference_set.base_rates)

    def _average_all(self, reference_set: ReferenceSet, neighbors: Neighbors) -> Matrix:
        """Average by a scan of every sample."""
        targets, weights = reference_set.targets, reference_set.weights
        if reference_set.class_counts is not None:
            labels = WeightedTargets(
                targets.astype(np.intp), weights, len(reference_set.class_counts)
            )
            fractions = neighbors.compute_averages([self.weighting], labels)[0].astype(float)
            return smooth_probabilities(fractions, self.smoothing, reference_set.base_rates)
        outputs = WeightedTargets.from_regression_targets(targets.astype(float), weights)
        return outputs.restore_units(neighbors.compute_averages([self.weighting], outputs)[0])


def _krige_neighbors(
    weighting: KrigingWeighting, reference_set: ReferenceSet, queries: Matrix, samples: Indices
) -> Matrix:
    """Return class fractions. Only the samples found are converted to float32."""
    assert reference_set.class_counts is not None
    fractions = np.empty((len(queries), len(reference_set.class_counts)))
    for rows in chunks(len(queries), 1 + BLOCK_SIZE // (samples.shape[1] * queries.shape[1])):
        used, indices = np.unique(samples[rows], return_inverse=True)
        labels = reference_set.targets[used].astype(np.intp)
        vectors = reference_set.index.get_vectors(used)
        targets = WeightedTargets(labels, reference_set.weights[used], fractions.shape[1])
        fractions[rows] = compute_kriging_fractions(
            [weighting], vectors, queries[rows], indices, targets
        )[0]
    return fractions


def describe_weighting(weighting: Weighting, smoothing: float) -> dict[str, float]:
    """Return the value of the `weighting` parameter that stands for these settings."""
    return asdict(weighting) | {"smoothing": smoothing}


def check_weighting(
    parameter: Any, n_neighbors: int | str = "auto", has_classes: bool = True
) -> None:
    """Validate the `weighting` parameter, which must agree with an integer `n_neighbors`."""
    if isinstance(parameter, str) and parameter == "auto":
        return
    keys = parameter.keys() - {"smoothing"} if isinstance(parameter, Mapping) else None
    if keys not in WEIGHTING_KEYS:
        raise SettingError(
            "weighting must be 'auto', or a dict with 'bandwidth' or with 'n_neighbors' and an "
            f"optional 'radius' or 'exponent', and an optional 'smoothing'; got {parameter!r}."
        )
    check_integer("weighting['n_neighbors']", parameter.get("n_neighbors", 1))
    check_number("weighting['radius']", parameter.get("radius", inf), 0, inf, "(]")
    check_number("weighting['bandwidth']", parameter.get("bandwidth", 1), 0, inf, "()")
    check_number("weighting['exponent']", parameter.get("exponent", 1), 0, inf, "()")
    check_number("weighting['smoothing']", parameter.get("smoothing", 0), 0, 1, "[]")
    if "exponent" in parameter and not has_classes:
        raise SettingError("weighting['exponent'] selects kriging, which takes class labels only.")
    if "exponent" in parameter:
        check_number(
            "weighting['n_neighbors']", parameter["n_neighbors"], 1, MAX_KRIGED_COUNT, "[]"
        )
    if n_neighbors not in ("auto", parameter.get("n_neighbors")):
        raise SettingError(f"weighting={parameter!r} contradicts n_neighbors={n_neighbors}.")


def get_bandwidth(predictor: Predictor) -> float | None:
    """Return the bandwidth, if `predictor` is a Gaussian weighting of neighbors."""
    if isinstance(predictor, NeighborPredictor) and isinstance(
        predictor.weighting, GaussianWeighting
    ):
        return predictor.weighting.bandwidth
    return None


def _parse_weighting(parameter: Mapping[str, Any]) -> Weighting:
    if "bandwidth" in parameter:
        return GaussianWeighting(float(parameter["bandwidth"]))
    if "exponent" in parameter:
        return KrigingWeighting(int(parameter["n_neighbors"]), float(parameter["exponent"]))
    return NearestWeighting(int(parameter["n_neighbors"]), float(parameter.get("radius", inf)))
