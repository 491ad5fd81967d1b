"""A binary tree that divides rows into blocks of near neighbors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metricframe.kernel import Indices, Matrix, Vector

SAMPLE_ROWS = 512
"""The rows from which the direction of a split is estimated."""
POWER_ITERATIONS = 6


@dataclass(frozen=True, eq=False)
class Partition:
    """Hyperplanes in heap order: node `i` has children `2i + 1` and `2i + 2`."""

    normals: Matrix
    thresholds: Vector

    @classmethod
    def fit(
        cls, coordinates: Matrix, block_size: int, generator: np.random.Generator
    ) -> tuple[Self, list[Indices]]:
        """Halve the rows along their principal axis until no block exceeds `block_size`."""
        blocks: list[Indices] = [np.arange(len(coordinates))]
        normals, thresholds = [], []
        while max(map(len, blocks)) > block_size:
            parents, blocks = blocks, []
            for rows in parents:
                normal = _estimate_principal_axis(coordinates, rows, generator)
                projections, half = coordinates[rows] @ normal, len(rows) // 2
                order = np.argpartition(projections, (half - 1, half))
                normals.append(normal)
                thresholds.append(projections[order[half - 1 : half + 1]].mean())
                blocks += [np.sort(rows[order[:half]]), np.sort(rows[order[half:]])]
        shape = len(normals), coordinates.shape[1]
        return cls(np.reshape(normals, shape), np.array(thresholds)), blocks

    def find_blocks(self, coordinates: Matrix) -> Indices:
        """The index of the block that contains each row."""
        nodes = np.zeros(len(coordinates), np.intp)
        for _ in range(len(self.normals).bit_length()):
            is_above = np.vecdot(coordinates, self.normals[nodes]) > self.thresholds[nodes]
            nodes = 2 * nodes + 1 + is_above
        return nodes - len(self.normals)


def _estimate_principal_axis(
    coordinates: Matrix, rows: Indices, generator: np.random.Generator
) -> Vector:
    sample = coordinates[generator.choice(rows, min(len(rows), SAMPLE_ROWS), replace=False)]
    sample -= sample.mean(axis=0)
    axis = generator.normal(size=sample.shape[1:]).astype(sample.dtype)
    for _ in range(POWER_ITERATIONS):
        axis = (sample @ axis) @ sample
        axis /= np.linalg.norm(axis) or 1
    return axis
