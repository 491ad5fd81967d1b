"""Class probabilities from a Gaussian process on each query's nearest samples.

A weighted average counts a cluster of similar neighbors once for each of them. Kriging accounts for
their correlation, so that together they have little more weight than one of them.
"""

from collections.abc import Sequence

import numpy as np

from metricframe.geometry import chunks, compiled, in_threads
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.neighbors.weighting import (
    CUTOFF_FACTOR,
    CUTOFF_OFFSET,
    KrigingWeighting,
    WeightedTargets,
)

NOISE = 0.05
"""The noise variance of a neighbor of mean weight that equals the query. The kernel's is 1."""
MIN_PRECISION = 1e-12
"""Relative to the mean. It keeps the noise of a neighbor of negligible weight finite."""
BLOCK_ROWS = 128
"""The queries whose covariance matrices are in memory at once."""


def compute_kriging_fractions(
    weightings: Sequence[KrigingWeighting],
    reference: Matrix,
    queries: Matrix,
    samples: Indices,
    targets: WeightedTargets,
) -> Matrix:
    """Return class fractions by weighting, query and class.

    `samples` are each query's nearest rows of `reference`, with one more than is to be weighted.
    An index of −1 is padding.
    """
    fractions = np.zeros((len(weightings), len(queries), targets.n_classes), np.float32)
    exponents = np.array([each.exponent for each in weightings], float)
    reference, queries = np.ascontiguousarray(reference), np.ascontiguousarray(queries)
    count, width = samples.shape[1], reference.shape[1]

    def fill_block(rows: slice) -> None:
        indices = np.ascontiguousarray(samples[rows], np.intp)
        systems = np.empty((len(indices), count, count + 1), np.float32)
        buffers = (np.zeros((count + 2, size), np.float32) for size in (width, count + 2))
        _measure_neighborhoods(reference, queries[rows], indices, *buffers, systems)
        tapers = (indices >= 0) * (1 - np.square(systems[..., -1], dtype=float))
        precisions = (tapers * targets.weights[indices]).clip(np.finfo(float).tiny)
        means = precisions.sum(axis=1) / tapers.sum(axis=1).clip(np.finfo(float).eps)
        noise = NOISE / (precisions / means[:, None]).clip(MIN_PRECISION)
        _solve_systems(np.exp(systems, out=systems), noise)
        weights, labels = systems[..., -1] * (indices >= 0), targets.labels[indices].astype(np.intp)
        out = np.zeros((len(exponents), len(indices), targets.n_classes), np.float32)
        _sharpen_totals(weights, labels, exponents, np.zeros(targets.n_classes), out)
        fractions[:, rows] = out

    in_threads(fill_block, chunks(len(queries), BLOCK_ROWS))
    return fractions


@compiled
def _measure_neighborhoods(
    reference: Matrix,
    queries: Matrix,
    samples: Indices,
    offsets: Matrix,
    products: Matrix,
    out: Matrix,
) -> None:
    """Write `−distance / cutoff` among each query's samples and, in a last column, to the query.

    `offsets` and `products` are buffers, with two more rows than a query has samples.
    """
    count = samples.shape[1]
    for query in range(len(queries)):
        for i in range(count):
            row = reference[samples[query, i]] if samples[query, i] >= 0 else queries[query]
            for c in range(len(row)):
                offsets[i, c] = row[c] - queries[query, c]
        _multiply_rows(offsets, products)
        norms, largest = products[count], np.float32(0)
        for i in range(count):
            norms[i] = products[i, i]
            largest = norms[i] if norms[i] > largest else largest
        unit = np.float32(1 / (largest * CUTOFF_FACTOR * CUTOFF_FACTOR + CUTOFF_OFFSET))
        for i in range(count):
            line = out[query, i]
            for j in range(count):
                squared = (norms[i] + norms[j] - np.float32(2) * products[i, j]) * unit
                line[j] = -np.sqrt(squared if squared > 0 else np.float32(0))
            line[count] = -np.sqrt(norms[i] * unit)


@compiled
def _multiply_rows(rows: Matrix, out: Matrix) -> None:
    """Write `rows @ rows.T`, but for up to two last rows. At this size BLAS takes twice as long."""
    for i in range(0, len(rows) - 2, 3):
        for j in range(i, len(rows) - 2, 3):
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = np.float32(0)
            for k in range(rows.shape[1]):
                a, b, c = rows[i, k], rows[i + 1, k], rows[i + 2, k]
                x0, x1, x2 = rows[j, k], rows[j + 1, k], rows[j + 2, k]
                a0, a1, a2 = a0 + a * x0, a1 + a * x1, a2 + a * x2
                b0, b1, b2 = b0 + b * x0, b1 + b * x1, b2 + b * x2
                c0, c1, c2 = c0 + c * x0, c1 + c * x1, c2 + c * x2
            totals = a0, a1, a2, b0, b1, b2, c0, c1, c2
            for k in range(9):
                out[i + k // 3, j + k % 3] = out[j + k % 3, i + k // 3] = totals[k]


@compiled
def _solve_systems(systems: Matrix, noise: Matrix) -> None:
    """Add `noise` to each augmented system's diagonal, and solve it into its last column."""
    count = systems.shape[1]
    for query in range(len(systems)):
        system = systems[query]
        for i in range(count):
            pivot_row = system[i]
            pivot_row[i] += noise[query, i]
            for j in range(i + 1, count):
                row, factor = system[j], pivot_row[j] / pivot_row[i]
                for c in range(count + 1):
                    row[c] -= factor * pivot_row[c]
        for i in range(count - 1, -1, -1):
            remainder = system[i, count]
            for j in range(i + 1, count):
                remainder -= system[i, j] * system[j, count]
            system[i, count] = remainder / system[i, i]


@compiled
def _sharpen_totals(
    weights: Matrix, labels: Indices, exponents: Vector, totals: Vector, out: Matrix
) -> None:
    """Fill `out[e]` with the positive class totals to the power `exponents[e]`, normalized.

    `totals` is a buffer of zeros, with an entry per class. `weights` and `labels` are overwritten.
    """
    for query in range(len(weights)):
        values, classes = weights[query], labels[query]
        for i in range(len(classes)):
            totals[classes[i]] += values[i]
        count, largest = 0, 0.0
        for i in range(len(classes)):
            total, totals[classes[i]] = totals[classes[i]], 0
            if total > 0:
                classes[count], values[count] = classes[i], total
                count, largest = count + 1, total if total > largest else largest
        for e in range(len(exponents)):
            fractions, total = out[e, query], 0.0
            for i in range(count):
                fractions[classes[i]] = (values[i] / largest) ** exponents[e]
                total += fractions[classes[i]]
            for i in range(count):
                fractions[classes[i]] /= total
