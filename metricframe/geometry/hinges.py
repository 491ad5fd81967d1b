"""The hinge `[z]₊`, with its corner rounded so that solvers for smooth problems can take it."""

from typing import Any, NamedTuple

import numpy as np

from metricframe.geometry.compiling import compiled
from metricframe.kernel import Vector

SHARP = 1e-30
"""A width that gives the exact hinge, and that float32 can still divide by."""
WIDTH_PER_ROOT_TOL = 4.5
"""Rounding over a width `w` changes the terms within `w` of the corner by up to `w / 8`, so the
error grows as `w²`. The multiple is empirical: wider is faster to solve, and less exact."""
TIGHT_TOL = 1e-4
"""Below this the width falls faster: at the optimum some terms sit right on the corner, and
their error falls only as `w`."""
MIN_WIDTH, MAX_WIDTH = 1e-5, 0.5
"""Any narrower is too stiff to solve; any wider distorts a margin of 1."""
MIN_SHARPENING = 0.1
"""However small the loss, it narrows the corner by no more than about this factor."""


class Hinge(NamedTuple):
    """`[z + shift]₊`, with a parabola in place of its first `width`."""

    width: float = SHARP
    shift: float = 0.0

    @classmethod
    def rounded(cls, tol: float, loss: float = 1.0) -> Hinge:
        """The hinge, rounded evenly about its corner, so little that a minimum moves about `tol`.

        A `loss` under ½ comes mostly from terms at the corner, so it needs a sharper one.
        """
        width = WIDTH_PER_ROOT_TOL * np.sqrt(tol) * min(1, tol / TIGHT_TOL) ** 0.25
        sharpening = np.clip(2 * loss, MIN_SHARPENING, 1)
        # A power of two, so that a small change in the loss leaves the hinge as it is.
        sharpening = 2 ** np.ceil(np.log2(sharpening))
        width = float(np.clip(width * sharpening, MIN_WIDTH, MAX_WIDTH))
        return cls(width, width / 2)

    def evaluate(self, z: Vector) -> tuple[Vector, Vector]:
        """The value and the derivative at each `z`."""
        values, derivatives = np.empty_like(z), np.empty_like(z)
        _evaluate_each(z + self.shift, self.width, values, derivatives)
        return values, derivatives


@compiled
def smoothed_hinge(z: Any, width: Any) -> tuple[Any, Any]:
    """For compiled loops: the value and the derivative of `Hinge(width)` at one number."""
    # The constants are float32, since others would widen a float32 loop.
    derivative: Any = min(max(z / width, np.float32(0)), np.float32(1))
    return derivative * (z - derivative * width * np.float32(0.5)), derivative


@compiled
def _evaluate_each(z: Vector, width: float, values: Vector, derivatives: Vector) -> None:
    for i in range(len(z)):
        values[i], derivatives[i] = smoothed_hinge(z[i], width)
