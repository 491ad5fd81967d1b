"""Likelihoods, each approximated by a Gaussian pseudo-observation per row: a site.

Expectation propagation (EP) sets each site from the row's cavity, which is the posterior of its
latent values given all other rows. Targets and latent values have shape (rows, outputs).
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from metricframe.kernel import Mask, Matrix, Vector

OUTLIER_SCORE = 4.0
"""The standardized residual beyond which a regression target's noise variance is inflated."""
OUTLIER_PROBABILITY = 0.05
"""The predicted probability below which a label contradicts the model."""
MIN_PRECISION = 1e-4
"""The lower bound on a site's precision, which keeps its pseudo-observation finite."""
OBSERVED_FRACTION = 0.4
"""The weight of the squared gradient, beside the Fisher information, in a class site's curvature.
Both have the same expectation. The first bounds the step that a misclassified row can cause."""
CONTRAST = np.array([-1, 1]) / np.sqrt(2)
SHARPNESS_GRID = (0.6, 0.8, 1.0, 1.12, 1.25, 1.4, 1.6)
"""Multiples of the sharpness that the number of classes suggests."""
SHRINKAGE_ROWS = 700
"""With this many rows, half of that multiple's logarithm is kept, since a metric overfits."""
MAX_CALIBRATION_VALUES = 200_000
DAMPING = 0.85
"""The fraction of an EP update that is applied. Updates of all sites at once can overshoot."""


class Moments(NamedTuple):
    """A Gaussian distribution of each row's latent values."""

    mean: Matrix
    variance: Matrix
    """A single column, which all outputs share."""


class Sites(NamedTuple):
    """Pseudo-observations of the latent values, with Gaussian noise."""

    values: Matrix
    noise: Matrix
    """The variances. All outputs share the one column, and so share one factorization."""

    def include_duplicates(self, cavity: Moments, weights: Vector) -> Moments:
        """The cavities without only one of the duplicates that a weight over 1 stands for."""
        added = np.maximum(1 - 1 / weights, 0)[:, None] / self.noise
        gain = added / (added + 1 / cavity.variance)
        return Moments(
            cavity.mean + gain * (self.values - cavity.mean), (1 - gain) * cavity.variance
        )

    def move_toward(self, new: Self) -> Self:
        """A damped update, in the natural parameters."""
        kept, added = (1 - DAMPING) / self.noise, DAMPING / new.noise
        noise = 1 / (kept + added)
        return type(self)((kept * self.values + added * new.values) * noise, noise)


@dataclass(frozen=True)
class GaussianLikelihood:
    """Gaussian noise with heavy tails: no row's residual counts as more than `OUTLIER_SCORE`."""

    noise: float
    has_outliers: bool = True
    """False for tag indicators, among which a rare tag would count as an outlier."""

    sweep_count: ClassVar[int] = 0
    """The EP updates that a batch needs, given the cavities from earlier batches."""

    def get_prior_cavity(self, targets: Matrix) -> Moments:
        """Mean 0 and variance 1 for each row."""
        return Moments(np.zeros(targets.shape), np.ones((len(targets), 1)))

    def find_inliers(self, targets: Matrix, cavity: Moments) -> Mask:
        """The rows whose noise variance is inflated by less than `OUTLIER_SCORE`."""
        noise = self.compute_sites(targets, np.ones(len(targets)), cavity).noise
        return (noise + cavity.variance < OUTLIER_SCORE * (self.noise + cavity.variance))[:, 0]

    def compute_sites(self, targets: Matrix, weights: Vector, cavity: Moments) -> Sites:
        """The sites that these cavities imply."""
        squared = np.square(targets - cavity.mean).mean(axis=1, keepdims=True) * self.has_outliers
        noise = np.maximum(self.noise, squared / OUTLIER_SCORE**2 - cavity.variance)
        return Sites(targets, noise / weights[:, None])

    def count_outputs(self, targets: Matrix, cavity: Moments) -> float:
        """The number of outputs that share the noise."""
        return cavity.mean.shape[1]

    def compute_normalizer(
        self, targets: Matrix, weights: Vector, sites: Sites, cavity: Moments
    ) -> float:
        """What the negative log evidence per row adds to the sites' quadratic form and volume."""
        return targets.shape[1] * np.log(2 * np.pi) / 2


@dataclass(frozen=True, eq=False)
class SoftmaxLikelihood:
    """A softmax over classes, whose label is replaced by a uniform draw with `flip_rate`.

    Targets are one-hot. Two classes have one latent output, and more have one each.
    """

    offsets: Vector
    """The prior mean of each class's logit."""
    flip_rate: float
    sharpness: float = 1.0
    """A factor on the logits. The closed-form average over a wide cavity is underconfident."""

    sweep_count: ClassVar[int] = 3

    def predict_clean(self, latent: Moments) -> tuple[Matrix, Matrix]:
        """The class probabilities before flips, and the temperature that averaging adds."""
        temperature = np.sqrt(1 + np.pi / 4 * latent.variance) / self.sharpness
        # Column-major, in which reductions over a few classes are many times faster.
        logits = (np.asfortranarray(expand_outputs(latent.mean)) + self.offsets) / temperature
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        return exponentials / exponentials.sum(axis=1, keepdims=True), temperature

    def find_inliers(self, targets: Matrix, cavity: Moments) -> Mask:
        """The rows whose label has a probability over `OUTLIER_PROBABILITY` before flips."""
        return np.vecdot(self.predict_clean(cavity)[0], targets) > OUTLIER_PROBABILITY

    def add_flips(self, clean: Matrix) -> Matrix:
        """The probabilities of the observed label."""
        return (1 - self.flip_rate) * clean + self.flip_rate / clean.shape[1]

    def get_prior_cavity(self, targets: Matrix) -> Moments:
        """Mean 0 and variance 1 for each row."""
        count = 1 if targets.shape[1] == 2 else targets.shape[1]
        return Moments(np.zeros((len(targets), count)), np.ones((len(targets), 1)))

    def compute_sites(self, targets: Matrix, weights: Vector, cavity: Moments) -> Sites:
        """The sites that match the mean of cavity times likelihood, and its expected curvature."""
        gradient, information = self._differentiate(targets, cavity)
        count = targets.shape[1]
        shared = information.max(axis=1, keepdims=True) * count / (count - 1)
        values = cavity.mean + contract_outputs(gradient) / shared
        return Sites(values, (1 / shared - cavity.variance) / weights[:, None])

    def _differentiate(self, targets: Matrix, cavity: Moments) -> tuple[Matrix, Matrix]:
        """The gradient and the curvature of each label's log probability, in each logit."""
        clean, temperature = self.predict_clean(cavity)
        responsibilities = (1 - self.flip_rate) * clean / self.add_flips(clean)
        targets = np.asfortranarray(targets)
        own = (responsibilities * targets).sum(axis=1, keepdims=True)
        gradient = own * (targets - clean) / temperature
        # The diagonal of the Fisher information, Σ_c a_c (e_c − p)².
        a = (1 - self.flip_rate) * responsibilities * clean
        information = a * (1 - 2 * clean) + a.sum(axis=1, keepdims=True) * clean**2
        information *= (1 - OBSERVED_FRACTION) / temperature**2
        information += OBSERVED_FRACTION * gradient**2
        lower_bound = MIN_PRECISION / temperature**2
        return gradient, information + lower_bound * (targets + 1 / clean.shape[1])

    def compute_normalizer(
        self, targets: Matrix, weights: Vector, sites: Sites, cavity: Moments
    ) -> float:
        """What the negative log evidence per row adds to the sites' quadratic form and volume.

        It scales each site to the probability that the cavity gives the row's label.
        """
        probabilities = np.vecdot(self.add_flips(self.predict_clean(cavity)[0]), targets)
        variances = sites.noise + cavity.variance
        gaussian = np.sum(np.square(sites.values - cavity.mean) / variances)
        gaussian += self.count_outputs(targets, cavity) * np.log(variances).sum()
        return float(-weights @ np.log(probabilities) - gaussian / 2) / len(targets)

    def count_outputs(self, targets: Matrix, cavity: Moments) -> float:
        """The effective number of outputs that share the noise."""
        if (count := cavity.mean.shape[1]) == 1:
            return 1
        information = self._differentiate(targets, cavity)[1]
        return float(information.sum() / information.max(axis=1).sum() * (count - 1) / count)

    def calibrate(self, targets: Matrix, weights: Vector, held_out: Moments) -> Self:
        """The likelihood at the `sharpness` under which `held_out` has the best Brier score."""
        rows = slice(None, None, 1 + targets.size // MAX_CALIBRATION_VALUES)
        latent = Moments(held_out.mean[rows], held_out.variance[rows])

        def compute_error(sharpness: float) -> float:
            clean = replace(self, sharpness=sharpness).predict_clean(latent)[0]
            return weights[rows] @ np.square(self.add_flips(clean) - targets[rows]).sum(axis=1)

        # The largest of C Gaussians has a scale proportional to 1 / √ln C.
        added = np.pi / 4 * float(np.median(latent.variance))
        expected = ((1 + added) / (1 + added / np.log2(targets.shape[1]))) ** 0.5
        best = min((max(1.0, expected * each) for each in SHARPNESS_GRID), key=compute_error)
        fraction = len(targets) / (len(targets) + SHRINKAGE_ROWS)
        return replace(self, sharpness=float(expected * (best / expected) ** fraction))


def expand_outputs(latent: Matrix) -> Matrix:
    """A logit per class. One output is the coordinate along the unit contrast of two classes."""
    return latent if latent.shape[1] > 1 else np.outer(CONTRAST, latent).T


def contract_outputs(logits: Matrix) -> Matrix:
    """The inverse of `expand_outputs`, up to a constant per row."""
    return logits if logits.shape[1] > 2 else logits @ CONTRAST[:, None]


type Likelihood = GaussianLikelihood | SoftmaxLikelihood
