"""The speed of LMNN's impostor scan, beside that of a large float32 matrix product in BLAS."""

from timeit import repeat

import numpy as np

from metricframe.geometry.classes import ClassIndex
from metricframe.geometry.threads import use_threads
from metricframe_plugins.losses.lmnn.impostors import find_impostors

ROWS, CLASSES, SQUARE = 12_000, 20, 2048

if __name__ == "__main__":
    random = np.random.default_rng(0)
    A, B = random.standard_normal((2, SQUARE, SQUARE), dtype="f4")
    classes = ClassIndex(np.sort(np.arange(ROWS) % CLASSES))
    pairs = (ROWS - classes.ends).sum()
    with use_threads(1):
        peak = 2 * SQUARE**3 / min(repeat(lambda: A @ B, number=1))
        print(f"BLAS: {peak / 1e9:.0f} GFLOP/s")
        for columns in 16, 64, 256:
            Z = random.standard_normal((ROWS, columns), dtype="f4")
            reach = np.quantile(np.square(Z[:1000] - Z[-1000:]).sum(axis=1), 0.001)
            limits = np.full(ROWS, reach, "f4")
            seconds = min(
                repeat(lambda Z=Z, limits=limits: find_impostors(Z, classes.y, limits), number=1)
            )
            print(f"{columns} columns: {100 * 2 * columns * pairs / seconds / peak:.0f}% of it")
