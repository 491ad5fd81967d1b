"""Weighted averages over neighbors: class fractions, or mean regression targets."""

from collections.abc import Callable, Sequence
from math import inf, log
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from metricframe.geometry import chunks, compiled, nearest
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.neighbors.kriging import compute_kriging_fractions
from metricframe.neighbors.weighting import (
    CUTOFF_FACTOR,
    CUTOFF_OFFSET,
    GaussianWeighting,
    KrigingWeighting,
    NearestWeighting,
    WeightedTargets,
    Weighting,
    compute_squared_radius,
    to_float32,
)

NEIGHBOR_COUNTS = (1, 2, 3, 5, 8, 12, 18, 27, 40)
"""The candidate numbers of neighbors, each about 1.5 times the last."""
BANDWIDTH_GRID = tuple(0.5 / 3**step for step in range(6))
"""The candidate Gaussian bandwidths, as fractions of the rows' median squared length.

Each is a third of the last, so cubing one kernel gives the next without another exponential.
"""
RADIUS_FACTOR = 2.5
"""A nearest-neighbor weighting spans at most this multiple of its median span of distances.

A wider span would only let distant samples outweigh a small, well separated class.
"""
MIN_KERNEL = 1e-12
"""Smaller weights change nothing, and their cubes would be slow subnormal numbers."""
MIN_EXPONENT = log(MIN_KERNEL)
KRIGING_WEIGHTINGS = tuple(KrigingWeighting(32, exponent) for exponent in (4.0, 2.7, 1.9, 1.3))
"""The candidates. They share one linear system per query, and more neighbors gained little."""
SCAN_BUDGET = 1 << 32
"""Queries times reference values, which take about a sixth of a second."""
KERNEL_ENTRIES = 1 << 16
"""The Gaussian weights that are computed at once, so that they stay in a core's cache."""


def limit_query_count(query_count: int, reference: Matrix) -> int:
    """Reduce a sample of queries, by at most half, where scanning `reference` is costly."""
    return int(np.clip(SCAN_BUDGET // max(1, reference.size), query_count // 2, query_count))


class Neighbors:
    """The distances from queries to reference samples, shared by any number of weightings.

    With `groups`, those of the queries and those of the samples, a query ignores its own group.
    """

    def __init__(
        self, reference: Matrix, queries: Matrix, groups: tuple[Indices, Indices] | None = None
    ) -> None:
        self.reference, self.queries = to_float32(reference), to_float32(queries)
        self.groups = groups
        self._nearest: tuple[Matrix, Indices] | None = None

    def find_nearest(self, count: int) -> tuple[Matrix, Indices]:
        """Return the distances (not squared) to at least `count` samples, and their indices."""
        if self._nearest is None or not self._has_nearest(count):
            squared, samples = nearest(self.reference, count, self.queries, self.groups)
            self._nearest = np.sqrt(squared), samples
        return self._nearest

    def average_candidates(
        self,
        targets: WeightedTargets,
        sizes: Sequence[int],
        gaussian: bool = False,
        kriging: bool = False,
    ) -> tuple[list[Weighting], Matrix]:
        """Return the candidate weightings, narrowest first within each type, and their averages."""
        gaussians: list[Weighting] = []
        if gaussian:
            unit = compute_squared_radius(self.reference)
            gaussians += [GaussianWeighting(unit * each) for each in reversed(BANDWIDTH_GRID)]
        gaussian_averages = self.compute_averages(gaussians, targets, max(sizes) + 1)
        distances = self.find_nearest(max(sizes) + 1)[0]
        cutoffs = distances[:, np.minimum(sizes, distances.shape[1] - 1)]
        with np.errstate(invalid="ignore"):  # A query may have no sample outside its own group.
            spans = np.nan_to_num(cutoffs - distances[:, :1], nan=0, posinf=0)
        radii = RADIUS_FACTOR * np.median(spans, axis=0)
        truncated: list[Weighting] = [
            NearestWeighting(size, float(radius) or inf)
            for size, radius in zip(sizes, radii, strict=True)
        ]
        kriged = KRIGING_WEIGHTINGS if kriging else ()
        averages = [
            self.compute_averages(truncated, targets),
            gaussian_averages,
            self.compute_averages(kriged, targets),
        ]
        return [*truncated, *gaussians, *kriged], np.concatenate(averages)

    def compute_averages(
        self, weightings: Sequence[Weighting], targets: WeightedTargets, cached_count: int = 1
    ) -> Matrix:
        """Return averages by weighting, query and class, for consecutive candidates of one type.

        A scan of all samples also finds the nearest `cached_count`, which saves a second scan.
        """
        averages = np.zeros((len(weightings), len(self.queries), targets.n_classes), np.float32)
        has_outputs = targets.standardized is not None and targets.standardized.ndim > 1
        candidates: Any = weightings
        match weightings[0] if weightings else None:
            case NearestWeighting() if has_outputs:
                self._average_nearest_outputs(candidates, targets, averages)
            case NearestWeighting():
                self._average_nearest(candidates, targets, averages)
            case GaussianWeighting() if has_outputs:
                self._average_gaussian_outputs(candidates, targets, averages, cached_count)
            case GaussianWeighting():
                self._average_gaussian(candidates[-1], targets, averages[::-1], cached_count)
            case KrigingWeighting(n_neighbors=count):
                distances, samples = self.find_nearest(count + 1)
                samples = np.where(np.isfinite(distances), samples, -1)[:, : count + 1]
                neighborhoods = self.reference, self.queries, samples
                return compute_kriging_fractions(candidates, *neighborhoods, targets)
        return averages

    def estimate_size(self, weighting: Weighting) -> int:
        """Return the typical number of neighbors: for a Gaussian, with 5% of the largest weight."""
        if not isinstance(weighting, GaussianWeighting):
            return min(weighting.n_neighbors, len(self.reference))
        sizes = np.empty(len(self.queries))

        def count_neighbors(rows: slice, exponents: Matrix) -> None:
            sizes[rows] = (exponents > log(0.05)).sum(axis=1)

        self._scan_exponents(count_neighbors, weighting.bandwidth)
        return int(np.median(sizes))

    def _average_nearest(
        self, weightings: Sequence[NearestWeighting], targets: WeightedTargets, out: Matrix
    ) -> None:
        distances, samples = self.find_nearest(max(each.n_neighbors for each in weightings) + 1)
        gathered = targets.labels[samples], targets.weights[samples], targets.values[samples]
        for weighting, averages in zip(weightings, out, strict=True):
            _add_nearest(distances, *gathered, weighting.n_neighbors, weighting.radius, averages)

    def _average_nearest_outputs(
        self, weightings: Sequence[NearestWeighting], targets: WeightedTargets, out: Matrix
    ) -> None:
        """Average several outputs at once, by a matrix product for each weighting."""
        found = self.find_nearest(max(each.n_neighbors for each in weightings) + 1)
        values = _append_weights(targets)
        for weighting, averages in zip(weightings, out, strict=True):
            count = weighting.n_neighbors + 1
            distances, samples = found[0][:, :count], found[1][:, :count]
            is_found = np.isfinite(distances)  # The others are in the query's own group.
            distances = np.maximum.accumulate(np.where(is_found, distances, 0), 1).astype(float)
            kernel = weighting.compute_kernel(distances) * is_found
            starts = np.arange(len(samples) + 1) * samples.shape[1]
            sparse = csr_array(
                (kernel.ravel(), samples.ravel(), starts), (len(kernel), len(values))
            )
            averages[:] = _divide_by_weights(sparse @ values)

    def _average_gaussian_outputs(
        self,
        weightings: Sequence[GaussianWeighting],
        targets: WeightedTargets,
        out: Matrix,
        cached_count: int,
    ) -> None:
        values, widest = _append_weights(targets), weightings[-1].bandwidth

        def fill_block(rows: slice, exponents: Matrix) -> None:
            for weighting, averages in zip(weightings, out, strict=True):
                scaled = (exponents * (widest / weighting.bandwidth)).clip(MIN_EXPONENT)
                averages[rows] = _divide_by_weights(np.exp(scaled) @ values)

        self._scan_exponents(fill_block, widest, cached_count)

    def _average_gaussian(
        self, widest: GaussianWeighting, targets: WeightedTargets, out: Matrix, cached_count: int
    ) -> None:
        """Fill `out` for the `widest` bandwidth, then for a third of it, and so on."""
        order = np.argsort(targets.labels, kind="stable")
        ends = np.bincount(targets.labels, minlength=targets.n_classes).cumsum()
        weights, values = (
            (each[order] / targets.weights.mean()).astype(np.float32)
            for each in (targets.weights, targets.values)
        )

        def fill_block(rows: slice, exponents: Matrix) -> None:
            averages = np.empty(out[:, rows].shape, np.float32)
            _add_powers(np.exp(exponents, out=exponents), weights, values, ends, averages)
            out[:, rows] = averages

        self._scan_exponents(fill_block, widest.bandwidth, cached_count, order)

    def _scan_exponents(
        self,
        visit: Callable[[slice, Matrix], None],
        bandwidth: float,
        cached_count: int = 1,
        order: Indices | None = None,
    ) -> None:
        """Call `visit` with blocks of queries and their log weights, for the samples in `order`."""
        columns = (np.arange(len(self.reference)) if order is None else order).astype(np.uint32)

        def visit_band(rows: slice, squared: Matrix, minima: Vector) -> None:
            for part in chunks(len(squared), 1 + KERNEL_ENTRIES // len(columns)):
                exponents = _gather_exponents(squared[part], minima[part], columns, bandwidth)
                visit(slice(rows.start + part.start, rows.start + part.stop), exponents)

        count = 1 if self._has_nearest(cached_count) else cached_count
        squared, samples = nearest(self.reference, count, self.queries, self.groups, visit_band)
        if not self._has_nearest(count):
            self._nearest = np.sqrt(squared), samples

    def _has_nearest(self, count: int) -> bool:
        found_count = -1 if self._nearest is None else self._nearest[1].shape[1]
        return found_count >= min(count, len(self.reference))


def _append_weights(targets: WeightedTargets) -> Matrix:
    """Return each sample's weighted outputs, and then its weight."""
    assert targets.standardized is not None
    weights = targets.weights / targets.weights.mean()
    values = np.c_[targets.standardized, np.ones(len(weights))] * weights[:, None]
    return np.ascontiguousarray(values, np.float32)


def _divide_by_weights(totals: Matrix) -> Matrix:
    return totals[:, :-1] / np.where(totals[:, -1:] > 0, totals[:, -1:], 1)


@compiled
def _gather_exponents(squared: Matrix, minima: Vector, order: Indices, bandwidth: float) -> Matrix:
    """Return `(minimum − squared) / bandwidth`, from `MIN_EXPONENT` up, with columns in `order`."""
    exponents = np.empty(squared.shape, np.float32)
    factor, lower_bound = np.float32(1 / bandwidth), np.float32(MIN_EXPONENT)
    for query in range(len(squared)):
        line, minimum = exponents[query], minima[query]
        for c in range(len(order)):
            line[c] = squared[query, order[c]]
        for c in range(len(line)):
            exponent = (minimum - line[c]) * factor  # NaN if every sample is in the query's group.
            line[c] = exponent if exponent > lower_bound else lower_bound
    return exponents


@compiled
def _add_nearest(
    distances: Matrix,
    labels: Indices,
    weights: Matrix,
    values: Matrix,
    size: int,
    radius: float,
    out: Matrix,
) -> None:
    """Average by `NearestWeighting.compute_kernel`, skipping infinite distances."""
    for query in range(len(distances)):
        row = distances[query]
        last = min(size, len(row) - 1)
        while last >= 0 and row[last] == np.inf:
            last -= 1
        if last < 0:
            continue
        cutoff = min(row[last], row[0] + radius) * CUTOFF_FACTOR + CUTOFF_OFFSET
        total = 0.0
        for rank in range(last + 1):
            total += max(cutoff - row[rank], 0.0) * weights[query, rank]
        for rank in range(last + 1):
            out[query, labels[query, rank]] += (
                max(cutoff - row[rank], 0.0) * values[query, rank] / total
            )


@compiled
def _add_powers(
    kernel: Matrix, weights: Vector, values: Vector, ends: Indices, out: Matrix
) -> None:
    """Fill `out[p]` with the averages under the kernel cubed `p` times. Columns are by class."""
    lower_bound = np.float32(MIN_KERNEL)
    for query in range(len(kernel)):
        for power in range(len(out)):
            start, total = 0, np.float32(0)
            for label in range(len(ends)):
                line = kernel[query, start : ends[label]]
                own_weights, own_values = weights[start:], values[start:]
                weight = value = np.float32(0)
                for c in range(len(line)):
                    weight += line[c] * own_weights[c]
                    value += line[c] * own_values[c]
                    line[c] = max(line[c] * line[c] * line[c], lower_bound)
                out[power, query, label] = value
                start, total = ends[label], total + weight
            for label in range(len(ends)):
                out[power, query, label] /= total
