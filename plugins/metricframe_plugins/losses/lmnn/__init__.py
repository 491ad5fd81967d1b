"""Large margin nearest neighbours (Weinberger & Saul, 2009)."""

from dataclasses import dataclass

from metricframe.geometry import Hinge
from metricframe.kernel import Labels, Loss, Term, check_choice, check_integer, check_number
from metricframe_plugins.losses.lmnn.convex import ConvexLMNNTerm
from metricframe_plugins.losses.lmnn.robust import TrimmedLMNNTerm, TukeyLMNNTerm
from metricframe_plugins.losses.lmnn.triplets import Triplets


@dataclass
class LMNN(Loss):
    """`[(1 − μ) Σ Dᵢⱼ + μ Σ h(1 + Dᵢⱼ − Dᵢₗ)] / |S|`, over targets `j` and other classes' rows `l`.

    Attributes:
        n_neighbors: Targets for each row: its nearest same-class rows, fixed before the fit.
        mu: The weight μ of the push, against 1 − μ for the pull.
        push: The function `h`: "hinge", "huber", "tukey" or "trimmed".
        delta: For "huber", the violation up to which `h` is a parabola.
        kappa: For "tukey", the violation past which `h` is flat. It must exceed 1.
        trim: For "trimmed", how many of the largest violations to leave out, as a fraction of those
            at the start.
    """

    n_neighbors: int = 3
    mu: float = 0.5
    push: str = "hinge"
    delta: float = 1.0
    kappa: float = 4.0
    trim: float = 0.01

    takes_weights = True

    def validate(self) -> None:
        check_integer("n_neighbors", self.n_neighbors)
        check_number("mu", self.mu, 0, 1, "(]")
        check_choice("push", self.push, "hinge", "huber", "tukey", "trimmed")
        check_number("delta", self.delta, ends="()")
        check_number("kappa", self.kappa, 1, ends="(]")
        check_number("trim", self.trim, 0, 1)

    def bind(self, data: Labels) -> Term:
        triplets = Triplets(data, self.n_neighbors, self.mu)
        if self.push == "tukey":
            return TukeyLMNNTerm(triplets, self.kappa)
        if self.push == "trimmed":
            return TrimmedLMNNTerm(triplets, self.trim)
        return ConvexLMNNTerm(triplets, Hinge(self.delta) if self.push == "huber" else None)
