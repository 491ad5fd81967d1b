"""Held-out class probabilities, for a metric that has no Gaussian process to supply them.

A metric that was fitted to a row tends to agree with its label, right or wrong. So each predictor
here excludes the label of the row that it predicts.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from metricframe.geometry import class_means, within_scatter
from metricframe.geometry.affine import unit_length
from metricframe.kernel import Indices, Matrix, Vector
from metricframe.label_noise.labels import LabeledRows
from metricframe.label_noise.ridge import LeaveOneOutRidge
from metricframe.metrics.classification import ProbabilityScores
from metricframe.model_selection.sampling import ranks_in_class
from metricframe.neighbors.averaging import NEIGHBOR_COUNTS, Neighbors
from metricframe.neighbors.weighting import WeightedTargets

AUDIT_COUNTS = NEIGHBOR_COUNTS[4:]
"""With under eight neighbors, two adjacent label errors would confirm each other."""
RIDGES = (0.05, 2.0)
"""A weak and a strong ridge penalty, as multiples of the mean variance."""
GUIDE_RIDGE, GUIDE_ROWS = 0.3, 8000
"""The penalty of the regression that may select target neighbors, and the rows that score it."""
DISCRIMINANT_RIDGE = 0.002
"""As a fraction of the mean variance. It is small, since low-variance directions can matter."""
FOLD_COUNT = 10
"""Each row is compared with the class means of the other folds."""
INVERSE_TEMPERATURES = (1, 1.5, 2.2, 3.3, 5, 7.5)
"""The factors that are tried on standardized cosines."""
TEMPERATURE_ROWS = 400
"""The rows on which they are tried."""

type HeldOutPredictor = Callable[[Vector], list[Matrix]]
"""From the weights of the labels to one or more matrices of probabilities, by row and class."""


def create_neighbor_predictor(
    parts: Sequence[tuple[Matrix, Indices]], rows: LabeledRows, gaussian: bool = False
) -> HeldOutPredictor:
    """The neighbor weighting with the best Brier score, among the rows of other groups.

    Each of `parts` is an embedding of all rows, with the rows that are predicted in it.
    """
    searches = [Neighbors(Z, Z[part], (rows.groups[part], rows.groups)) for Z, part in parts]
    order = np.argsort(np.concatenate([part for _, part in parts]))
    class_sizes = np.bincount(rows.y)

    def predict(weights: Vector) -> list[Matrix]:
        targets = WeightedTargets(rows.y, weights, rows.class_count)
        by_part = [each.average_candidates(targets, AUDIT_COUNTS, gaussian)[1] for each in searches]
        fractions = np.concatenate(by_part, axis=1)[:, order] if len(parts) > 1 else by_part[0]
        skills = ProbabilityScores(
            fractions, targets.base_rates, rows.y, rows.counts
        ).compute_brier_skill()
        best = int(skills.max(axis=1).argmax())
        # A class with fewer rows than the neighborhood is weighted as if it could fill it.
        size = AUDIT_COUNTS[best] if best < len(AUDIT_COUNTS) else 1
        totals = fractions[best] * np.maximum(1, size / class_sizes)
        return [totals / totals.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)]

    return predict


def create_discriminant_predictor(
    parts: Sequence[tuple[Matrix, Indices]], rows: LabeledRows
) -> HeldOutPredictor:
    """Linear discriminant analysis in each of `parts`, fitted to the rows of other groups.

    Unlike a neighborhood, it distinguishes a class that is improbable from one that is impossible.
    """

    def predict(weights: Vector) -> list[Matrix]:
        probabilities = np.tile(rows.base_rates, (len(rows.y), 1))
        for Z, part in parts:
            others = ~np.isin(rows.groups, rows.groups[part])
            if not others.any():
                continue
            training = Z[others], rows.y[others], weights[others]
            means = class_means(*training, rows.class_count)
            covariance = within_scatter(*training, means)
            ridge = max(DISCRIMINANT_RIDGE * float(covariance.diagonal().mean()), 1e-12)
            coefficients = np.linalg.solve(covariance + ridge * np.eye(Z.shape[1]), means.T)
            intercepts = np.log(rows.base_rates) - np.vecdot(means, coefficients.T) / 2
            probabilities[part] = softmax(Z[part] @ coefficients + intercepts, axis=1)
        return [probabilities]

    return predict


def create_ridge_predictor(X: Matrix, rows: LabeledRows) -> HeldOutPredictor:
    """Neighbors in `X`, and in the leave-group-out predictions of ridge regressions on it."""
    indices, regression = np.arange(len(X)), LeaveOneOutRidge(X, rows.y, rows.groups)
    euclidean = create_neighbor_predictor([(X, indices)], rows)

    def predict(weights: Vector) -> list[Matrix]:
        embeddings = (regression.fit(weights, ridge)[1] for ridge in RIDGES)
        regressed = (create_neighbor_predictor([(Z, indices)], rows) for Z in embeddings)
        return [each(weights)[0] for each in (euclidean, *regressed)]

    return predict


def create_class_mean_predictor(X: Matrix, rows: LabeledRows) -> HeldOutPredictor:
    """A softmax of the cosines with the other folds' class means. It is cheap on wide rows."""
    X, own = unit_length(X - X.mean(axis=0)).astype(np.float32), (np.arange(len(X)), rows.y)
    _, first, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    fold_of_row = (ranks_in_class(rows.y[first], first.astype(float)) % FOLD_COUNT)[groups]
    folds = [np.flatnonzero(fold_of_row == fold) for fold in np.unique(fold_of_row)]
    log_rates = np.log(rows.base_rates).astype(np.float32)

    sample = np.random.default_rng(0).permutation(len(X))[:TEMPERATURE_ROWS]

    def compute_brier_loss(logits: Matrix) -> float:
        probabilities = softmax(logits + log_rates, axis=1)
        own_probabilities = probabilities[np.arange(len(sample)), rows.y[sample]]
        return rows.counts[sample] @ (
            np.vecdot(probabilities, probabilities) - 2 * own_probabilities
        )

    def predict(weights: Vector) -> list[Matrix]:
        members = np.zeros((len(X), rows.class_count), np.float32)
        members[own] = weights / weights.max()
        fold_sums = [members[fold].T @ X[fold] for fold in folds]
        totals, cosines = sum(fold_sums), np.empty_like(members)
        for fold, sums in zip(folds, fold_sums, strict=True):
            cosines[fold] = X[fold] @ unit_length(totals - sums).T
        scores = cosines / (cosines.std() or 1)
        factor = min(INVERSE_TEMPERATURES, key=lambda f: compute_brier_loss(f * scores[sample]))
        return [softmax(factor * scores + log_rates, axis=1)]

    return predict


def fit_target_neighbor_map(X: Matrix, y: Indices, groups: Indices) -> Matrix | None:
    """A ridge regression's map, if its neighbors predict the class better than Euclidean ones."""
    if not np.ptp(X, axis=0).any():
        return None
    factor, predictions = LeaveOneOutRidge(X, y, groups).fit(np.ones(len(y)), GUIDE_RIDGE)
    sample = slice(None, None, 1 + len(y) // GUIDE_ROWS)
    classes, labels = np.unique(y[sample], return_inverse=True)
    targets = WeightedTargets(labels, np.ones(len(labels)), len(classes))

    def compute_skill(Z: Matrix) -> np.floating:
        search = Neighbors(Z, Z, (groups[sample], groups[sample]))
        fractions = search.average_candidates(targets, NEIGHBOR_COUNTS)[1]
        return (
            ProbabilityScores(fractions, targets.base_rates, labels, targets.weights)
            .compute_brier_skill()
            .max()
        )

    return factor if compute_skill(predictions[sample]) > compute_skill(X[sample]) else None
