"""The log-odds of a match, as a sum of nondecreasing functions of the similarity features.

An unconstrained classifier, such as the Gaussian process, peaks at the typical training match. It
scores identical records below ones that disagree, and its explanations have the wrong sign.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from metricframe.kernel import Indices, Mask, Matrix, Vector

KNOT_QUANTILES = (0.02, 0.3, 0.7, 0.98)
"""Of each feature, among the matches and among the non-matches."""
MIN_KNOT_SPACING = 0.08
"""As a fraction of the feature's range."""
PENALTIES = (1.0, 0.25, 0.06)
"""The prior precisions of a feature's total rise in log-odds. Leave-one-out loss chooses one."""
FLIP_RATE_BOUNDS = (logit(1e-4), logit(0.3))
INITIAL_FLIP_RATE = 0.01
MAX_ITERATIONS = 300


class Ramps(NamedTuple):
    """A linear spline basis: each function rises from 0 to 1 between two knots of one feature."""

    features: Indices
    starts: Vector
    widths: Vector

    @classmethod
    def fit(cls, features: Matrix, is_match: Mask) -> Self:
        """Choose the knots. A constant feature gets no basis function."""
        quantiles = [
            np.quantile(features[rows], KNOT_QUANTILES, 0) for rows in (is_match, ~is_match)
        ]
        indices, starts, widths = [], [], []
        for index, values in enumerate(np.sort(np.concatenate(quantiles).T)):
            bins = np.round((values - values[0]) / (MIN_KNOT_SPACING * np.ptp(values) or 1))
            knots = values[np.unique(bins, return_index=True)[1]]
            knots[-1] = values[-1]
            indices += [index] * (len(knots) - 1)
            starts += list(knots[:-1])
            widths += list(np.diff(knots))
        return cls(np.array(indices, int), np.array(starts, float), np.array(widths, float))

    def transform(self, features: Matrix) -> Matrix:
        return ((features[:, self.features] - self.starts) / self.widths).clip(0, 1)


class DecisionFit(NamedTuple):
    """A fitted function, and how it was fitted."""

    function: DecisionFunction
    held_out_log_odds: Vector
    held_out_loss: float
    penalty: float
    objective: float
    iteration_count: int
    converged: bool


@dataclass(frozen=True, eq=False)
class DecisionFunction:
    """More agreement on any feature never lowers the log-odds, since no weight is negative."""

    ramps: Ramps
    weights: Vector
    intercept: float

    def compute_log_odds(self, features: Matrix) -> Vector:
        """Return the log-odds that each pair truly is a match."""
        return self.ramps.transform(features) @ self.weights + self.intercept

    def validate(self) -> None:
        """Check the values that were read from a model file."""
        if {each.shape for each in self.ramps} != {self.weights.shape}:
            raise ValueError("its decision function is inconsistent")


def fit_decision_function(features: Matrix, is_match: Mask, weights: Vector) -> DecisionFit:
    """Maximize the penalized likelihood of labels, of which each class has its own flip rate."""
    ramps = Ramps.fit(features, is_match)
    # With this scaling, an equal penalty on all coefficients prefers a straight line.
    scales = np.sqrt(ramps.widths / np.bincount(ramps.features, ramps.widths)[ramps.features])
    basis = ramps.transform(features) * scales
    means, weights = basis.mean(axis=0), weights / weights.mean()
    design = np.c_[basis - means, np.ones(len(basis))]
    signed_weights = np.where(is_match, -weights, weights)

    def evaluate_likelihood(log_odds: Vector, rates: Vector) -> tuple[Vector, Vector, Vector]:
        """Return the probabilities of a match, those of the labels, and the former's derivative."""
        clean = expit(log_odds)
        observed = rates[0] + (1 - rates.sum()) * clean
        link_derivatives = (1 - rates.sum()) * clean * (1 - clean)
        return clean, np.where(is_match, observed, 1 - observed), link_derivatives

    def compute_objective(parameters: Vector, penalty: float) -> tuple[float, Vector]:
        coefficients, rates = parameters[:-3], expit(parameters[-2:])
        clean, likelihoods, link_derivatives = evaluate_likelihood(design @ parameters[:-2], rates)
        derivatives = signed_weights / likelihoods
        in_rates = np.array([derivatives @ (1 - clean), -derivatives @ clean]) * rates * (1 - rates)
        gradient = np.r_[(derivatives * link_derivatives) @ design, in_rates]
        gradient[:-3] += penalty * coefficients
        loss = -weights @ np.log(likelihoods)
        return float(loss + penalty / 2 * coefficients @ coefficients), gradient

    start = [logit(np.average(is_match, weights=weights)), *[logit(INITIAL_FLIP_RATE)] * 2]
    parameters, fits = np.r_[np.zeros(len(scales)), start], []
    bounds = [*[(0, None)] * len(scales), (None, None), FLIP_RATE_BOUNDS, FLIP_RATE_BOUNDS]
    for penalty in PENALTIES:
        options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-6}
        result = minimize(
            compute_objective, parameters, (penalty,), jac=True, bounds=bounds, options=options
        )
        parameters = result.x
        log_odds, rates = design @ parameters[:-2], expit(parameters[-2:])
        _, likelihoods, link_derivatives = evaluate_likelihood(log_odds, rates)

        # One Newton step without each pair, on the coefficients that are not at their bound.
        active = design[:, np.r_[parameters[:-3] > 0, True]]
        curvatures = weights * link_derivatives**2 / (likelihoods * (1 - likelihoods))
        hessian = (active.T * curvatures) @ active + penalty * np.eye(active.shape[1])
        variances = np.vecdot(active @ np.linalg.inv(hessian), active)
        gradients = signed_weights / likelihoods * link_derivatives
        held_out = log_odds + gradients * variances / (1 - curvatures * variances)
        loss = float(-weights @ np.log(evaluate_likelihood(held_out, rates)[1]))

        intercept = float(parameters[-3] - means @ parameters[:-3])
        function = DecisionFunction(ramps, parameters[:-3] * scales, intercept)
        outcome = float(result.fun), int(result.nit), bool(result.success)
        fits.append(DecisionFit(function, held_out, loss, penalty, *outcome))
    return min(fits, key=lambda fit: fit.held_out_loss)
