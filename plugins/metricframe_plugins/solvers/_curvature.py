"""What L-BFGS knows of the curvature: a guess from the problem's form, and its last steps."""

from collections import deque

import numpy as np

from metricframe.geometry import LastResult, triangular_whitening
from metricframe.kernel import Matrix, Problem, Vector, factor_gradient

FIRST_MOVE = 0.2
"""Without curvature, a step changes the embedding by this fraction, which is rarely rejected."""
MIN_RIDGE = 3e-3
"""Whitening stretches no direction more than about twenty times as much as a typical one."""
PENALTY_RIDGE = 0.3
"""The ridge, beside the scatter along `M`, when the objective is all penalty. It is empirical."""
RIDGE_DRIFT = 4
"""Whitening anew forgets the curvature, so it waits until the ridge is off by this factor."""
NARROW_AXIS = 0.2
"""An embedding axis with no variance gets the curvature of this fraction of a typical variance.
It is empirical: from 0.1 to 1 serves about as well."""
COLUMN_DECAY, COLUMN_RIDGE = 0.5, 0.1
"""The weight that the columns' gradient changes keep after a step, and the fraction of their mean
that is added to each."""


def is_convex(model: Problem) -> bool:
    """Whether every term is."""
    return all(term.convex for _, term in model.terms)


class Curvature:
    """The inverse Hessian estimate in a factor. Steps and gradients are in whitened columns."""

    def __init__(self, memory: int, dtype: type[np.floating]) -> None:
        self.pairs: deque[tuple[Matrix, Matrix, float]] = deque(maxlen=memory)
        """The last steps `s`, the changes `y` that they made to the gradient, and each `⟨s, y⟩`."""
        self.dtype = dtype
        self.whitener: Matrix = np.empty(0)
        """Whitens the columns."""
        self.units: Vector = np.empty(0)
        self.mixing: Matrix = np.empty(0)
        """`whitener` without the columns' units, which might not fit in `dtype`."""
        self.balance: Matrix = np.empty(0)
        """The first guess at the inverse Hessian, up to its size. It acts from the left."""
        self._balances = LastResult[Matrix]()
        self.column_changes: Vector = np.empty(0)
        """For each whitened column, a moving sum of its part of the squared changes `y`."""
        self.ridge = -1.0  # Matches no ridge, so the first round whitens.

    def whiten_columns(self, model: Problem, factor: Matrix) -> None:
        """Whiten the loss's scatter, plus a ridge that represents the penalties' curvature."""
        ridge = 0.0
        if model.penalties and factor.any():
            pressure = sum(
                weight * abs(np.vdot(factor_gradient(term, factor)[1], factor)) / 2
                for weight, term in model.penalties
            )
            fraction = pressure / (pressure + abs(factor_gradient(model.loss, factor)[0]) or 1)
            variance = np.vdot(factor @ model.scatter, factor) / np.linalg.norm(factor @ factor.T)
            ridge = PENALTY_RIDGE * variance * np.nan_to_num(np.sqrt(fraction))
        if not self.ridge / RIDGE_DRIFT <= ridge <= self.ridge * RIDGE_DRIFT:
            padded = model.scatter + ridge * np.eye(len(model.scatter))
            self.whitener = triangular_whitening(padded, MIN_RIDGE)
            self.units = np.abs(self.whitener).max(axis=0)
            self.mixing = (self.whitener / self.units).astype(self.dtype)
            self.ridge, self.column_changes = ridge, np.zeros(len(padded), self.dtype)
            self.pairs.clear()

    def balance_rows(self, model: Problem, factor: Matrix) -> None:
        """Give longer steps to the narrow axes of the embedding, where a step changes `M` less.

        With several minima, the path decides the solution, and unscaled steps favour a low rank.
        """
        if self.pairs and self.pairs[0][0].shape != factor.shape:
            self.pairs.clear()
        if not is_convex(model):
            self.balance = np.eye(len(factor), dtype=self.dtype)
            return
        self.balance = self._balances(factor, lambda: self._compute_balance(factor, model.scatter))

    def _compute_balance(self, factor: Matrix, scatter: Matrix) -> Matrix:
        variances = factor @ scatter @ factor.T
        variances /= np.trace(variances) or 1
        ridge = NARROW_AXIS * np.vdot(variances, variances) or 1
        root = triangular_whitening(variances + ridge * np.eye(len(variances)), MIN_RIDGE)
        return (root.T @ root).astype(self.dtype)

    def whiten_gradient(self, gradient: Matrix) -> Matrix:
        """A gradient in the factor, as one in the whitened factor."""
        return (gradient * self.units).astype(self.dtype) @ self.mixing.T

    def unwhiten_step(self, step: Matrix) -> Matrix:
        """A step in the whitened factor, as one in the factor."""
        return step @ self.mixing * self.units

    def compute_step(self, factor: Matrix, whitened_gradient: Matrix, scatter: Matrix) -> Matrix:
        """The quasi-Newton step, by the two-loop recursion."""
        step = -whitened_gradient
        if not self.pairs:
            step = self.balance @ step
            move = self.unwhiten_step(step)
            size, change = np.vdot(factor @ scatter, factor), np.vdot(move @ scatter, move)
            return step * (FIRST_MOVE * float(size / change) ** 0.5 if change > 0 else 0)
        coefficients = []
        for s, y, curvature in reversed(self.pairs):
            coefficients.append(np.vdot(s, step) / curvature)
            step -= coefficients[-1] * y
        step = self.balance @ step * self._update_column_scales()
        for s, y, curvature in self.pairs:
            step += (coefficients.pop() - np.vdot(y, step) / curvature) * s
        return step

    def _update_column_scales(self) -> Vector:
        """The step length of each column: shorter where recent steps changed the gradient more.

        Whitening evens out the curvature of all pairs, but only the active ones have any.
        """
        _, y, curvature = self.pairs[-1]
        changes = np.einsum("ij,ij->j", y, self.balance @ y)
        if self.ridge > 0:  # A penalty's changes would slow the growth of low-variance directions.
            return np.full_like(changes, curvature / changes.sum())
        self.column_changes = COLUMN_DECAY * self.column_changes + changes / changes.mean()
        scales = (self.column_changes + COLUMN_RIDGE * self.column_changes.mean()) ** -0.5
        return scales * (curvature / (changes @ scales))

    def store_pair(self, s: Matrix, y: Matrix) -> None:
        """Keep a step and its change of gradient, if they show a positive curvature."""
        if (curvature := float(np.vdot(s, y))) > 0:
            self.pairs.append((s, y, curvature))

    def project(self, kept: Matrix) -> None:
        """Carry the past steps over to the factor `kept @ factor`."""
        history = [(kept @ s, kept @ y) for s, y, _ in self.pairs]
        self.pairs.clear()
        for s, y in history:
            self.store_pair(s, y)
